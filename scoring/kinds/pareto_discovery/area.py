"""The area under a Pareto staircase, and the rule that ends a run. Scoring and the runners share this code."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import moocore
import numpy as np

Point = tuple[float, float]
NO_GAIN = 1e-12


def scaled(values: Mapping[str, float], axes: Sequence[Mapping[str, Any]]) -> Point:
    """Each property relative to its anchor, turned so that higher is better."""
    x, y = ((values[a["property"]] / a["anchor"]) ** (1 if a["better"] == "higher" else -1) for a in axes)
    return x, y


def unphysical(values: Mapping[str, float], axes: Sequence[Mapping[str, Any]]) -> str | None:
    for axis in axes:
        low, high = axis["physical"]
        if axis["property"] in values and not low <= (value := values[axis["property"]]) <= high:
            return f"its {axis['property']} of {value:.3g} is outside the physical range, {low:g} to {high:g}"
    return None


def hypervolume(points: Sequence[Point]) -> float:
    """From the origin, with no cap."""
    return float(moocore.hypervolume(np.array(points), ref=[0, 0], maximise=True)) if points else 0.0


def front(points: Sequence[Point]) -> list[Point]:
    """The points that no other dominates, from left to right."""
    kept = moocore.is_nondominated(np.array(points), maximise=True) if points else []
    return sorted(point for point, is_kept in zip(points, kept, strict=True) if is_kept)


@dataclass
class Progress:
    """A run so far. It ends by 'stagnation', 'tokens' or 'time', and then takes no more submissions."""

    patience: int
    token_budget: int
    points: list[Point] = field(default_factory=list)
    areas: list[float] = field(default_factory=list)  # after each submission
    ending: str | None = None
    _idle: int = 0

    def admits(self, tokens: float | None = None) -> bool:
        """Whether a submission made at this cumulative number of tokens is still part of the run."""
        if not self.ending and tokens is not None and tokens > self.token_budget:
            self.ending = "tokens"
        return not self.ending

    def submit(self, point: Point | None, tokens: float | None = None) -> bool:
        """Add a submission, with None for one that was rejected. Returns whether it added area."""
        before = self.areas[-1] if self.areas else 0.0
        self.points += [point] if point else []
        self.areas.append(hypervolume(self.points))
        has_gained = self.areas[-1] > before + NO_GAIN
        self._idle = 0 if has_gained else self._idle + 1
        if self._idle >= self.patience:
            self.ending = "stagnation"
        elif tokens == self.token_budget:
            self.ending = "tokens"
        return has_gained
