"""A board as it stands, in a clone or on its site, and the rank that a result would take on it."""

import json
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from matboard._outputs import as_files
from matboard._tasks import Folder
from scoring.catalogue.lookup import find_protocol, surrounding_root
from scoring.data.dataset import Dataset
from scoring.data.download import download
from scoring.errors import InputError, blaming_input, quoted
from scoring.kinds.base import Options
from scoring.score import score_runs

if TYPE_CHECKING:
    from pandas import DataFrame

Json = dict[str, Any]
FACTS = ("rank", "rank_range", "id", "name", "state", "tied_with_leader", "test_in_training", "n_runs", "date")


@dataclass(frozen=True)
class Preview:
    metric: str
    score: float
    interval: tuple[float, float] | None
    rank: int
    out_of: int
    rank_range: tuple[int, int] | None
    tied_with: list[str]  # the names of the rows that it could not be told from

    def __repr__(self) -> str:
        interval = " (95% interval {:.4g} to {:.4g})".format(*self.interval) if self.interval else ""
        spread = ", with a range of {} to {}".format(*self.rank_range) if self.rank_range else ""
        ties = f"\nIt cannot be told from: {', '.join(self.tied_with)}." if self.tied_with else ""
        return f"{self.metric} {self.score:.4g}{interval} would take rank {self.rank} of {self.out_of}{spread}.{ties}"


def leaderboard(dataset: str, task: str, *, root: Folder = None, site: str | None = None) -> "DataFrame":
    """Every row of a board, best first. The numbers of a row that is not `verified` or `mismatch` are claims."""
    import pandas as pd

    board, _ = _board(dataset, task, root, site)
    lines = [{key: row[key] for key in FACTS} | row["metrics"] for row in board["rows"]]
    frame = pd.DataFrame(lines, columns=[*FACTS[:5], *(metric["id"] for metric in board["metrics"]), *FACTS[5:]])
    return frame.astype({"rank": "Int64"})


def preview(
    dataset: str,
    task: str,
    outputs: Any,
    *,
    root: Folder = None,
    site: str | None = None,
    options: Options | None = None,
) -> Preview:
    """The rank that outputs would take, by the board's own method. Nothing is written."""
    from builder.ranking.intervals import Interval, score_interval
    from builder.ranking.separation import exceeds
    from builder.submitting.recording import as_runs
    from builder.verification.findings import summarised

    board, replicates_of = _board(dataset, task, root, site)
    protocol = find_protocol(board["protocol"], Path(root) if root else None)
    found = protocol.task(task)
    with as_files(protocol, found, outputs) as files:
        runs = score_runs(found, Dataset(protocol, found), as_runs(files), options or Options())
    scored, metric = summarised(runs, protocol.seed), found.headline
    if (score := scored.metrics[metric.id]) is None:
        raise InputError(f"These outputs give no {metric.id}, which the board ranks by.")
    rows, own = [row for row in board["rows"] if row["rank"]], score_interval(scored, metric.id)
    sign = 1 if metric.better == "higher" else -1
    rank = 1 + sum(sign * (row["metrics"][metric.id] - score) > 1e-12 * abs(score) for row in rows)
    if not own or not all(row["interval"] for row in rows):
        return Preview(metric.id, score, (own.low, own.high) if own else None, rank, len(rows) + 1, None, [])
    others = [
        Interval(row["metrics"][metric.id], **row["interval"], replicates=replicates_of(row["id"])) for row in rows
    ]
    is_above = exceeds([*others[: rank - 1], own, *others[rank - 1 :]])
    beats = is_above if sign > 0 else is_above.T
    beaten_by, beaten = beats[:, rank - 1].tolist(), beats[rank - 1].tolist()
    del beaten_by[rank - 1], beaten[rank - 1]
    tied = [row["name"] for row, *verdicts in zip(rows, beaten_by, beaten, strict=True) if not any(verdicts)]
    rank_range = (1 + sum(beaten_by), len(rows) + 1 - sum(beaten))
    return Preview(metric.id, score, (own.low, own.high), rank, len(rows) + 1, rank_range, tied)


def _board(dataset: str, task: str, root: Folder, site: str | None) -> tuple[Json, Callable[[str], Any]]:
    """The board as the JSON API has it, and a function that gives the bootstrap replicates of a row."""
    if site:
        boards = _fetched(site, "index")["boards"]
        board = next((x for x in boards if dataset in (x["dataset"], x["protocol"]) and x["task"] == task), None)
        if not board:
            raise InputError(
                f"{site} has no board for the task {quoted(task)} of {quoted(dataset)}. See its catalogue."
            )
        key = f"{board['protocol']}/{task}"
        return _fetched(site, key), lambda row: _fetched(site, f"{key}/{row}")["receipt"]["findings"].get("replicates")

    from builder.ranking.standings import all_boards
    from builder.records.repository import read_repository, writable_root
    from builder.site.downloads import board_json
    from builder.verification.verifier import Verifier

    if not root and not surrounding_root():
        raise InputError("An installed Matboard has no records. Pass site=URL of the board's site, or root=a clone.")
    repository = read_repository(writable_root(Path(root) if root else None))
    protocol = repository.catalogue.find(dataset)
    (ranked,) = all_boards(Verifier(repository, fetch=False), [f"{protocol.version}/{protocol.task(task).id}"])
    replicates = {row.record.id: row.scored.replicates for row in ranked.ranked if row.scored}
    return board_json(ranked), replicates.get


def _fetched(site: str, name: str) -> Json:
    with tempfile.TemporaryDirectory() as scratch:
        download(url := f"{site.rstrip('/')}/api/{name}.json", path := Path(scratch, "answer.json"))
        with blaming_input(lambda _: f"{url} is not JSON. Give the address of a Matboard site's home page."):
            return json.loads(path.read_bytes())
