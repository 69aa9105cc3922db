"""The findings of many boards, summed up for the page of findings."""

import math
import statistics
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from builder.ranking.boards import Board

SMALL_GAIN = 0.05
TICKS = (0.001, 0.01, 0.1, 1.0)


@dataclass(frozen=True)
class Dot:
    """A board, or one record on it, with a share of the best error."""

    board: Board
    share: float
    text: str
    facts: Mapping[str, Any]


def of_boards(boards: Sequence[Board], name: str, key: str = "share") -> list[Dot]:
    """The smallest share first."""
    found = [(board, board.findings[name]) for board in boards if name in board.findings]
    dots = [Dot(board, x.facts[key], x.sentence, x.facts) for board, x in found if x.facts.get(key) is not None]
    return sorted(dots, key=lambda dot: dot.share)


def of_records(boards: Sequence[Board]) -> list[Dot]:
    dots = []
    for board in (board for board in boards if "records" in board.findings):
        names = {row.record.id: row.record.method.name for row in board.ranked}
        for step in board.findings["records"].facts["steps"]:
            if step["share"] is not None:
                text = f"{names[step['new']]} beat {names[step['old']]} on {step['date']}."
                dots.append(Dot(board, step["share"], text, step))
    return sorted(dots, key=lambda dot: dot.share)


def median(dots: Iterable[Dot]) -> float:
    return statistics.median(dot.share for dot in dots)


def position(share: float) -> float:
    """Along the logarithmic axis of TICKS, in percent. What lies beyond it stands at its end."""
    span = math.log(TICKS[-1] / TICKS[0])
    return round(100 * math.log(min(max(share, TICKS[0]), TICKS[-1]) / TICKS[0]) / span, 1)
