"""Ranking the rows of each task."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from builder.ranking.checks import flagged
from builder.ranking.intervals import lower_differences, score_interval
from builder.ranking.rows import Row, record_rows
from builder.verification.findings import Overlap, Yardstick
from builder.verification.receipts import Receipt
from builder.verification.subjects import Subject
from builder.verification.verifier import Verifier
from scoring.protocols.model import Protocol, Task

Shape = TypeVar("Shape")
EQUAL_DIGITS = 12  # scores that differ by the order of a sum are equal


@dataclass(frozen=True)
class Board:
    protocol: Protocol
    task: Task
    ranked: list[Row]
    unranked: list[Row]
    best_possible: Yardstick | None = None
    overlap: Overlap | None = None

    @property
    def key(self) -> str:
        return f"{self.protocol.version}/{self.task.id}"

    @property
    def rows(self) -> list[Row]:
        return [*self.ranked, *self.unranked]

    @property
    def leader(self) -> Row | None:
        return next(filter(_is_held_out, self.ranked), None)


def _is_held_out(row: Row) -> bool:
    """Only a declaration counts: otherwise a method could lead by leaving the question open."""
    return row.record.method.test_in_training is False


def rank(protocol: Protocol, task: Task, rows: Sequence[Row]) -> Board:
    sign = -1 if task.headline.better == "higher" else 1

    def loss(row: Row) -> float:
        return float("inf") if row.score is None else sign * float(f"{row.score:.{EQUAL_DIGITS}g}")

    rows = sorted(rows, key=lambda row: (loss(row), row.record.id))
    losses = [loss(row) for row in rows if not row.reasons]
    ranked = [
        replace(row, rank=bisect_left(losses, loss(row)) + 1, interval=score_interval(row.scored, task.headline.id))
        for row in rows
        if row.scored and not row.reasons
    ]
    intervals = [row.interval for row in ranked if row.interval]
    if ranked and len(intervals) == len(ranked):
        exceeds = lower_differences(intervals) > 0
        beats = exceeds if task.headline.better == "higher" else exceeds.T
        beats &= [[first < second for second in losses] for first in losses]
        leader = next((index for index, row in enumerate(ranked) if _is_held_out(row)), None)
        for index, row in enumerate(ranked):
            rank_range = (1 + int(beats[:, index].sum()), len(ranked) - int(beats[index].sum()))
            is_tied = leader is not None and leader != index and not (beats[leader, index] or beats[index, leader])
            ranked[index] = replace(row, rank_range=rank_range, tied_with_leader=is_tied)
    return Board(protocol, task, ranked, [row for row in rows if row.reasons])


def all_boards(verifier: Verifier) -> list[Board]:
    """A board for each task of each version: datasets in the order of their files, the default version first."""
    rows = defaultdict(list)
    for record in verifier.repository.records:
        for row in record_rows(record, verifier):
            rows[row.entry.protocol.version, row.entry.task.id].append(row)
    catalogue = verifier.repository.catalogue
    boards = []
    for protocol in (version for dataset in catalogue.cards for version in catalogue.versions(dataset)):
        for task in protocol.tasks.values():
            board = rank(protocol, task, flagged(rows[protocol.version, task.id]))
            best = _findings(verifier, verifier.best_possible(protocol, task), Yardstick)
            overlap = _findings(verifier, verifier.overlap(protocol, task), Overlap)
            boards.append(replace(board, best_possible=best, overlap=overlap))
    return boards


def _findings(verifier: Verifier, subject: Subject | None, shape: type[Shape]) -> Shape | None:
    outcome = subject and verifier.best_known(subject)
    return outcome.findings if isinstance(outcome, Receipt) and isinstance(outcome.findings, shape) else None
