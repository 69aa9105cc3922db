"""The two promises: programs and files of the first release keep working. fixtures/released says what is frozen."""

import io
import json
import shutil
import subprocess
import sys
import zipfile

import pytest

from scoring.kinds import BUILT_IN, find_kind
from tests.boards import FIXTURES, REPOSITORY

RELEASED = FIXTURES / "released"
COMMIT = "502fd05"


def frozen(name):
    return json.loads((RELEASED / name).read_text())


def assert_holds(now, then, where=""):
    """All that was there is still there. Keys may have been added."""
    if isinstance(then, dict):
        for key, value in then.items():
            assert_holds(now[key], value, f"{where}/{key}")
    elif isinstance(then, list):
        assert len(now) == len(then), where
        for index, value in enumerate(then):
            assert_holds(now[index], value, f"{where}/{index}")
    else:
        assert now == (pytest.approx(then, rel=1e-9) if isinstance(then, float) else then), where


@pytest.fixture
def board(tmp_path, monkeypatch, cache):
    monkeypatch.syspath_prepend(RELEASED / "package")
    monkeypatch.setenv("PYTHONPATH", str(RELEASED / "package"))
    monkeypatch.setenv("MATBOARD_MIRROR", str(RELEASED / "mirror"))
    monkeypatch.chdir(shutil.copytree(RELEASED / "board", tmp_path / "board"))
    return tmp_path / "board"


@pytest.mark.parametrize("has_data", [False, True])
def test_the_board_gives_the_same_rows_at_the_same_addresses(board, cli, monkeypatch, has_data):
    if has_data:
        assert cli("verify", "--drift").code == 0
        assert "pending" not in cli("verify", "--all").out
    else:
        shutil.rmtree(board / "data")
        monkeypatch.delenv("MATBOARD_MIRROR")
    assert cli("validate").code == cli("build").code == 0
    for key, rows in frozen("rows.json").items():
        assert_holds(json.loads((board / f"site/api/{key}.json").read_text())["rows"], rows, key)
    addresses = (RELEASED / "addresses.txt").read_text().split()
    assert [address for address in addresses if not (board / "site" / address).exists()] == []


def test_the_script_prints_the_same(board):
    printed = subprocess.run([sys.executable, RELEASED / "script.py"], capture_output=True, check=True).stdout
    assert_holds(json.loads(printed), frozen("printed.json"))


@pytest.mark.parametrize("later_revisions", [0, 1])
def test_the_released_records_give_the_same_35_rows(tmp_path, cli, cache, monkeypatch, later_revisions):
    command = ["git", "archive", "--format=zip", COMMIT, "protocols", "records"]
    archive = subprocess.run(command, cwd=REPOSITORY, capture_output=True)
    if archive.returncode:
        pytest.skip("needs the repository's history: run `git fetch --unshallow`")
    with zipfile.ZipFile(io.BytesIO(archive.stdout)) as files:
        files.extractall(tmp_path / "old")
    monkeypatch.delenv("MATBOARD_MIRROR")
    monkeypatch.setenv("MEIDNET_MLIP_PYTHON", str(tmp_path / "no torch"))
    for kind in (type(find_kind(name)) for name in BUILT_IN):
        monkeypatch.setattr(kind, "revision", kind.revision + later_revisions)
    assert "35 verified" in cli("build", "--root", tmp_path / "old").out
    for key, row in frozen("real_rows.json").items():
        assert_holds(json.loads((tmp_path / f"old/site/api/{key}.json").read_text()), row, key)
