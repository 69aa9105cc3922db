"""What a headline score's interval is made from: bootstrap replicates, or a count."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import accumulate, chain, pairwise

import numpy as np

from scoring.files import digest
from scoring.metrics.regression import mean

REPLICATES = 1_000
WEIGHTS_AT_ONCE = 2**19  # entries in one call of a statistic, which then fit the processor's cache
KEPT_ITEMS = 30_000  # up to this size resamples are kept, since all rows of a board share them
KEPT_SAMPLES = 10  # a fold counts as one

Statistic = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Count:
    """A score of `scale` times the share of trials that succeeded."""

    successes: int
    trials: int
    scale: float = 1.0


@dataclass(frozen=True)
class Sample:
    """A score as a function of its test items.

    `statistic` takes a matrix with a row for each resample and a column for each of `ids`, holding how often the item
    was drawn, and returns the score of each resample.
    """

    ids: Sequence[str]
    statistic: Statistic

    @classmethod
    def mean(cls, ids: Sequence[str], values: np.ndarray) -> "Sample":
        """The mean of one value for each item."""
        return cls(ids, partial(mean, values))

    @property
    def degrees_of_freedom(self) -> int:
        return len(self.ids) - 1

    def value(self) -> float:
        """The score on the items as they are. It is NaN if they leave it undefined."""
        with np.errstate(divide="ignore", invalid="ignore"):
            return float(self._scored(np.ones((1, len(self.ids))))[0])

    def replicates(self, seed: int) -> np.ndarray:
        """The score on each resample. Where one leaves it undefined, the score on the whole sample stands in."""
        size = len(self.ids)
        key, columns = _key_and_columns(seed, tuple(self.ids))
        with np.errstate(divide="ignore", invalid="ignore"):
            chunks = _resamples(key, size)
            scores = np.concatenate([self._scored(counts[:, columns].astype(float)) for counts in chunks])
            return np.where(np.isfinite(scores), scores, self.value())

    def _scored(self, weights: np.ndarray) -> np.ndarray:
        contract = (
            "Sample.statistic is given a matrix of how often each item was drawn, with a row for each resample and a "
            "column for each id, and must return one score for each row"
        )
        try:
            scores = np.asarray(self.statistic(weights), float)
        except (TypeError, ValueError, LookupError) as error:
            raise TypeError(f"{contract}. It raised {error!r}") from error
        if scores.shape != weights.shape[:1]:
            raise TypeError(f"{contract}. For {len(weights)} rows it returned the shape {scores.shape}")
        return scores


@dataclass(frozen=True)
class FoldedSample(Sample):
    """The unweighted mean of several folds' scores. Each fold is resampled on its own."""

    folds: Sequence[Sample]

    @classmethod
    def of(cls, folds: Sequence[Sample]) -> "FoldedSample":
        edges = list(pairwise(accumulate((len(fold.ids) for fold in folds), initial=0)))

        def statistic(weights: np.ndarray) -> np.ndarray:
            scores = [fold.statistic(weights[..., start:end]) for fold, (start, end) in zip(folds, edges, strict=True)]
            return np.mean(scores, axis=0)

        return cls(list(chain.from_iterable(fold.ids for fold in folds)), statistic, folds)

    @property
    def degrees_of_freedom(self) -> int:
        return sum(fold.degrees_of_freedom for fold in self.folds)

    def replicates(self, seed: int) -> np.ndarray:
        return np.mean([fold.replicates(seed) for fold in self.folds], axis=0)


@lru_cache(maxsize=KEPT_SAMPLES)
def _key_and_columns(seed: int, ids: tuple[str, ...]) -> tuple[str, slice | np.ndarray]:
    """Resamples are drawn for the sorted ids, so that their order plays no part. `columns` undoes that sorting."""
    ordered = sorted(ids)
    columns = slice(None) if tuple(ordered) == ids else np.argsort(sorted(range(len(ids)), key=ids.__getitem__))
    return digest([seed, ordered]), columns


def draw_counts(key: str, replicate: int, size: int) -> np.ndarray:
    """How often each of `size` items is drawn. SHAKE-128 supplies the draws, so no library version can change them."""
    words = np.frombuffer(hashlib.shake_128(f"{key}:{replicate}".encode()).digest(4 * size), "<u4")
    return np.bincount(np.multiply(words, size, dtype=np.int64) >> 32, minlength=size)


def _resamples(key: str, size: int) -> Iterator[np.ndarray]:
    step = max(WEIGHTS_AT_ONCE // max(size, 1), 2)
    for start in range(0, REPLICATES, step):
        replicates = range(start, min(start + step, REPLICATES))
        yield _kept(key, size)[start : start + step] if size <= KEPT_ITEMS else _drawn(key, replicates, size)


def _drawn(key: str, replicates: range, size: int) -> np.ndarray:
    """A byte is enough: the chance that an item is drawn 256 times is under 1e-500."""
    return np.array([draw_counts(key, replicate, size).astype(np.uint8) for replicate in replicates])


@lru_cache(maxsize=KEPT_SAMPLES)
def _kept(key: str, size: int) -> np.ndarray:
    return _drawn(key, range(REPLICATES), size)
