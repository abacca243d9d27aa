"""The places in a space that hold values, and the names that they go by."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from numbers import Integral, Real
from typing import Any, Literal

import numpy as np

from ray_warmstart.space.columns import is_nested
from ray_warmstart.space.core import Space
from ray_warmstart.space.parameters import Choice
from ray_warmstart.space.template import Path, Slot, children, has_slots, spell

Option = tuple[int, int]
"""A choice's column, and the code of one of its values."""

SEPARATOR = re.compile(r"__|[/.:]")
_ROLE = re.compile(r"^(clf|classifier|regressor|estimator|model)_", re.IGNORECASE)
_MODEL = re.compile(
    r"clf|classif|regressor|estimator|model|learner|(?<![a-z])(reg|est)(?![a-z])", re.IGNORECASE
)
_TRANSFORMER = re.compile(
    r"select|prep|transform|scaler|imput|encod|embed|vectori[sz]|tfidf|sampler|nystroem|smote"
    r"|pca|svd|kmeans|(?<![a-z])(rfe|rfecv)(?![a-z])",
    re.IGNORECASE,
)
_SETTINGS = re.compile(
    r"param|config|setting|arg|train|fit|optim|regulari|boost|tree|sampling", re.IGNORECASE
)


@dataclass(frozen=True)
class Source:
    """A column's slot, or a constant that a choice may select.

    Attributes:
        lists: The paths of the lists that it is in.
    """

    path: Path
    node: Any
    chosen_by: Option | None
    lists: tuple[Path, ...] = ()

    @property
    def key(self) -> str:
        return spell(self.path)


@dataclass(frozen=True)
class TableShape:
    """What the meaning of a parameter may depend on. The defaults are a typical table's.

    Attributes:
        scales: The typical size of the "target" and of a sample "weight", where they are known.
    """

    kind: str | None = None
    rows: int = 1000
    columns: int = 16
    scales: Mapping[str, float] = field(default_factory=dict, hash=False)


@dataclass(frozen=True)
class Vocabulary:
    """A model library's parameter names. The empty one suits any model.

    Attributes:
        defaults: The value of each parameter that experience models, where none is given.
        untuned: The library's defaults for those that the built-in runs never varied.
        aliases: Standard names by their other spellings.
        words: For each parameter, the numbers that values such as "sqrt" or None stand for.
        hint: A pattern for what people call the model in keys and choices.
        shares: Parameters that are read as a share, with the total that an integer is a part of.
        counts: Parameters that are read as a count, with the total that a float is a share of.
        switches: For each parameter that the library ignores while another is 0, that other.
        units: For a parameter that depends on `TableShape.scales`, what its 1 is on this table.
        roles: The user's names for keys, which come before any guess.
        for_table: Makes the vocabulary for a given table, if it depends on the table.
    """

    defaults: Mapping[str, Any] = field(default_factory=dict)
    untuned: Mapping[str, Any] = field(default_factory=dict)
    aliases: Mapping[str, str] = field(default_factory=dict)
    words: Mapping[str, Mapping[str | None, float]] = field(default_factory=dict)
    hint: str = "(?!)"
    shares: Mapping[str, int] = field(default_factory=dict)
    counts: Mapping[str, int] = field(default_factory=dict)
    switches: Mapping[str, str] = field(default_factory=dict)
    units: Mapping[str, float] = field(default_factory=dict)
    roles: Mapping[str, str | None] = field(default_factory=dict)
    for_table: Callable[[TableShape], Vocabulary] | None = None

    def on(self, table: TableShape) -> Vocabulary:
        return self if self.for_table is None else self.for_table(table)

    def knows(self, name: str) -> bool:
        return name in self.defaults or name in self.untuned

    def library_default(self, name: str) -> Any:
        """As the library writes it."""
        default = self.defaults[name]
        words = [word for word, number in self.words.get(name, {}).items() if number == default]
        return self.untuned.get(name, words[0] if words else default)

    def name(self, key: str) -> str:
        """The standard name that a key spells, as `model/eta`, `clf__eta` and `xgb_eta` do."""
        given = (role or "" for k, role in self.roles.items() if f"/{key}".endswith(f"/{k}"))
        last = split_key(next(given, key))[1]
        bare = re.sub(rf"^.*(?:{self.hint})[a-z]*[_-]", "", last, flags=re.IGNORECASE)
        for spelling in (last, bare, _ROLE.sub("", last)):
            if self.knows(name := self.aliases.get(spelling, spelling)):
                return name
        return self.aliases.get(bare, bare)

    def is_named_in(self, text: str) -> bool:
        return re.search(self.hint, text, re.IGNORECASE) is not None

    def number(self, name: str, value: Any) -> float:
        """A value in the unit that the parameter is read in, or NaN if it is no quantity."""
        if isinstance(value, str | None):
            return self.words.get(name, {}).get(value, np.nan)
        if not isinstance(value, Real):
            return np.nan
        return float(value) * self.scale(name, integer=isinstance(value, Integral))

    def scale(self, name: str, *, integer: bool) -> float:
        """What turns a parameter's integers, or its floats, into the unit that it is read in."""
        scale = 1 / self.shares.get(name, 1) if integer else self.counts.get(name, 1)
        return scale / self.units.get(name, 1)

    def foreign(self, keys: Iterable[str], optional: Container[str] = ()) -> set[str]:
        """The keys that spell one of the model's parameters, but belong to another pipeline step.

        The model is the step that is named after it, or else like any model ("clf"), or else the
        one with most of its parameters. Keys around it and in groups such as "training" are its
        too. So are `optional` keys that name it: a space may choose `svc__C` or `nusvc__C`.
        """
        steps = {key: split_key(key)[0] for key in keys if self.knows(self.name(key))}
        counts = Counter(steps.values())
        candidates = [step for step in counts if step and not self._is_transformer(step)]

        def rank(step: str) -> tuple[bool, bool, int, int]:
            return self.is_named_in(step), bool(_MODEL.search(step)), counts[step], -len(step)

        model = max(candidates, key=rank, default="")
        best_step = max((step for step in candidates if step.endswith("__")), key=rank, default="")
        is_named = any(rank(model)[:2])

        def is_own(key: str, step: str) -> bool:
            if step in ("", model):
                return True
            if step not in candidates:
                return False
            if step.endswith("__"):
                is_option = key in optional and self.is_named_in(step)
                return is_option or (step == best_step and any(rank(_step_names(step)[-1])[:2]))
            is_around = model.startswith(step) or step.startswith(model)
            return is_around or not is_named or bool(_SETTINGS.search(_step_names(step)[-1]))

        return {key for key, step in steps.items() if not is_own(key, step)}

    def _is_transformer(self, step: str) -> bool:
        """A selector may wrap a model of the same kind. "model_selection" chooses among models."""
        parts = [
            part for part in _step_names(step) if step.endswith("__") or not _MODEL.search(part)
        ]
        return any(_TRANSFORMER.search(part) and not self.is_named_in(part) for part in parts)


@dataclass(frozen=True)
class Adjustment:
    """Something that was changed to make past trials fit a space."""

    parameter: str
    action: Literal["dropped", "clipped", "renamed", "filled in"]
    detail: str


def split_key(key: str) -> tuple[str, str]:
    """The step or group that a key is in, with its separator, and the key's last part."""
    last = SEPARATOR.split(key)[-1]
    return key.removesuffix(last), last


def _step_names(step: str) -> list[str]:
    return SEPARATOR.split(step)[:-1]


def groups(key: str) -> list[str]:
    """The keys of the dicts and lists that a key is in, outermost first."""
    return [key[:end] for end, character in enumerate(key) if character == "/"]


def sources(space: Space) -> list[Source]:
    return list(_walk(space.visible, Source((), space.recorded.template, None)))


def parts(node: Any) -> dict[Any, Any]:
    """The items that have keys of their own. As in a run, a list of constants is one value."""
    return children(node) if is_nested(node) or has_slots(node) else {}


def _walk(space: Space, source: Source, *, is_option: bool = False) -> Iterator[Source]:
    path, node = source.path, source.node
    if isinstance(node, Slot):
        yield source
        if isinstance(choice := space.parameters[node.column], Choice):
            for code, option in enumerate(choice.values):
                chosen = Source(path, option, (node.column, code), source.lists)
                yield from _walk(space, chosen, is_option=True)
    elif items := parts(node):
        lists = source.lists if isinstance(node, dict) else (*source.lists, path)
        for key, item in items.items():
            yield from _walk(space, Source((*path, key), item, source.chosen_by, lists))
    elif path and not is_option:
        yield source
