"""A board as it stands, in a clone or on its site, and the rank that a result would take on it."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from matboard._outputs import as_files
from matboard._tasks import Folder
from scoring.data.dataset import Dataset
from scoring.errors import InputError, listed
from scoring.kinds.base import Options
from scoring.score import score_runs

if TYPE_CHECKING:
    from pandas import DataFrame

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
    identical_to: list[str] = field(default_factory=list)  # the names of the rows with the same outputs
    pending: dict[str, float] = field(default_factory=dict)  # by name, the better claims that are not yet recomputed
    leads: bool = False
    verdict: str = ""  # the board's, with these outputs on it

    def __repr__(self) -> str:
        interval = " (95% interval {:.4g} to {:.4g})".format(*self.interval) if self.interval else ""
        spread = ", with a range of {} to {}".format(*self.rank_range) if self.rank_range else ""
        ties = f"\nIt cannot be told from: {', '.join(self.tied_with)}." if self.tied_with else ""
        lines = [
            f"{self.metric} {self.score:.4g}{interval} would take rank {self.rank} of {self.out_of}{spread}.{ties}",
            f"It is identical to {listed(self.identical_to)}, and so no contender." if self.identical_to else "",
            *(f"Pending {name} claims {score:.4g}, which would be better." for name, score in self.pending.items()),
            f"The board's verdict would be: {self.verdict}" if self.verdict else "",
        ]
        return "\n".join(filter(None, lines))


def leaderboard(dataset: str, task: str, *, root: Folder = None, site: str | None = None) -> "DataFrame":
    """Every row of a board, best first. The numbers of a row that is not `verified` or `mismatch` are claims."""
    import pandas as pd

    from builder.comparing.published import published_boards

    board = published_boards(dataset, [task], Path(root) if root else None, site)[0].document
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
    """The rank that outputs would take if they were submitted as held out. Nothing is written."""
    from builder.comparing.published import published_boards
    from builder.ranking import verdicts
    from builder.ranking.intervals import score_interval
    from builder.ranking.leaders import Result, rank
    from builder.submitting.recording import as_runs
    from builder.verification.subjects import as_published

    (board,) = published_boards(dataset, [task], Path(root) if root else None, site)
    protocol, found, metric = board.protocol, board.task, board.task.headline
    with as_files(protocol, found, outputs) as files:
        runs = score_runs(found, Dataset(protocol, found), as_runs(files), options or Options())
    scored = as_published(runs, found, protocol.seed)
    if (score := scored.metrics[metric.id]) is None:
        raise InputError(f"These outputs give no {metric.id}, which the board ranks by.")
    names, own = {row["id"]: row["name"] for row in board.document["rows"]}, frozenset(scored.fingerprints.values())
    identical = [names[key] for key, theirs in board.fingerprints().items() if own & theirs]
    interval = score_interval(scored, metric.id)
    result = Result("", "Yours", score, interval=interval, fingerprints=own, is_copy=bool(identical))
    ranking = rank([*board.results(), result], metric, board.baseline)
    place = ranking.places[result.id]
    return Preview(
        metric.id,
        score,
        (interval.low, interval.high) if interval else None,
        place.rank,
        len(ranking.places),
        place.rank_range,
        [names[key] for key in place.tied_with],
        identical,
        {claim.name: claim.score for claim in ranking.claims_better_than(score)},
        ranking.leader is result,
        verdicts.verdict(ranking),
    )
