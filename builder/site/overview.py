"""Views across boards and rows. They count and arrange, and average nothing."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from builder.ranking.boards import Board
from builder.ranking.leaders import Lead
from builder.ranking.rows import Row
from builder.ranking.states import State
from scoring.protocols.model import Metric, Task

PROVISIONAL = "provisional"


@dataclass(frozen=True)
class Tally:
    published: Counter[str]  # the states of the rows whose source published a score
    numbers: int  # the published numbers of those that were reproduced
    leads: Counter[str | None]  # by `lead_status`
    flagged: int  # rows in which a check found something

    @property
    def recomputed(self) -> int:
        return self.published[State.VERIFIED] + self.published[State.MISMATCH]

    @property
    def contested(self) -> int:
        return self.leads[Lead.REAL] + self.leads[Lead.TIED] + self.leads[PROVISIONAL]


def lead_status(board: Board) -> str | None:
    """Its `lead`, but that a real one is not counted as such while a pending row claims better."""
    return PROVISIONAL if board.lead is Lead.REAL and board.ranking.is_provisional else board.lead


def tally(boards: Sequence[Board]) -> Tally:
    rows = [row for board in boards for row in board.rows]
    published = [row for row in rows if row.record.source and row.claimed]
    return Tally(
        published=Counter(row.state for row in published),
        numbers=sum(len(row.claimed) for row in published if row.state is State.VERIFIED),
        leads=Counter(map(lead_status, boards)),
        flagged=sum(bool(row.flags) for row in rows),
    )


def findings(boards: Sequence[Board]) -> dict[str, list[tuple[Board, Row, str]]]:
    """What was found about single rows, by the name of its mark."""
    found = defaultdict(list)
    for board in boards:
        for row in board.rows:
            for flag in row.flags:
                found[flag.name].append((board, row, flag.text))
            if row.state is State.MISMATCH:
                found["mismatch"].append((board, row, " ".join(row.reasons)))
            if facts := row.record.seen_in_training.get(board.task.id):
                found["test data found in training"].append((board, row, facts))
    return dict(sorted(found.items()))


@dataclass(frozen=True)
class Standing:
    """One method's best row on each board that it is on."""

    rows: dict[str, Row]  # by the board's key
    leads: int  # the boards on which it leads, or ties with the leader

    @property
    def first(self) -> Row:
        return next(iter(self.rows.values()))

    @property
    def ranked(self) -> int:
        return sum(row.rank is not None for row in self.rows.values())


def matrix(boards: Sequence[Board]) -> list[Standing]:
    """Those that lead most come first."""
    rows: dict[str, dict[str, Row]] = defaultdict(dict)
    leads = defaultdict(set)
    for board in boards:
        for row in board.rows:
            rows[row.record.method.id].setdefault(board.key, row)
            if board.leads_or_ties(row):
                leads[row.record.method.id].add(board.key)
    standings = [Standing(own, len(leads[method])) for method, own in rows.items()]
    return sorted(standings, key=lambda x: (-x.leads, -x.ranked, x.first.record.method.name.casefold()))


@dataclass(frozen=True)
class Breakdown:
    """One metric of several rows, by fold, element or any other group."""

    title: str
    metric: Metric
    lines: list[tuple[Row, dict[str, float]]]

    @cached_property
    def best(self) -> dict[str, float | None]:
        """For each part."""
        parts = defaultdict(list)
        for _, values in self.lines:
            for part, value in values.items():
                parts[part].append(value)
        pick = {"higher": max, "lower": min}.get(self.metric.better)
        return {part: pick(values) if pick else None for part, values in parts.items()}


def breakdowns(task: Task, rows: Sequence[Row]) -> Iterator[Breakdown]:
    """Each of the headline, or else of the first metric that it has."""
    for title in dict.fromkeys(title for row in rows if row.scored for title in row.scored.breakdowns):
        for metric in (task.headline, *task.metrics.values()):
            if any(lines := [_by_part(row, title, metric) for row in rows]):
                yield Breakdown(task.group_names.get(title, title), metric, list(zip(rows, lines, strict=True)))
                break


def _by_part(row: Row, title: str, metric: Metric) -> dict[str, float]:
    parts = row.scored.breakdowns.get(title, {}) if row.scored else {}
    return {part: value for part, values in parts.items() if (value := values.get(metric.id)) is not None}
