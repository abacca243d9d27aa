"""The ways of training a neural network that the built-in prior covers."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ray_warmstart.encoders.network import NETWORK
from ray_warmstart.families.networks import spaces
from ray_warmstart.families.networks.features import (
    RATE,
    SETTINGS,
    AssumedOptimizer,
    Size,
    Term,
    terms,
)
from ray_warmstart.records import Description
from ray_warmstart.roles import Roles, SpaceRoles
from ray_warmstart.roles.keys import TRANSFORM
from ray_warmstart.space.core import Space
from ray_warmstart.space.matching.sources import Source, Vocabulary, split_key
from ray_warmstart.space.parameters import Array

ADAM, ADAMW = AssumedOptimizer("adam"), AssumedOptimizer("adamw")
SGD, PLAIN_SGD = AssumedOptimizer("sgd"), AssumedOptimizer("sgd", momentum=0)


@dataclass(frozen=True)
class NetworkVocabulary(Vocabulary):
    """It matches keys between a user's runs by their roles."""

    model: str = ""

    def name(self, key: str) -> str:
        roles = Roles([key], self.roles, self.model)
        role, last = roles.get(key), split_key(roles.spelling(key))[1]
        if role not in SETTINGS:
            return last if roles.has_bearing(key) else ""
        transform = TRANSFORM.search(last)
        return (transform[0] if transform else "") + role.removeprefix("micro_")


@dataclass(frozen=True)
class NetworkFamily:
    """A way of training a network.

    Attributes:
        typical: The size at which its prior is stated, and which an undescribed task is given.
        optimizers: How likely each is, in a space that gives no sign of its optimiser.
        counts: Which of the network's parameters set its best learning rate.
        in_tokens: Whether data and batches are counted in tokens.
    """

    space: Callable[[], dict[str, Any]]
    vocabulary: NetworkVocabulary
    typical: Size
    optimizers: Mapping[AssumedOptimizer, float]
    counts: str = "trainable"
    in_tokens: bool = False

    def size(self, descriptions: Mapping[str, Description]) -> Size:
        """Of a task, as far as its network or its table was described."""
        known = descriptions.get(NETWORK, {})
        examples = known.get("log_examples", descriptions.get("probes", {}).get("log_rows"))
        parameters = known.get(f"log_{self.counts}")
        size = self.typical.parameters if parameters is None else 10**parameters
        usual = self.typical.examples * (size / self.typical.parameters if self.in_tokens else 1)
        return Size(size, usual if examples is None else 10**examples)

    def terms(
        self, roles: SpaceRoles, rows: Array, size: Size, assumed: Sequence[AssumedOptimizer]
    ) -> dict[str, Term]:
        return terms(roles, rows, size, self.typical, assumed, in_tokens=self.in_tokens)

    def likely_optimizers(self, roles: SpaceRoles) -> dict[AssumedOptimizer, float]:
        """The probability of each, given the keys that only some optimisers take."""
        if "optimizer" in roles.keys_by_role:
            return {SGD: 0.6, PLAIN_SGD: 0.4}  # only SGD's momentum is left to assume
        odds = dict(self.optimizers)
        is_sgd = not {"momentum", "nesterov"}.isdisjoint(roles.keys_by_role)
        is_adam = not {"beta1", "beta2", "epsilon", "decoupled_decay"}.isdisjoint(
            roles.keys_by_role
        )
        if is_sgd != is_adam:
            odds = {o: p * (100 if (o.name == "sgd") == is_sgd else 1) for o, p in odds.items()}
        return {optimizer: p / sum(odds.values()) for optimizer, p in odds.items()}


def _vocabulary(hint: str, model: str = "") -> NetworkVocabulary:
    return NetworkVocabulary(dict.fromkeys(sorted(SETTINGS)), hint=hint, model=model)


FROM_SCRATCH = (
    "neural|network|(res|conv|u|dense)net|torch|keras|lightning|transformer|lstm|[cdgr]nn|^nn$"
    "|(?<!learn_)mlp(?!classif|regress)"
)
MOSTLY_ADAMW = {ADAMW: 0.85, ADAM: 0.08, SGD: 0.07}
NETWORKS = {
    "neural_network": NetworkFamily(
        spaces.neural_network,
        _vocabulary(FROM_SCRATCH),
        Size(parameters=1e6, examples=5e4, batch_size=64, epochs=20),
        {ADAM: 0.5, ADAMW: 0.3, SGD: 0.13, PLAIN_SGD: 0.07},
    ),
    "fine_tuning": NetworkFamily(
        spaces.fine_tuning,
        _vocabulary("fine.?tun|bert|sft"),
        Size(parameters=1e8, examples=1e4, batch_size=16, epochs=3),
        MOSTLY_ADAMW,
    ),
    "lora": NetworkFamily(
        spaces.lora,
        _vocabulary("lora|peft", "lora"),
        Size(parameters=1e9, examples=1e4, batch_size=16, epochs=3),
        {ADAMW: 0.99, SGD: 0.01},
        counts="parameters",
    ),
    "llm_pretraining": NetworkFamily(
        spaces.llm_pretraining,
        _vocabulary("pre.?train|llm|gpt"),
        Size(parameters=3e8, examples=6e9, batch_size=2.5e5),
        {ADAMW: 0.99, SGD: 0.01},
        in_tokens=True,
    ),
    "ppo": NetworkFamily(
        spaces.ppo,
        _vocabulary("ppo(?!rt)", "ppo"),
        Size(parameters=3e4, examples=1e6, batch_size=128),
        {ADAM: 1},
    ),
    "dqn": NetworkFamily(
        spaces.dqn,
        _vocabulary("dqn", "dqn"),
        Size(parameters=3e4, examples=1e6, batch_size=64),
        {ADAM: 1},
    ),
    "sac": NetworkFamily(
        spaces.sac,
        _vocabulary("(?<![a-z])sac(?![a-z])", "sac"),
        Size(parameters=2e5, examples=1e6, batch_size=256),
        {ADAM: 1},
    ),
}


def is_beyond_scikit_learn(space: Space, among: Sequence[Source]) -> bool:
    """Whether these keys of a perceptron are plainly those of a torch or Keras model."""
    found = SpaceRoles(space, among=among).keys_by_role
    theirs = ("hidden_layer_sizes", "learning_rate_init", "max_iter", "solver", "alpha")
    is_theirs = any(source.key.endswith(theirs) for source in among)
    lacking = {"optimizer", "dropout", "weight_decay", "schedule", "batch_norm"}
    return not lacking.isdisjoint(found) or (RATE in found and not is_theirs)
