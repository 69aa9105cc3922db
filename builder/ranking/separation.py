"""Which rows of a board can be told apart, allowing for how many there are. docs/ranks.md explains the method."""

from collections.abc import Sequence

import numpy as np
from scipy.special import ndtri

from builder.ranking.intervals import Interval, Z, lower_differences
from scoring.uncertainty import REPLICATES

ERROR_RATE = 0.05
MOST_RESAMPLED_ROWS = 100  # beyond it, resampling every pair takes seconds, and Holm's thresholds are used alone


def exceeds(intervals: Sequence[Interval]) -> np.ndarray:
    """Whether the score of row i is surely above that of row j.

    Each row is tested against all the others at once, so that its rank range is a marginal confidence set. A pair is
    told apart only if both of its rows' tests say so, which makes the ranges, the marks and Compare agree.
    """
    values = np.array([interval.value for interval in intervals])
    gaps = np.subtract.outer(values, values)
    with np.errstate(divide="ignore", invalid="ignore"):
        above = np.where(gaps > 0, Z * gaps / (gaps - lower_differences(intervals)), 0)  # in standard errors
    evidence = above + above.T
    noise = _noise(intervals) if len(intervals) <= MOST_RESAMPLED_ROWS else None
    is_apart = np.array([_step_down(row, evidence[row], noise) for row in range(len(intervals))])
    return is_apart & is_apart.T & (gaps > 0)


def _step_down(row: int, evidence: np.ndarray, noise: np.ndarray | None) -> np.ndarray:
    """The rows that differ from `row`. The clearest has to beat the largest chance difference among all of them, the
    next that among the rest, and so on until one fails.
    """
    others = np.array([other for other in np.argsort(evidence, kind="stable") if other != row], int)
    thresholds = ndtri(1 - ERROR_RATE / 2 / np.arange(1, len(others) + 1))  # Holm's, which ignore what rows share
    if noise is not None and ((evidence[others] > Z) & (evidence[others] <= thresholds)).any():
        differences = noise[others] - noise[row]
        sizes = np.abs(differences) / np.maximum(differences.std(axis=1, keepdims=True), np.finfo(float).tiny)
        thresholds = np.quantile(np.maximum.accumulate(sizes), 1 - ERROR_RATE, axis=1).clip(Z, thresholds)
    failed = np.flatnonzero(evidence[others] <= thresholds)
    is_apart = np.zeros(len(evidence), bool)
    is_apart[others[failed[-1] + 1 if failed.size else 0 :]] = True
    return is_apart


def _noise(intervals: Sequence[Interval]) -> np.ndarray:
    """How each row's score could move by chance. RandomState's stream is frozen, so every build draws the same."""
    normal = np.random.RandomState(0).normal(size=(len(intervals), REPLICATES))
    if not all(interval.replicates for interval in intervals):
        return normal * np.array([[(x.high - x.low) / 2 / Z] for x in intervals])
    replicates = np.array([interval.replicates for interval in intervals])
    return (
        replicates - replicates.mean(axis=1, keepdims=True) + normal * np.array([[x.run_margin / Z] for x in intervals])
    )
