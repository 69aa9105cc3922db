"""95% intervals for a score and for the difference of two. docs/ranks.md explains the method."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from builder.verification.findings import Scored

Z = 1.959963984540054  # the normal distribution's 97.5% point


@dataclass(frozen=True)
class Interval:
    value: float
    low: float
    high: float
    run_margin: float = 0.0  # the half-width that the spread over training runs contributes
    replicates: Sequence[float] | None = None  # paired with those of the board's other rows


def score_interval(scored: Scored, headline: str) -> Interval | None:
    """The interval of a receipt's headline score, if its kind gave something to make one from."""
    value, runs = scored.metrics[headline], len(scored.runs)
    assert value is not None
    margin = float(stdtrit(runs - 1, 0.975)) * (scored.spread[headline] or 0.0) / math.sqrt(runs) if runs > 1 else 0.0
    if replicates := scored.replicates:
        low, high = np.quantile(replicates, [0.025, 0.975])
        below, above = math.hypot(max(value - low, 0), margin), math.hypot(max(high - value, 0), margin)
        return Interval(value, value - below, value + above, margin, replicates)
    if scored.standard_error is not None:
        margin = math.hypot(Z * scored.standard_error, margin)
        return Interval(value, value - margin, value + margin)
    if (count := scored.count) and count.trials:
        # The spread of counts over runs already holds their counting noise: take the wider, not the sum.
        low, high = (count.scale * end for end in wilson(count.successes, count.trials))
        return Interval(value, max(min(low, value - margin), 0.0), min(max(high, value + margin), count.scale))
    return Interval(value, value - margin, value + margin) if runs > 1 else None


def wilson(successes: int, trials: int) -> tuple[float, float]:
    centre = (successes + Z**2 / 2) / (trials + Z**2)
    half = Z / (trials + Z**2) * math.sqrt(successes * (trials - successes) / trials + Z**2 / 4)
    return centre - half, centre + half


def lower_differences(intervals: Sequence[Interval]) -> np.ndarray:
    """The lower end of the interval of score i minus score j. The upper end is minus the entry [j, i].

    site_src/assets/compare.js does the same for the pairs that a visitor picks.
    """
    value, low, high, run_margin = np.array([(x.value, x.low, x.high, x.run_margin) for x in intervals]).T
    if all(interval.replicates for interval in intervals):
        covariance = np.atleast_2d(np.cov(np.array([interval.replicates for interval in intervals])))
        variance = np.maximum(np.add.outer(covariance.diagonal(), covariance.diagonal()) - 2 * covariance, 0)
        squared_margin = Z**2 * variance + np.add.outer(run_margin**2, run_margin**2)
    else:
        squared_margin = np.add.outer((value - low) ** 2, (high - value) ** 2)  # Newcombe's, for independent scores
    return np.subtract.outer(value, value) - np.sqrt(squared_margin)
