"""The manual says what the product does."""

import json
import re
import shutil

import pandas as pd
import pytest

import matboard
from builder.cli import make_parser
from scoring import limits
from tests.boards import REPOSITORY, commit, git
from tests.test_pull_requests import shell


def page(name):
    return (REPOSITORY / "docs" / f"{name}.md").read_text()


def commands(name):
    return "".join(re.findall(r"^```sh\n(.*?)^```", page(name), re.MULTILINE | re.DOTALL))


def test_the_contributors_guide(real_data, tmp_path):
    clone = tmp_path / "clone"
    shutil.copytree(REPOSITORY / "protocols/perov5", clone / "protocols", ignore=shutil.ignore_patterns("*strict*"))
    git(clone, "init")
    commit(clone)
    git(clone, "update-ref", "refs/remotes/origin/main", "HEAD")
    shell(f"({commands('contributing')}) > ../output", clone)
    assert "rank 1 of 1" in (tmp_path / "output").read_text()
    assert (clone / "records/perov5/training-median/property_prediction/predictions.csv").exists()


def test_the_guide_to_a_board_of_your_own(tmp_path):
    shell(commands("own-board") + "matboard build", tmp_path)
    train, test = (pd.read_csv(tmp_path / f"my-board/data/hardness/{name}.csv").vickers for name in ("train", "test"))
    (row,) = json.loads((tmp_path / "my-board/site/api/hardness-v1/vickers.json").read_text())["rows"]
    assert row["metrics"]["mae_vickers"] == pytest.approx((test - train.mean()).abs().mean()) and len(test) == 2
    assert (tmp_path / "my-board/site/boards/hardness-v2/vickers/index.html").exists()


def test_the_reference_lists_the_whole_surface():
    reference = page("reference")
    subparsers = next(action.choices for action in make_parser()._actions if action.dest == "command")
    flags = {flag for sub in subparsers.values() for action in sub._actions for flag in action.option_strings}
    sources = "".join(path.read_text() for name in ("builder", "scoring") for path in (REPOSITORY / name).rglob("*.py"))
    variables = re.findall(r'"(MATBOARD_\w+)"', sources)
    names = [*subparsers, *flags - {"-h", "--help"}, *matboard.__all__, *variables]
    assert [name for name in names if not re.search(rf"[` ]{name}\b", reference)] == []


def test_the_documented_limits_are_the_real_ones():
    rows = re.findall(r"\| ([\d,]+)( MB)?[^|]* \|$", page("formats").partition("## Limits")[2], re.MULTILINE)
    documented = [int(number.replace(",", "")) * (limits.MB if unit else 1) for number, unit in rows]
    assert documented == [value for name, value in vars(limits).items() if name.isupper() and name != "MB"]
