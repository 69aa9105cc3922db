"""A contest on secret labels, on a real git repository."""

import pytest

import matboard
from tests.boards import commit, git, write, write_csv


@pytest.fixture
def contest(tmp_path, monkeypatch, cache, cli):
    (root := tmp_path / "board").joinpath("protocols").mkdir(parents=True)
    monkeypatch.chdir(root)
    table = write_csv(tmp_path / "lab.csv", [{"y": number} for number in range(50)])
    flags = ["--target", "y", "--secret", "../labels", "--closes", "2999-01-01", "--submissions", "2"]
    assert cli("new-dataset", table, *flags).code == 0
    git(root, "init", "--initial-branch", "main")
    commit(root)
    return root


@pytest.fixture
def propose(contest, cli, monkeypatch):
    """Opens a pull request, whose record and commit each claim to be someone new's."""

    def open_one(user, name, guess):
        git(contest, "switch", "--create", f"try-{guess}", "main")
        predictions = matboard.load("lab", "y").frame()[["id"]].assign(prediction=guess)
        matboard.submit("lab", "y", predictions, name=name, github=f"user{guess}", replace=True)
        monkeypatch.setenv("GIT_AUTHOR_EMAIL", f"{guess}@example.org")
        monkeypatch.setenv("MATBOARD_AUTHOR", user)
        commit(contest)
        return cli("check", "--base", "main")

    return open_one


def merge(root, user, guess):
    git(root, "switch", "main")
    git(root, "merge", "--no-ff", "--message", f"Merge pull request #{guess} from {user}/try-{guess}", f"try-{guess}")


def test_submissions_are_counted_from_git(contest, propose):
    assert "you have 1 left" in propose("first", "A", 1).out
    merge(contest, "first", 1)
    assert "you have 0 left" in propose("First", "A", 2).out
    merge(contest, "first", 2)
    git(contest, "rm", "-r", "records/lab/a", "records/lab/a.json")
    commit(contest)
    refused = propose("first", "B", 3)
    assert refused.code == 1 and "You have 0 left" in refused.out
    assert "you have 1 left" in propose("second", "C", 4).out


def test_pull_requests_that_pass_together_gain_nothing(contest, propose, cli, monkeypatch):
    assert [propose("first", f"M{guess}", guess).code for guess in (1, 2, 3)] == [0, 0, 0]
    for guess in (1, 2, 3):
        merge(contest, "first", guess)
    monkeypatch.setenv("MATBOARD_SECRET_LABELS", str(contest.parent / "labels"))
    cli("verify")
    scores = matboard.leaderboard("lab", "y").set_index("id").mae_y
    assert list(scores[scores.isna()].index) == ["m3"]
    assert "mae_y" not in (contest / "records/_receipts/lab/m3/y.json").read_text()


def test_a_closed_contest_cannot_be_opened_by_its_entrant(contest, propose, cli):
    path = contest / "protocols/lab/lab-v1.yaml"
    write(path, (rules := path.read_text()).replace("2999", "2001"))
    commit(contest)
    assert "closed on 2001-01-01" in propose("first", "A", 1).out
    write(path, rules)
    assert cli("check", "--base", "main").code == 1
