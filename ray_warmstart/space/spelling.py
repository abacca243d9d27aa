"""Recognising values as people and spreadsheets write them."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Hashable
from typing import Any

TRUTHS = {"true": True, "yes": True, "false": False, "no": False}
NUMBER_ADVICE = (
    "Read the file with the right `decimal=` and `thousands=`, and remove signs such as % or $."
)

_SIGNS = r"[-+\u2212$\u20ac\u00a3\u00a5%()\s]*"
_DIGITS = r"(\d{1,3}([,.'\s]\d{3})+|\d+)([,.]\d+)?([eE][-+]?\d+)?"
_NUMBER = re.compile(_SIGNS + _DIGITS + _SIGNS)
LONGEST_NUMBER = 40


def loosely(value: Hashable) -> Hashable:
    """Text without regard to case, outer spaces or how accents are encoded; and yes as True."""
    if not isinstance(value, str):
        return value
    text = unicodedata.normalize("NFC", value).strip().casefold()
    return TRUTHS.get(text, text)


def reads_as_number(value: Any) -> bool:
    """To a person. It is not converted, since "1,234" has two meanings."""
    return (
        isinstance(value, str) and len(value) <= LONGEST_NUMBER and bool(_NUMBER.fullmatch(value))
    )
