"""Writing figures into the pages of the docs."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd


def replace_block(page: Path, name: str, text: str) -> None:
    start, end = f"<!-- {name} -->", f"<!-- /{name} -->"
    pattern = re.compile(f"{start}.*{end}", re.DOTALL)
    content, found = pattern.subn(lambda _: f"{start}\n{text}\n{end}", page.read_text("utf-8"))
    if not found:
        raise ValueError(f"{page} has no {start} block.")
    page.write_text(content, "utf-8")


def markdown(rows: Sequence[Mapping[str, object]]) -> str:
    table = pd.DataFrame(rows, dtype=object).replace({np.nan: ""})
    return table.to_markdown(index=False, disable_numparse=True)
