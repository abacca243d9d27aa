"""What a store keeps of a configuration, as docs/storage.md states it.

What was searched or varies is kept as it is, and so is a constant with a role. Any other constant
leaves at most a checksum. Whatever is private leaves a digest, by which a later search finds the
option or key in its own space.
"""

from __future__ import annotations

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import Any

from ray_warmstart.checks import is_number
from ray_warmstart.families import FAMILIES
from ray_warmstart.roles import Roles, role_of, snake_case
from ray_warmstart.space.columns import (
    CHECKSUM,
    LEFT_OUT,
    PRINTED,
    Column,
    Columns,
    checksum,
    column,
    exact_columns,
    identity,
    is_absent,
    label,
    present,
    seal,
)
from ray_warmstart.space.matching.matcher import Matcher
from ray_warmstart.space.matching.sources import groups
from ray_warmstart.space.template import MOST_CONSTANTS, Slot

# Of keys, in snake case. Under the first, even a number is private.
_PASSWORD = re.compile(r"passw|passphrase|secret|credential|(^|_)(pw|pwd|pin|ssn)$")
_ACCOUNT = re.compile(
    r"apikey|(^|_)((api|access)_(key|token)s|auth)(_|$)|(^|_)(key|pass|token|authorization|bearer|cookie|dsn|login|user|username|email"
    r"|account|host|hostname|url|uri|jwt)(_id|_name)?$"
)
_TOKENIZER = re.compile(r"(^|_)(pad|padding|bos|eos|unk|sep|cls|mask|stop|end)_token(_id)?$")
_DATA = re.compile(
    r"(^|_)(classes|features?|feats?|columns?|cols?|labels?|targets?|categor(y|ies)|fields?"
    r"|variables?|covariates?|constraints?|cst|vocab(ulary)?|by|(pos|positive|target)_class"
    r"|groupby|on|colnames?|outcomes?|response|predictors?|attributes?|sample_weight"
    r"|class(?=_)|sampling_strategy|headers|env_vars)"
    r"(_(weights?|names?|types?|map|mapping|costs?|priors?|list|set|subset|vars|to_[a-z]+))?$"
    r"|^(weights|drop|exclude|include|stratify)$"
)
_KEYWORD = re.compile(
    r"(?i)auto|all|none|default|balanced(_subsample)?|sqrt|log2|uniform|distance|imagenet\w*"
    r"|(not )?m(in|aj)ority|[\d.]{1,8}"
)
"""What libraries accept in place of column names or class labels."""
_PRIVATE_TEXT = re.compile(
    r"""
      (^|[\s=:,;'"(\[])((~|\$\w+)?/[^\s/]|[A-Za-z]:[\\/]|\\\\\w)           # an absolute path
    | //|\w@[A-Za-z]|\b(\d{1,3}\.){3}\d{1,3}\b|\b[a-z][\w.-]+:\d{4,5}\b     # an address
    | \w\.(com|org|edu|gov|internal|local)\b|\w\.[\w-]+\.(net|io)$
    | \b(sk|pk|hf|gh[a-z]|glpat|xox[a-z])[-_][\w-]*[A-Za-z\d]{8}|\bA[KS]IA|\beyJ  # a credential
    | (?i:(token|secret|key|password|pwd|sig)=|(\bbearer|-token|-key|-password)\s)
    | (?<![.\d])\d{13}|(?=(?:[A-Za-z]*\d+(?!\d)){4})[A-Za-z\d]{16}|(?=[A-Za-z]*\d)[A-Za-z\d]{32}
    | ^[\w.]+\(.*['"]                   # a printed object, whose arguments may be any of these
    """,
    re.VERBOSE | re.DOTALL,
)
_LONGEST_SCANNED = 2000


def is_private(key: str, value: Any) -> bool:
    """Whether it may be a credential, absolute path, address, column name or class label."""
    if isinstance(value, list | tuple):
        return any(is_private(key, item) for item in value)
    if not isinstance(value, str):
        return is_number(value) and bool(_PASSWORD.search(_words(key)))
    is_data = any(map(_names_data, [key, *groups(key)[-1:]])) and not _KEYWORD.fullmatch(value)
    is_long = len(value) > _LONGEST_SCANNED
    return is_data or is_long or names_account(key) or bool(_PRIVATE_TEXT.search(value))


def names_account(key: str) -> bool:
    """Whether text under this key may open or identify an account."""
    words = _words(key)
    is_account = _ACCOUNT.search(words) and not _TOKENIZER.search(words)
    return bool(is_account or _PASSWORD.search(words))


def without_credentials(cells: Mapping[str, Any]) -> dict[str, Any]:
    """With a digest for each address, and for text under the name of an account or password."""
    return {
        key: seal(cell) if isinstance(cell, str) and ("://" in cell or names_account(key)) else cell
        for key, cell in cells.items()
    }


def storable(
    configs: Sequence[Mapping[str, Any]], keys: Iterable[str], matcher: Matcher, *, searched: bool
) -> tuple[Columns, tuple[str, ...], dict[str, str]]:
    """The `exact_columns` to store, and a checksum for each other constant number.

    Args:
        configs: Flat ones. Those from a stored run may have digests in their keys.
        keys: Those that may be stored.
        matcher: Of the space that was searched, which is empty if that is unknown.
        searched: Whether all the keys are known to have been searched.
    """
    spellings = defaultdict(list)
    for key in keys:
        spellings[matcher.unsealed(key)].append(key)
    ours = {theirs: key for key, theirs in matcher.match(spellings).items()}
    roles, spare = Roles(spellings, matcher.space.roles), _spare_credentials(matcher)
    sizes = Counter(key.rpartition("/")[0] for key in spellings)
    columns, integers, checksums = dict[str, Column](), tuple[str, ...](), dict[str, str]()
    for key, names in spellings.items():  # one at a time, since lists of numbers take much memory
        values: list[Any] = [math.nan] * len(configs)
        for name in names:
            values = [config.get(name, x) for config, x in zip(configs, values, strict=True)]
        own, labels = ours.get(key, ""), column(values)
        there = present(labels)
        if own in spare or not there.any():
            continue
        first = values[int(there.argmax())]
        varies = _differ(values, labels[there].tolist())
        # A table writes None as a gap, so one value and gaps may be two options.
        may_vary = not (there.all() or own in matcher.fixed or names_account(key))
        if not (searched or varies or may_vary or own in matcher.varied):
            if sizes[key.rpartition("/")[0]] > MOST_CONSTANTS or not roles.has_bearing(key):
                continue
            if isinstance(first, str) and CHECKSUM.fullmatch(first):
                checksums[key] = first
                continue
            if not (key in roles or _is_known(key)) or is_private(key, label(first)):
                if isinstance(label(first), int | float) and not names_account(key):
                    checksums[stored_key(key, is_data=True)] = checksum(first)
                continue
        exact, whole = exact_columns({stored_key(key): _sealed(key, own, values, matcher)})
        columns, integers = columns | {**exact}, integers + whole
    return columns, integers, checksums


def _words(key: str) -> str:
    return re.sub(r"\W+", "_", snake_case(key))


def _names_data(key: str) -> bool:
    """Whether the text or the keys under this key are likely column names or class labels."""
    return _DATA.search(_words(key)) is not None


@cache
def _is_known(key: str) -> bool:
    """Whether it names a parameter of a model that has built-in experience."""
    vocabularies = (family.vocabulary for family in FAMILIES.values())
    return any(vocabulary.knows(vocabulary.name(key)) for vocabulary in vocabularies)


def _differ(values: Sequence[Any], labels: list[Any]) -> bool:
    """Whether the values vary. Their `labels` are quicker to compare, but hide 1 against 1.0."""
    if labels.count(labels[0]) < len(labels):
        return True
    distinct = {id(value): value for value in values if not is_absent(value)}
    return len({repr(label(value)) for value in distinct.values()}) > 1


def _spare_credentials(matcher: Matcher) -> set[str]:
    """The keys of credentials inside options that their other constants already tell apart."""
    secret, others = defaultdict(set), defaultdict(set)
    for source in matcher.sources:
        if source.chosen_by and not isinstance(source.node, Slot):
            if isinstance(source.node, str) and names_account(source.key):
                secret[source.chosen_by[0]].add(source.key)
            else:
                others[source.chosen_by].add((source.key, repr(label(source.node))))
    needed = {*matcher.keys}
    for index, keys in secret.items():
        size = int(matcher.space.parameters[index].size)
        distinct = {frozenset(others[index, code]) for code in range(size)} - {frozenset()}
        if len(distinct) < size or index in matcher.space.conditions:
            needed |= keys
    keys = set().union(*secret.values()) - needed
    return {key for key in keys if matcher.lists.isdisjoint(groups(key))}


def stored_key(key: str, *, is_data: bool = False) -> str:
    """With digests for a path or address in it, and for the keys of a dict like `class_weight`."""
    parts, is_hidden = [], False
    for start, part in zip([*groups(key), key], key.split("/"), strict=True):
        is_hidden = is_hidden or is_private("", start)
        parts.append(seal(part) if is_hidden and not (role_of(part) or _is_known(part)) else part)
        is_hidden = is_hidden or is_data or _names_data(start)
    return "/".join(parts)


def _sealed(key: str, own: str, values: Sequence[Any], matcher: Matcher) -> Sequence[Any]:
    """With a digest for each private value. `own` is the space's key for them."""

    def stored(value: Any, own: str) -> Any:
        if isinstance(value := label(value), tuple):
            return tuple(
                LEFT_OUT
                if f"{own}/{i}" in matcher.fixed and not is_number(item)
                else stored(item, f"{own}/{i}")
                for i, item in enumerate(value)
            )
        if isinstance(value, str) and PRINTED.fullmatch(value):
            return identity(value)
        is_searched_number = is_number(value) and (own in matcher.keys or math.isnan(value))
        return seal(value) if is_private(key, value) and not is_searched_number else value

    if {*map(type, values)} <= {int, float} and not is_private(key, 0):
        return values
    distinct = {id(value): value for value in values}
    written = {at: stored(value, own) for at, value in distinct.items()}
    return [written[id(value)] for value in values]
