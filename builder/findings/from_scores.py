"""Findings that need only what the rows' own receipts hold."""

from collections.abc import Iterator
from itertools import groupby
from typing import Any

from builder.ranking.boards import Board, Finding
from builder.ranking.differences import NEIGHBOURS, detectable_gap, difference
from builder.ranking.intervals import Interval
from builder.ranking.rows import Row

SIGNIFICANT = 0.05


def detectable_gain(board: Board) -> Finding | None:
    intervals = [interval for _, interval in _resampled(board)]
    if len(intervals) < 2 or not (gain := detectable_gap(intervals[0], intervals[1 : NEIGHBOURS + 1])):
        return None
    headline, best = board.task.headline, intervals[0].value
    share = headline.share_of_loss(gain, best)
    size = f"{headline.format(gain)} {headline.unit}".strip()
    size += f", or {percent(share)} of the best row's error," if share else ""
    sentence = f"A gain of less than {size} cannot be told from chance on this test set."
    return Finding("Smallest detectable gain", sentence, gain, {"share": share})


def records(board: Board) -> Finding | None:
    if not (steps := list(_steps(board))):
        return None
    real = sum(step["real"] for step in steps)
    if len(steps) == 1:
        sentence = f"Its record was broken once, by {'more than' if real else 'no more than'} chance."
    else:
        sentence = f"Its record was broken {len(steps)} times, {real or 'none'} of them by more than chance."
    return Finding("Past records", sentence, real, {"steps": steps})


def percent(share: float) -> str:
    return f"{share:.1%}" if abs(share) < 0.0995 else f"{share:.0%}"


def _resampled(board: Board) -> list[tuple[Row, Interval]]:
    return [(row, row.interval) for row in board.models if row.interval and row.interval.replicates]


def _steps(board: Board) -> Iterator[dict[str, Any]]:
    """Each day's best row that beats all earlier ones, against the record before it, tested as one pair."""
    headline, record = board.task.headline, None
    dated = sorted((pair for pair in _resampled(board) if pair[0].record.date), key=lambda pair: pair[0].record.date)
    claimed_on = {row.record.id: row.record.date for row in board.unranked}
    for day, entries in groupby(dated, key=lambda pair: pair[0].record.date):
        new, interval = next(entries)  # the sort is stable, so each day's best comes first
        if record and (new.rank or 0) < (record[0].rank or 0):
            old, before = record
            # A pending row of that day or before would have been the record, or the one that broke it.
            if not any("" < claimed_on[claim.id] <= day for claim in board.ranking.claims_better_than(before.value)):
                gap = difference(interval, before)
                gain = {"gain": abs(gap.value), "share": headline.share_of_loss(gap.value, before.value), "p": gap.p}
                yield {"date": day, "new": new.record.id, "old": old.record.id, **gain, "real": gap.p < SIGNIFICANT}
        if not record or (new.rank or 0) < (record[0].rank or 0):
            record = new, interval
