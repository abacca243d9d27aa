import inspect
import re
from pathlib import Path
from pkgutil import resolve_name

import pandas as pd
import pytest
from sklearn.datasets import load_diabetes

import ray_warmstart

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/**/*.md"))]
EXAMPLES = [
    pytest.param(code, id=page.name)
    for page in PAGES
    for code in re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL)
]


@pytest.mark.usefixtures("cluster")
@pytest.mark.parametrize("code", EXAMPLES)
def test_the_example_runs(code, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "tables").mkdir()
    pd.DataFrame(load_diabetes(as_frame=True).frame).to_csv("tables/diabetes.csv", index=False)
    exec(code, {"__name__": "__main__"})


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\(([^)#:]*)#?([^):]*)\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_the_api_page_gives_every_export_with_its_signature():
    blocks = re.findall(r"```text\n(.*?)```", (ROOT / "docs/api.md").read_text("utf-8"), re.DOTALL)
    calls = dict(line.split("(", 1) for line in "".join(blocks).replace("\n   ", "").splitlines())
    assert {name.split(".")[0] for name in calls} >= set(ray_warmstart.__all__)
    for name, documented in calls.items():
        parameters = inspect.signature(resolve_name(f"ray_warmstart.{name}")).parameters.values()
        bare = [p.replace(annotation=p.empty) for p in parameters if p.name != "self"]
        assert f"({documented}" == str(inspect.Signature(bare))
