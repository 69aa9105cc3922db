"""What the rows of a board show together, and the receipts that a board has for it."""

import csv
import shutil

import numpy as np
import pytest

from builder.boards import load_boards
from builder.records.repository import read_repository
from tests import test_pull_requests
from tests.boards import FIXTURES, REPOSITORY, TASK, commit, git, write

clone = test_pull_requests.clone
RECEIPT = f"records/_receipts/toy/_toy-v1/_hard_items-{TASK}.json"


def add_five(toy):
    """All miss the first item by 10, and each other by a little."""
    for number in range(1, 6):
        toy.add(f"m{number}", np.array([10] + [number / 100] * 39))


def expected(name):
    return list(csv.DictReader((FIXTURES / f"field/expected_{name}.csv").read_text().splitlines()))


@pytest.fixture(scope="module")
def hosted():
    return {(board.protocol.card.id, board.task.id): board for board in load_boards(read_repository(REPOSITORY))}


def test_hard_items_by_hand(toy):
    add_five(toy)
    finding = toy.board().findings["hard_items"]
    assert finding.facts == {"count": 1, "items": 40, "share_of_error": pytest.approx(10 / 10.39)}
    assert finding.sentence.startswith("1 of the 40 test items is missed")


def test_hard_items_of_the_hosted_boards(hosted):
    for case in expected("hard"):
        facts = hosted[case["dataset"], case["task"]].findings["hard_items"].facts
        assert facts["count"] == int(case["n_hard"]), case["task"]
        assert facts["share_of_error"] == pytest.approx(float(case["share_abs"]), abs=1e-5), case["task"]


def test_a_boards_receipt_stands_without_data_until_its_rows_change(toy, cli, cache):
    add_five(toy)
    assert cli("verify").code == 0
    assert "Reproduced: 8. Drifted: 0. Not checked: 0." in cli("verify", "--drift").out
    toy.add("better", np.array([9] + [0.001] * 39))
    toy.add("worse", 2.0)
    cli("verify", "better", "worse")
    shutil.rmtree(cache, ignore_errors=True)
    data = (toy.root / "data").rename(toy.root.parent / "data")
    assert "out of reach" in toy.board().findings["hard_items"].sentence
    (toy.root / "records/toy/better.json").unlink()
    assert toy.board().findings["hard_items"].value == 1

    data.rename(toy.root / "data")
    for name in ("m1", "m2"):
        (toy.root / f"records/toy/{name}.json").unlink()
    cli("verify")
    assert not (toy.root / RECEIPT).exists()


def test_check_leaves_a_boards_receipts_to_sync(clone, cli):
    add_five(clone)
    assert "hard_items" not in cli("check", "--base", "main").err
    cli("verify")
    assert cli("check", "--base", "main").code == 0
    write(clone.root / RECEIPT, "{}")
    assert f"{RECEIPT}: this receipt could not be reproduced" in cli("check", "--base", "main").out
    commit(clone.root)
    git(clone.root, "switch", "main")
    git(clone.root, "merge", "change")
    git(clone.root, "push", "origin", "main")
    assert cli("sync").code == 0
    assert '"count": 1' in git(clone.root, "show", f"origin/main:{RECEIPT}")
