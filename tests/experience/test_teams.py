"""Several people, with accounts and umasks of their own, in one store."""

import os
import tempfile
import traceback
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
import pytest
from pyarrow import fs

from ray_warmstart import Experience, Task
from tests.support.driving import drive
from tests.support.histories import add, history, net_loss, net_space, recording

pytestmark = pytest.mark.filterwarnings("ignore:There is no experience")

GROUP = 5000


@pytest.fixture(params=[0o2775, 0o770], ids=oct)
def shared(request):
    if os.geteuid():
        pytest.skip("Only root can act as several users.")
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:  # others cannot reach `tmp_path`
        os.chown(folder, 0, GROUP)
        Path(folder).chmod(request.param)
        yield Path(folder)


@contextmanager
def user(number, umask):
    """With a group of their own too, as on Debian."""
    group, others, usual = os.getegid(), os.getgroups(), os.umask(umask)
    os.setgroups([GROUP])
    os.setegid(GROUP + number)
    os.seteuid(GROUP + number)
    try:
        yield
    finally:
        os.seteuid(0)
        os.setegid(group)
        os.setgroups(others)
        os.umask(usual)


def test_anyone_may_add_to_a_task_that_another_began(shared):
    for number in (1, 2):
        frame = history(number)
        with user(number, 0o022):
            add(Experience(shared), frame, "weekly")
            assert len(Experience(shared).runs()) == number


def test_private_runs_stay_private_and_hide_no_others(shared):
    first, second = history(1), history(2)
    with user(1, 0o077):
        add(Experience(shared), first, "secret")
        add(Experience(shared / "mine"), first, "secret")
    with user(2, 0o022):
        add(Experience(shared), second, "open")
        with pytest.warns(UserWarning, match="Skipping") as caught:
            assert [run.name for run in Experience(shared).runs()] == ["open"]
        with pytest.raises(PermissionError, match=r"chmod -R g\+rwX"):
            Experience(shared / "mine").runs()
    assert len(caught) == 2


def test_a_refused_write_says_how_to_share(shared):
    run_id, frame = add(Experience(shared / "root's"), history()), history(1)
    with user(1, 0o022):
        with pytest.raises(PermissionError, match=r"to write.*chmod"):
            add(Experience(shared / "root's"), frame)
        with pytest.raises(PermissionError, match=r"to delete.*chmod"):
            Experience(shared / "root's").remove(run_id)


def test_runs_show_their_author_and_best_configuration(tmp_path):
    frame = pd.DataFrame({"depth": [3, 5], "lr": [0.1, 1.0], "loss": [2, 1]})
    add(Experience(tmp_path, author="vision"), frame, "weekly")
    drive(recording(Experience(tmp_path, author="nightly")), net_loss, 2)
    listed = Experience(tmp_path).to_dataframe()
    assert listed["author"].tolist() == ["vision", "nightly"]
    assert repr(listed["best_config"][0]) == "{'depth': 5, 'lr': 1.0}"
    assert " by nightly" in str(Experience(tmp_path).explain(Task("net"), net_space()))


@pytest.mark.parametrize("filesystem", [None, fs.LocalFileSystem()])
@pytest.mark.parametrize("rest", ["key:hunter2@x/runs", "x?key=hunter2", "x?key=p@hunter2"])
def test_an_error_does_not_show_a_uris_keys(rest, filesystem):
    with pytest.raises(ValueError, match="nowhere://") as caught:
        Experience(f"nowhere://{rest}", filesystem=filesystem)
    assert "hunter2" not in "".join(traceback.format_exception(caught.value))


def test_correcting_a_run_does_not_take_it_over(tmp_path):
    add(Experience(tmp_path), history(), mode="max")
    add(Experience(tmp_path, author="later"), history(), mode="min")
    assert [(run.modes, run.author) for run in Experience(tmp_path).runs()] == [
        ({"loss": "min"}, None)
    ]
