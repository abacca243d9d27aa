"""CSV files as people save them give the clean file's run, or a message that names the cause."""

import csv
import io
import unicodedata
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ray_warmstart import Experience, Task

CLEAN = """\
lr,trees,shift,kind,depth,val_loss
0.01,1200,-0.5,größe,None,0.25
0.3,150,1.25,tiefe,3,0.75
0.002,25000,-2.5,größe,5,0.125
0.15,900,2.5,breite,3,1.5
"""
HEADER, *LINES = CLEAN.splitlines(keepends=True)
IMPORT = "import runs trials.csv --model net --metric val_loss --mode min --json"


def saved(cell=lambda text: text, **dialect):
    text = io.StringIO()
    rows = ([*map(cell, row)] for row in csv.reader(io.StringIO(CLEAN)))
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


def grouped(mark):
    return lambda text: f"{int(text):,}".replace(",", mark) if text.isdigit() else text


def with_commas(text):
    return text.replace(".", ",")


@pytest.fixture
def imported(cli):
    def imported(text, options="", encoding="utf-8", code=0):
        Path("trials.csv").write_bytes(text.encode(encoding))
        return cli(f"{IMPORT} {options}", code)

    return imported


SAME = {
    "byte order mark": ("\ufeff" + CLEAN, ""),
    "old line ends": (CLEAN.replace("\n", "\r"), ""),
    "tabs": (saved(delimiter="\t"), ""),
    "decimal commas": (saved(with_commas, delimiter=";"), ""),
    "quoted decimal commas": (saved(with_commas), ""),
    "Excel's hint": ("sep=;\n" + saved(delimiter=";"), ""),
    "title": ('Sweep "B", by Ann\n\n' + CLEAN, ""),
    "title with commas": ("Sweep B, March, by Ann, Bo\n" + CLEAN, ""),
    "rows that end in a comma": (HEADER + "".join(LINES).replace("\n", ",\n"), ""),
    "both marks": (saved(grouped(",")).replace('"1,200"', '"$1,200.00"'), ""),
    "empty cells": (CLEAN.replace("\n", ",,\n") + ",,,,,,,\n", ""),
    "spaces": (saved(" {} ".format), ""),
    "appended file": ("".join([HEADER, *LINES[:2], HEADER, *LINES[2:]]), ""),
    "units and total": ("".join([HEADER, "-,n,mm,,,\n", *LINES, "Total,1,2,,3,0.01\n"]), ""),
    "percent": (CLEAN.replace("0.125", "12.5%").replace("0.15", "15 %"), ""),
    "typeset": (unicodedata.normalize("NFD", CLEAN).replace("-", "\N{MINUS SIGN}"), ""),
    "thousands": (saved(grouped(",")), "--thousands ,"),
    "German": (saved(lambda t: grouped(".")(with_commas(t)), delimiter=";"), "--thousands ."),
    "another header": (HEADER.upper() + CLEAN, "--skiprows 1"),
}


@pytest.mark.parametrize(("text", "options"), SAME.values(), ids=SAME)
def test_a_saved_file_gives_the_clean_files_run(imported, text, options):
    [first], [second] = imported(text, options).data, imported(CLEAN).data
    assert (second["outcome"], second["id"]) == ("unchanged", first["id"])
    best = {"lr": 0.002, "trees": 25000, "shift": -2.5, "kind": "größe", "depth": 5}
    assert (first["trials"], first["best"], first["best_config"]) == (4, 0.125, best)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_named_and_can_be_given(imported, encoding):
    assert "--encoding" in imported(CLEAN, encoding=encoding, code=1).stderr
    [row] = imported(CLEAN, f"--encoding {encoding}", encoding).data
    assert row["best_config"]["kind"] == "größe"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (saved(grouped(",")), "'trees' has '1,200'"),
        (CLEAN.replace("-0.5", "(0.5)"), "'shift' has '(0.5)'"),
        (CLEAN.replace("0.75", '"0,75"'), "'val_loss' has '0,75'"),
        (CLEAN.replace("0.3", '"0,3"'), "'lr' has '0,3'"),
        ("Title\n" + CLEAN.replace("tiefe", "a,b"), "in line 4"),
        (CLEAN.replace("trees", "lr"), "more than one column named 'lr'"),
        (HEADER, "no finished trials"),
        ("\n", "is empty"),
        pytest.param(CLEAN + "\n" * 1_000_000, "over 1,000,000 lines", id="long"),
    ],
)
def test_what_cannot_be_read_for_certain_is_named(imported, text, message):
    assert message in imported(text, code=1).stderr
    assert not Path("runs").exists()


def test_a_title_may_have_a_comma_above_three_columns(imported):
    [row] = imported("Sweep, March,\nx,y,val_loss\n1,2,0.5\n3,4,0.25\n").data
    assert row["best_config"] == {"x": 3, "y": 4}


def test_several_objectives_are_kept(imported):
    imported(CLEAN, "--metric shift --mode max")
    [run] = Experience("runs").runs()
    assert [(o.metric, o.mode) for o in run.goal.objectives] == [
        ("val_loss", "min"),
        ("shift", "max"),
    ]
    assert "shift" not in run.configs


def test_lists_and_options_are_not_taken_for_numbers_or_totals(imported):
    text = 'pool,layers,val_loss\nmax,"128,256",0.5\nmin,64,0.75\nmean,"256,512",0.25\n'
    [row] = imported(text, "--thousands ''").data
    assert row["best_config"] == {"pool": "mean", "layers": "256,512"}


DOWNLOADS = {
    "W&B": """\
"Name","State","Notes","User","Tags","Created","Runtime","Sweep","lr","loss","train/loss","val_loss"
"brisk-3","finished","-","ann","a, b","2024-03-15T10:20:30.000Z","1312","k3","0.1","l1","0.2","0.3"
"calm-2","crashed","-","bo","","2024-03-14T09:20:30.000Z","45","k3","0.2","l2","0.9","0.05"
"deep-1","finished","-","ann","","2024-03-13T08:20:30.000Z","1290","k3","0.3","l2","0.1","0.4"
""",
    "W&B's API": """\
,summary,config,name,state
0,"{'val_loss': 0.3, '_timestamp': 1710498030}","{'lr': 0.1, 'loss': 'l1'}",brisk-3,finished
1,"{'val_loss': 0.05}","{'lr': 0.2, 'loss': 'l2'}",calm-2,crashed
2,"{""val_loss"": 0.4, ""done"": true}","{'lr': 0.3, 'loss': 'l2'}",deep-1,finished
""",
    "MLflow": """\
Start Time,Duration,Run ID,Name,Source Type,Source Name,User,Status,lr,loss,accuracy,val_loss
2024-03-15 10:20:30,2.1min,12e45,brisk-3,LOCAL,train.py,ann,FINISHED,0.1,l1,0.9,0.3
2024-03-14 09:20:30,45.0s,00123,calm-2,LOCAL,train.py,bo,FAILED,0.2,l2,0.5,0.05
2024-03-13 08:20:30,2.2min,abcde,deep-1,LOCAL,train.py,ann,FINISHED,0.3,l2,0.8,0.4
""",
}


@pytest.mark.parametrize("text", DOWNLOADS.values(), ids=DOWNLOADS)
def test_a_trackers_download_gives_its_parameters_and_no_more(imported, text):
    [row] = imported(text).data
    assert (row["trials"], row["failed"], row["best"]) == (3, 1, 0.3)
    assert row["best_config"] == {"lr": 0.1, "loss": "l1"}


@pytest.mark.parametrize("tracker", ["W&B", "MLflow"])
def test_a_trackers_columns_are_known_in_capitals_too(imported, tracker):
    header, rows = DOWNLOADS[tracker].split("\n", 1)
    [row] = imported(f"{header.upper()}\n{rows}").data
    assert row["best_config"] == {"LR": 0.1, "LOSS": "l1"}


@given(
    st.lists(st.floats(-1e30, 1e30), min_size=1, max_size=5),
    st.sampled_from([(",", "."), (";", ","), ("\t", ","), ("|", ".")]),
)
def test_numbers_come_back_exactly(tmp_path_factory, values, marks):
    folder = tmp_path_factory.mktemp("numbers")
    frame = pd.DataFrame({"x": [*values, 0.5], "loss": [*range(len(values)), 0.5]})
    frame.to_csv(folder / "a.csv", sep=marks[0], decimal=marks[1], index=False)
    experience = Experience(folder / "runs")
    experience.add(folder / "a.csv", task=Task("net"), metric="loss", mode="min")
    assert experience.runs()[0].configs["x"].tolist() == frame["x"].tolist()
