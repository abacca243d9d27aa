"""CSV files as programs and spreadsheets save them.

pandas parses them. The separator is found here, since `csv.Sniffer` fails on a file with a title.
"""

from __future__ import annotations

import ast
import csv
import io
import json
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow

from ray_warmstart.checks import is_number, listed
from ray_warmstart.space.columns import Column
from ray_warmstart.space.spelling import loosely, reads_as_number

SEPARATORS = ",;\t|"
HEAD_LETTERS, HEAD_ROWS = 100_000, 200
"""The start of a file, from which its format is read."""
WORDS: dict[str, float | None] = {"true": True, "false": False, "null": None}
WORDS |= {"inf": math.inf, "-inf": -math.inf, "infinity": math.inf, "-infinity": -math.inf}
GAPS = ("", "nan", "NaN", "NA", "N/A", "n/a", "#N/A", "<NA>")
SIGNS = str.maketrans("\u2212", "-", "$\u20ac\u00a3")
"""A typeset minus becomes a plain one, and currency signs are dropped."""
FRACTION = re.compile(r"[-+]?(?![1-9]\d{0,2}[.,]\d{3}$)\d+([.,])\d+([eE][-+]?\d+)? ?%?")
"""A number whose mark cannot be one between thousands."""
BOTH_MARKS = re.compile(r"[-+]?\d{1,3}(?:([.,' ])\d{3})+(?!\1)([.,])\d+")
AMBIGUOUS = re.compile(
    r"[-+]?[1-9]\d{0,2}([,.'\s])\d{3}(\1\d{3})*([,.]\d+)?|\(\d+([,.]\d+)?\)|\d[\d,.]*-"
)
"""1,250 may be a fraction, a whole number or a list, and (5) or 5- may be negative."""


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

    def column(self, cells: pd.Series) -> Column:
        """Each cell is read by itself, so that None and 1.0 stay apart from a gap and from 1."""
        codes, distinct = pd.factorize(cells.fillna(""))
        texts, marks = distinct.tolist(), self
        if self.thousands is None:  # a cell such as 2,472.62 settles its column
            for found in filter(None, (BOTH_MARKS.fullmatch(_ascii(t)) for t in texts[:HEAD_ROWS])):
                marks = replace(self, thousands=found[1], decimal=found[2])
        return exact_column([*map(marks._value, texts)])[codes]

    def check_numbers(self, name: str, values: Iterable[Any]) -> None:
        """Raises ValueError if a column has numbers that were left as text for being ambiguous."""
        distinct = {*values} if self.thousands is None else set()
        texts = sorted(_ascii(value) for value in distinct if isinstance(value, str))
        if not all(map(AMBIGUOUS.fullmatch, texts)):
            texts = [text for text in texts if re.fullmatch(r"-?0[,.]\d+", text)]
        if texts and len(distinct) > 1:
            raise ValueError(
                f"The column {name!r} has {texts[0]!r}, which can be read in more than one way. "
                "Write plain numbers, or read the file with the right `thousands=` or `decimal=`. "
                "An empty `thousands=` keeps such cells as text."
            )

    def _value(self, cell: str) -> Any:
        if found := self._number.fullmatch(cell) or self._number.fullmatch(_ascii(cell)):
            digits = found["digits"].replace(self.thousands or "_", "").replace(",", ".")
            if found["percent"]:
                return float(Decimal(digits) / 100)
            return int(digits) if digits.lstrip("+-").isdigit() else float(digits)
        text = unicodedata.normalize("NFC", cell).strip()
        if text.startswith(("[", "(")) and not reads_as_number(text):
            return literal(text)
        if text == "None":  # in lower case, it is a common option's name
            return None
        return math.nan if text in GAPS else WORDS.get(text.lower(), text)

    @cached_property
    def _number(self) -> re.Pattern[str]:
        point, mark = re.escape(self.decimal or "."), re.escape(self.thousands or "")
        whole = rf"\d{{1,3}}(?:{mark}\d{{3}})+|" * bool(mark) + r"\d{1,300}"
        digits = rf"[-+]?(?:(?:{whole})(?:{point}\d*)?|{point}\d+)(?:[eE][-+]?\d{{1,3}})?"
        return re.compile(rf"(?P<digits>{digits}) ?(?P<percent>%)?", re.ASCII)


def exact_column(values: list[Any]) -> Column:
    """Of floats if all the values are, and otherwise of the values themselves."""
    return np.fromiter(values, float if {*map(type, values)} <= {float} else object, len(values))


def literal(text: str) -> Any:
    """The value that Python or JSON printed as this text, or else the text. "64,64" is text."""
    if re.match(r"[\[({]|(True|False|None|[-+.]*\d[-+.\deE]*)$", text):
        for parse in (ast.literal_eval, json.loads):
            with suppress(ValueError, SyntaxError, TypeError, RecursionError):
                return parse(re.sub(r"\bnp\.\w+\(([^()]*)\)", r"\1", text))
    return text


def read_trials(data: bytes, given: CsvFormat) -> tuple[pd.DataFrame, CsvFormat]:
    """The cells as text, and the file's format with nothing left open."""
    cells, found = _read(data, given, header=None, dtype="string[pyarrow]", na_filter=False)
    header = cells.iloc[0].fillna("").tolist()
    is_header = cells.eq(header).all(axis=1)  # a second file may have been appended
    cells = cells[~is_header] if is_header[1:].any() else cells[1:]  # a slice is no copy
    cells.columns = [name.strip() or f"Unnamed: {i}" for i, name in enumerate(header)]
    return cells, found


def read_training_table(path: Path, target: str, given: CsvFormat | None = None) -> pd.DataFrame:
    """A Parquet or CSV file. Raises ValueError unless it has `target`, whatever its case."""
    if path.suffix.lower() in (".parquet", ".pq"):
        table = pd.read_parquet(path)
        return table.rename(columns={_named(table, target): target})
    with pyarrow.input_stream(path) as file:  # which unpacks a name such as .csv.gz
        data = file.read()
    table, found = _read(data, given or CsvFormat(), low_memory=False)
    name = _named(table, target)
    for key in table.select_dtypes(exclude=["number", "bool"]):
        cells = table[key].dropna().astype(str)
        if len(cells) and reads_as_number(cells.iloc[0]):
            values = found.column(cells)
            if all(map(is_number, values)):
                table[key] = pd.Series(values.astype(float), cells.index)
            elif key == name:
                found.check_numbers(name, filter(np.isscalar, values))
    if table[name].dtype.kind == "O" and table[name].hasnans:  # "None" may well be a class
        labels = _read(data, found, usecols=[name], keep_default_na=False, na_values=[""])[0]
        table[name] = labels[name]
    is_unnamed = table.columns.str.startswith("Unnamed: ")  # a saved index, or empty cells
    return table.loc[:, ~is_unnamed].rename(columns={name: target})


def _named(table: pd.DataFrame, target: str) -> Any:
    alike = [name for name in table if loosely(str(name)) == loosely(target)]
    if target not in table and len(alike) != 1:
        raise ValueError(f"There is no column {target!r}. Set `target` to one of: {listed(table)}.")
    return target if target in table else alike[0]


def _read(data: bytes, given: CsvFormat, **options: Any) -> tuple[pd.DataFrame, CsvFormat]:
    """`options` go to `pandas.read_csv`."""
    lines = io.TextIOWrapper(io.BytesIO(data), given.encoding)
    try:
        if "\0" in (head := lines.read(HEAD_LETTERS).removeprefix("\ufeff")):
            raise UnicodeError
        if not head.strip():
            raise ValueError("The file is empty.")
        found, width = _completed(given, head)
        lines.seek(0)
        for _ in range(found.skiprows or 0):
            lines.readline()
        marks = {"sep": found.sep, "decimal": found.decimal, "thousands": found.thousands or None}
        if width:  # rows end in a separator, and the header does not
            options |= {"names": range(width)} if "header" in options else {"index_col": False}
        return pd.read_csv(lines, skipinitialspace=True, **marks, **options), found
    except UnicodeError:
        raise ValueError(
            f"The file has bytes that are not {given.encoding} text. Save it as 'CSV UTF-8', or "
            "read it with the right `encoding=`, such as cp1252 or utf-16."
        ) from None
    except pd.errors.ParserError as error:
        cause = str(error).rpartition("error: ")[2].strip()
        cause = re.sub(r"(?<=line )\d+", lambda n: str(int(n[0]) + (found.skiprows or 0)), cause)
        raise ValueError(
            f"The file is not a table with {found.sep!r} between its cells ({cause}). Put quotes "
            "around cells that hold one, or read it with the right `sep=` and `skiprows=`."
        ) from None


def _completed(given: CsvFormat, head: str) -> tuple[CsvFormat, int | None]:
    """The format, and the rows' width if empty cells make them wider than the header."""
    heads = {sep: _rows(head, sep) for sep in given.sep or SEPARATORS}
    sep = max(heads, key=lambda sep: _commonest(map(len, heads[sep].values())))
    rows, skiprows = heads[sep], given.skiprows
    if skiprows is None:  # a title or a note ends before the table's last column
        end = _commonest(map(_extent, rows.values()))[1]
        skiprows = next((line for line, row in rows.items() if _is_header(row, end)), 0)
    header, *body = [row for line, row in rows.items() if line >= skiprows] or [[]]
    width = max(map(len, body), default=0)
    is_padded = width > len(header) >= max(map(_extent, body), default=0)

    cells = (_ascii(cell) for row in body for cell in row)
    marks = Counter(found[1] for found in map(FRACTION.fullmatch, cells) if found)
    if sep == "," and marks["."]:  # then "64,64" is a list
        del marks[","]
    is_comma = marks[","] > marks["."] or given.thousands == "."
    decimal = given.decimal or ("," if is_comma and given.thousands != "," else ".")
    if decimal == given.thousands:
        raise ValueError("`decimal=` and `thousands=` must differ.")
    return replace(given, sep=sep, decimal=decimal, skiprows=skiprows), width if is_padded else None


def _ascii(number: str) -> str:
    return unicodedata.normalize("NFKC", number).translate(SIGNS).strip()


def _rows(head: str, sep: str) -> dict[int, list[str]]:
    """The first rows that are not blank, by the number of lines above them."""
    reader, line = csv.reader(io.StringIO(head), delimiter=sep, skipinitialspace=True), 0
    rows: dict[int, list[str]] = {}
    for row in islice(reader, HEAD_ROWS):
        rows |= {line: row} if _extent(row) else {}
        line = reader.line_num
    return rows


def _commonest(widths: Iterable[int]) -> tuple[int, int]:
    """How many rows share one width of several cells, and that width."""
    return max(((n, width) for width, n in Counter(widths).items() if width > 1), default=(0, 0))


def _extent(row: list[str]) -> int:
    """The number of cells up to the last that is filled."""
    return max((i + 1 for i, cell in enumerate(row) if cell.strip()), default=0)


def _is_header(row: list[str], end: int) -> bool:
    return _extent(row) >= end and 2 * sum(bool(cell.strip()) for cell in row) >= end
