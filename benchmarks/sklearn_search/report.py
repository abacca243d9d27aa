"""Writing the committed results into docs/benchmarks/tables.md."""

from __future__ import annotations

from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.results import interval
from benchmarks.sklearn_search.searches import ROWS, results
from benchmarks.support import pages

PAGE = Path("docs/benchmarks/tables.md")
LABELS = {
    "untuned": "LightGBM's defaults",
    "tpe": "Optuna, 40 trials",
    "tpe-usual": "Optuna, the usual six parameters",
    "0.3.0": "`WarmStartSearchCV` of 0.3.0",
    "warm": "`WarmStartSearchCV`",
    "warm-budget": "`WarmStartSearchCV`, a twentieth of the time",
    "flaml": "FLAML, a twentieth of the time",
}


def rows(chosen: pd.DataFrame) -> list[dict[str, object]]:
    """Each method against Optuna, on the searches that both have run."""
    table = chosen.rename_axis(index={"table": "task"}).assign(source="big")
    table = table.set_index("source", append=True).unstack("method")
    losses, seconds, found = table["loss"], table["seconds"], []
    for method in filter(losses.columns.__contains__, LABELS):
        gaps: pd.Series = 100 * np.log(losses[method] / losses["tpe"]).dropna()
        times, overhead = seconds.loc[gaps.index], table["overhead"][method].median()
        found.append(
            {
                "Method": LABELS[method],
                "Searches": len(gaps),
                "Loss over Optuna's, %": "" if method == "tpe" else interval(gaps),
                "Median": "" if method == "tpe" else f"{gaps.median():+.1f}",
                "Lower on": "" if method == "tpe" else (gaps < 0).sum(),
                "Mean seconds": f"{times[method].mean():.1f}",
                "Of Optuna's time": f"{times[method].sum() / times['tpe'].sum():.2f}",
                "Median overhead, s": f"{overhead:.1f}" if overhead > 0 else "",
            }
        )
    return found


if __name__ == "__main__":
    for block, query in {"sklearn": f"rows == {ROWS}", "sklearn-larger": f"rows > {ROWS}"}.items():
        pages.replace_block(PAGE, block, pages.markdown(rows(results().query(query))))
