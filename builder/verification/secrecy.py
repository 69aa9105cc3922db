"""What may be published of a score on secret labels. docs/own-board.md gives the reasons."""

import statistics
from collections.abc import Mapping

from builder.verification.findings import Scored
from scoring.digits import SECRET_DIGITS
from scoring.protocols.model import Task

SMALLEST_GROUP = 30
COUNT = "n_evaluated"


def coarse(value: float | None, digits: int = SECRET_DIGITS) -> float | None:
    """Rounded in two steps, so that a processor's noise cannot tip a score that ends in an exact 5."""
    return None if value is None else float(f"{float(f'{value:.11g}'):.{digits}g}")


def publishable(scored: Scored, task: Task) -> Scored:
    """Built from nothing, so that a new field of `Scored` stays secret until it is listed here."""
    error = statistics.stdev(scored.replicates) if scored.replicates else None
    return Scored(
        metrics={name: value if name == COUNT else coarse(value) for name, value in scored.metrics.items()},
        spread={name: coarse(value, 2) for name, value in scored.spread.items()},
        runs={name: {} for name in scored.runs},
        breakdowns={title: kept for title, parts in scored.breakdowns.items() if (kept := _large_parts(parts, task))},
        fingerprints=scored.fingerprints,
        standard_error=coarse(error, 2),
        degrees_of_freedom=scored.degrees_of_freedom,
    )


def _large_parts(parts: Mapping[str, Mapping[str, float | None]], task: Task) -> dict[str, dict[str, float | None]]:
    """All or none, since the whole less the large parts would give a small one away."""
    if any((values.get(COUNT) or 0) < SMALLEST_GROUP for values in parts.values()):
        return {}
    return {part: {task.headline.id: coarse(values.get(task.headline.id))} for part, values in parts.items()}
