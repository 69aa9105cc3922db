"""Ranking the rows of one task."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from builder.ranking.intervals import score_interval
from builder.ranking.rows import Flag, Row
from builder.ranking.separation import exceeds
from builder.verification.findings import Overlap, Yardstick
from scoring.protocols.model import Protocol, Task

EQUAL_DIGITS = 12  # scores that differ by the order of a sum are equal


@dataclass(frozen=True)
class Board:
    protocol: Protocol
    task: Task
    ranked: list[Row]
    unranked: list[Row]
    best_possible: Yardstick | None = None
    baseline: Yardstick | None = None
    overlap: Overlap | None = None
    flags: tuple[Flag, ...] = ()

    @property
    def key(self) -> str:
        return f"{self.protocol.version}/{self.task.id}"

    @property
    def rows(self) -> list[Row]:
        return [*self.ranked, *self.unranked]

    @cached_property
    def leader(self) -> Row | None:
        """Only a held-out row: otherwise a method could lead by leaving the question open."""
        return next((row for row in self.ranked if row.test_in_training is False and not row.copy_of), None)

    @property
    def top(self) -> Row | None:
        """The row that the others are held against: the leader, or on a board without one the first."""
        return self.leader or next(iter(self.ranked), None)

    @cached_property
    def challengers(self) -> list[Row]:
        """The pending rows that claim a better score than the top row's, best first."""
        if self.top is None or (best := self.top.score) is None:
            return []
        pending = [row for row in self.unranked if row.state == "pending" and not row.holds]
        return [
            row for row in pending if row.score is not None and self.task.headline.is_clearly_better(row.score, best)
        ]

    def leads_or_ties(self, row: Row) -> bool:
        return (row is self.top or row.tied_with_leader) and not (row.test_in_training or row.copy_of)

    @cached_property
    def lead(self) -> str | None:
        """Whether the top row's lead is 'real', 'tied', 'unopposed' or 'unknown'."""
        if self.top is None:
            return None
        if any(row.tied_with_leader for row in self.ranked):
            return "tied"
        if self.top is self.ranked[-1]:
            return "unopposed"
        return "real" if self.top.rank_range else "unknown"


def rank(protocol: Protocol, task: Task, rows: Sequence[Row]) -> Board:
    sign = -1 if task.headline.better == "higher" else 1

    def loss(row: Row) -> float:
        return float("inf") if row.score is None else sign * float(f"{row.score:.{EQUAL_DIGITS}g}")

    rows = sorted(rows, key=lambda row: (loss(row), bool(row.copy_of), row.record.id))
    losses = [loss(row) for row in rows if not row.reasons]
    ranked = [
        replace(row, rank=bisect_left(losses, loss(row)) + 1, interval=score_interval(row.scored, task.headline.id))
        for row in rows
        if row.scored and not row.reasons
    ]
    board = Board(protocol, task, ranked, [row for row in rows if row.reasons])
    intervals = [row.interval for row in ranked if row.interval]
    if board.top is None or len(intervals) < len(ranked):
        return board
    is_above = exceeds(intervals)
    beats = (is_above if task.headline.better == "higher" else is_above.T) & np.less.outer(losses, losses)
    return replace(board, ranked=_with_ties(ranked, beats, board.top))


def _with_ties(ranked: Sequence[Row], beats: np.ndarray, top: Row) -> list[Row]:
    is_tied = ~(beats | beats.T | np.eye(len(ranked), dtype=bool))
    rows = []
    for index, row in enumerate(ranked):
        rank_range = (1 + int(beats[:, index].sum()), len(ranked) - int(beats[index].sum()))
        tied = tuple(ranked[other].record.id for other in np.flatnonzero(is_tied[index]).tolist())
        rows.append(replace(row, rank_range=rank_range, tied_with=tied, tied_with_leader=top.record.id in tied))
    return rows
