"""CSV files as programs and spreadsheets save them."""

from __future__ import annotations

import csv
import io
import math
import re
import unicodedata
from collections import Counter
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property, partial
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd

from ray_warmstart.checks import listed
from ray_warmstart.space.spelling import loosely

SEPARATORS = ",;\t|"
HEAD_LETTERS, HEAD_ROWS = 100_000, 200
"""The start of a file, from which its format is read."""
GAPS = ("", "nan", "NaN", "NA", "N/A", "n/a", "#N/A", "<NA>")
WORDS: dict[str, float | None] = {"true": True, "false": False, "none": None, "null": None}
WORDS |= {"inf": math.inf, "-inf": -math.inf, "infinity": math.inf, "-infinity": -math.inf}
SIGNS = str.maketrans("\u2212", "-", "$\u20ac\u00a3")
"""A typeset minus becomes a plain one, and currency signs are dropped."""
FRACTION = re.compile(r"[-+]?(?![1-9]\d{0,2}[.,]\d{3}$)\d+([.,])\d+([eE][-+]?\d+)? ?%?")
"""A number whose mark cannot be one between thousands."""


@dataclass(frozen=True)
class CsvFormat:
    """How a file is written. What is None is read from the file itself.

    Attributes:
        thousands: The mark between groups of digits. With "", such cells are text.
        skiprows: The number of lines above the header.
    """

    encoding: str = "utf-8"
    sep: str | None = None
    decimal: str | None = None
    thousands: str | None = None
    skiprows: int | None = None

    def value(self, cell: str) -> Any:
        """A number, a boolean, None, NaN for a gap, or else the text."""
        text = unicodedata.normalize("NFC", cell).strip()
        if text in GAPS:
            return math.nan
        if (word := text.lower()) in WORDS:
            return WORDS[word]
        if not (found := self._number.fullmatch(_as_ascii(text))):
            return text
        digits = found["digits"].replace(self.thousands or "_", "").replace(",", ".")
        if found["percent"]:
            return float(Decimal(digits) / 100)
        return int(digits) if digits.lstrip("+-").isdigit() else float(digits)

    @cached_property
    def _number(self) -> re.Pattern[str]:
        point, mark = re.escape(self.decimal or "."), re.escape(self.thousands or "")
        whole = rf"\d{{1,3}}(?:{mark}\d{{3}})+|" * bool(mark) + r"\d{1,300}"
        digits = rf"[-+]?(?:(?:{whole})(?:{point}\d*)?|{point}\d+)(?:[eE][-+]?\d{{1,3}})?"
        return re.compile(rf"(?P<digits>{digits}) ?(?P<percent>%)?", re.ASCII)


def read_csv(data: bytes, given: CsvFormat, **options: Any) -> tuple[pd.DataFrame, CsvFormat]:
    """The table, and its format with nothing left open. `options` go to `pandas.read_csv`."""
    try:
        text = io.TextIOWrapper(io.BytesIO(data), given.encoding).read().removeprefix("\ufeff")
    except UnicodeError:
        text = "\0"
    if "\0" in text:
        raise ValueError(
            f"The file has bytes that are not {given.encoding} text. Save it as 'CSV UTF-8', or "
            "read it with the right `encoding=`, such as cp1252 or utf-16."
        )
    if not text.strip():
        raise ValueError("The file is empty.")
    found = _completed(given, text[:HEAD_LETTERS])
    if found.decimal == found.thousands:
        raise ValueError("`decimal=` and `thousands=` must differ.")
    lines = io.StringIO(text)
    for _ in range(found.skiprows or 0):
        lines.readline()
    marks = {"sep": found.sep, "decimal": found.decimal, "thousands": found.thousands or None}
    try:
        return pd.read_csv(lines, skipinitialspace=True, **marks, **options), found
    except pd.errors.ParserError as error:
        cause = str(error).rpartition("error: ")[2].strip()
        cause = re.sub(r"(?<=line )\d+", lambda n: str(int(n[0]) + (found.skiprows or 0)), cause)
        raise ValueError(
            f"The file is not a table with {found.sep!r} between its cells ({cause}). Put quotes "
            "around cells that hold one, or read it with the right `sep=` and `skiprows=`."
        ) from None


def read_training_table(path: Path, target: str, given: CsvFormat | None = None) -> pd.DataFrame:
    """A Parquet or CSV file. Raises ValueError unless it has `target`, whatever its case."""
    if path.suffix.lower() in (".parquet", ".pq"):
        table = pd.read_parquet(path)
        return table.rename(columns={_column(table, target): target})
    read = partial(read_csv, path.read_bytes(), given or CsvFormat(), low_memory=False)
    table = read()[0]
    if table[name := _column(table, target)].dtype.kind == "O" and table[name].hasnans:
        labels = read(usecols=[name], keep_default_na=False, na_values=[""])[0]
        table[name] = labels[name]  # "None" may well be a class
    is_unnamed = table.columns.str.startswith("Unnamed: ")  # a saved index, or empty cells
    return table.loc[:, ~is_unnamed].rename(columns={name: target})


def _column(table: pd.DataFrame, target: str) -> Any:
    alike = [name for name in table if loosely(str(name)) == loosely(target)]
    if target not in table and len(alike) != 1:
        raise ValueError(f"There is no column {target!r}. Set `target` to one of: {listed(table)}.")
    return target if target in table else alike[0]


def _completed(given: CsvFormat, head: str) -> CsvFormat:
    heads = {sep: _rows(head, sep) for sep in given.sep or SEPARATORS}
    sep = max(heads, key=lambda sep: _regularity([row for _, row in heads[sep]]))
    skiprows = _header_line(heads[sep]) if given.skiprows is None else given.skiprows
    cells = (_as_ascii(cell) for _, row in heads[sep] for cell in row)
    marks = Counter(found[1] for found in map(FRACTION.fullmatch, cells) if found)
    is_comma = marks[","] > marks["."] or given.thousands == "."
    decimal = given.decimal or ("," if is_comma and given.thousands != "," else ".")
    return replace(given, sep=sep, decimal=decimal, skiprows=skiprows)


def _as_ascii(number: str) -> str:
    return unicodedata.normalize("NFKC", number).translate(SIGNS).strip()


def _rows(head: str, sep: str) -> list[tuple[int, list[str]]]:
    """The first rows that are not blank, each after the number of lines above it."""
    reader, rows, line = csv.reader(io.StringIO(head), delimiter=sep, skipinitialspace=True), [], 0
    for row in islice(reader, HEAD_ROWS):
        rows += [(line, row)] if _filled(row) else []
        line = reader.line_num
    return rows


def _regularity(rows: list[list[str]]) -> tuple[int, int]:
    """How many rows share one width of several cells, and that width."""
    widths = Counter(len(row) for row in rows if len(row) > 1)
    return max(((count, width) for width, count in widths.items()), default=(0, 0))


def _header_line(rows: list[tuple[int, list[str]]]) -> int:
    """A title or a note above the header fills few cells."""
    most = max((_filled(row) for _, row in rows), default=0)
    return next((line for line, row in rows if 2 * _filled(row) > most), 0)


def _filled(row: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)
