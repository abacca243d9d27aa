"""The roles of keys, from their names alone."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Mapping
from difflib import get_close_matches
from functools import lru_cache

from ray_warmstart.checks import listed
from ray_warmstart.roles import spellings
from ray_warmstart.roles.spellings import (
    ALGORITHMS,
    CONTEXTS,
    GENERAL,
    NO_BEARING,
    snake_case,
    whole_words,
)

Given = Mapping[str, str | None]
"""A user's `roles`: for a key, a name that we recognise, or None if it has no bearing."""

SEPARATOR = re.compile(r"__|[/.:]")
TRANSFORM = re.compile(r"^(one_minus|log10)_|_(log10)$")
"""A key may hold 1 - x or the logarithm of x, and it then has the role of x."""
ALL_ROLES = {*GENERAL}.union(*CONTEXTS.values())

_SELECTOR = re.compile(r"(^|_)(name|type|cls|class|class_name|class_path|kind|target)$")
_SELECTED = re.compile(r"optimi[sz]er|optim|opt|(lr_)?schedul(e|er)|activation")


class Roles(dict[str, str]):
    """The role of each key that has one. Keys are read together, since one can explain another.

    Args:
        keys: Flat, such as "optimizer/lr".
        given: It overrides every guess.
        model: The task's, if it is known. Beside "ppo", `n_steps` is not the length of training.
    """

    def __init__(self, keys: Iterable[str], given: Given | None = None, model: str = "") -> None:
        keys, self.given = [*keys], given or {}
        self.contexts = _contexts([self.spelling(key) for key in keys], model)
        super().__init__({key: role for key in keys if (role := self.role(key))})

    def spelling(self, key: str) -> str:
        """The name that the user gave for a key, or else the key."""
        for name in sorted(self.given, key=len, reverse=True):
            if _refers_to(name, key, as_group=self.given[name] is None):
                return self.given[name] or "bookkeeping"
        return key

    def role(self, key: str) -> str | None:
        """Of any key, as it would be read beside these."""
        if (name := self.spelling(key)) != key or key in self.given:
            if name in ALL_ROLES:
                return name
            return role_of(name, self.contexts) or role_of(name, (*CONTEXTS,))
        return role_of(key, self.contexts)

    def having(self, *roles: str) -> list[str]:
        """The keys with any of these roles."""
        return [key for key, role in self.items() if role in roles]

    def has_bearing(self, key: str) -> bool:
        """Whether results may depend on a key. They do not on a run's name or a log's folder."""
        return self.role(key) not in NO_BEARING

    def describe(self) -> str:
        """What was read, for the log."""
        read = [f"{key!r} as {role}" if key != role else key for key, role in self.items()]
        return f"Recognised: {', '.join(read) or 'no key'}."


@lru_cache(maxsize=4096)
def role_of(key: str, contexts: tuple[str, ...] = ()) -> str | None:
    """The role of a key on its own, or None if its name says nothing."""
    if key == "__trial_index__":  # from Tune's `Repeater`
        return "seed"
    *groups, last = parts = [snake_case(part).strip("_") for part in SEPARATOR.split(key)]
    if any(map(spellings.FOREIGN_GROUP.match, groups)):
        return None
    # "optimizer/name" and "optimizer_class" both select the optimiser.
    selected = _SELECTOR.sub("", last) or "".join(groups[-1:])
    last = selected if _SELECTED.fullmatch(selected) else TRANSFORM.sub("", last)
    names = [last, spellings.FLATTENED_GROUP.sub("", last)]
    if groups and whole_words(spellings.SIGNS["lora"]).search(groups[-1]):
        names.insert(0, f"lora_{last}")
    for name in names:
        for patterns in (*(CONTEXTS[context] for context in contexts), GENERAL):
            for role, pattern in patterns.items():
                is_candidate = name == last or role not in NO_BEARING  # `clf_name` is no `name`
                if is_candidate and re.fullmatch(pattern, name) and not _is_ruled_out(role, parts):
                    return role
    return None


def counts_repeats(unit: str) -> bool:
    """Whether a budget of this name counts folds or seeds, whose reports hold the mean so far."""
    return bool(whole_words("(fold|split|seed|repeat)s?").search(snake_case(unit)))


def check_roles(
    given: object, keys: Collection[str] | None = None, names: Collection[str] = ()
) -> None:
    """Refuse a user's `roles` if it is malformed, or names an unknown role or key.

    Args:
        given: As the user passed it.
        keys: Those of the space, once it is known.
        names: Further names that count as roles, such as the parameters of boosters.
    """
    if not isinstance(given, Mapping) or not all(
        isinstance(key, str) and isinstance(name, str | None) for key, name in given.items()
    ):
        raise TypeError(
            f"roles must be a dict such as {{'h1': 'learning_rate', 'tag': None}}, not {given!r}."
        )
    known = sorted({*ALL_ROLES, *names})
    for key, name in given.items():
        if name is not None and name not in known and not role_of(name, (*CONTEXTS,)):
            raise ValueError(
                f"roles gives {key!r} the unknown role {name!r}. Use None if it has no bearing on "
                f"results, or one of: {', '.join(get_close_matches(name, known) or known)}."
            )
        if keys is not None and not any(_refers_to(key, k, as_group=name is None) for k in keys):
            raise ValueError(
                f"roles names {key!r}, which is not in the search space. "
                f"Use one of: {listed(get_close_matches(key, keys) or keys)}."
            )


def _refers_to(name: str, key: str, *, as_group: bool) -> bool:
    """A user may leave out a key's outer groups, and may name a whole group that has no bearing."""
    return f"/{name}/" in f"/{key}/" if as_group else f"/{key}".endswith(f"/{name}")


def _is_ruled_out(role: str, parts: list[str]) -> bool:
    words = spellings.LIMITED_GROUPS.get(role)
    return bool(words and whole_words(words).search("/".join(parts)))


def _contexts(keys: list[str], model: str) -> tuple[str, ...]:
    text = snake_case(" ".join(keys))
    shown = [name for name, sign in spellings.SIGNS.items() if whole_words(sign).search(text)]
    if model:
        shown = [model, *(name for name in shown if name not in ALGORITHMS)]
    if model == "fine_tuning" and any(role_of(key, ("lora",)) == "rank" for key in keys):
        shown.append("lora")
    algorithm = [name for name in shown if name in ALGORITHMS][:1]
    return (*algorithm, *(name for name in CONTEXTS if name in shown and name not in ALGORITHMS))
