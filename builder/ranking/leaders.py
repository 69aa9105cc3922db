"""Ranks, ties and who leads: the one rule, which the site, `check` and the Python API all call."""

from bisect import bisect_left
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum

import numpy as np

from builder.ranking.differences import evidence
from builder.ranking.intervals import Interval
from builder.ranking.separation import told_apart
from scoring.protocols.model import Metric

EQUAL_DIGITS = 12  # scores that differ by the order of a sum are equal


class Training(StrEnum):
    """What is known of whether a method saw the test data."""

    HELD_OUT = "held out"
    NEVER_ASKED = "never asked"  # imported from a source that did not ask its authors
    UNDECLARED = "undeclared"  # submitted here, with the question left open
    SEEN = "seen"

    @classmethod
    def of(cls, saw_test_data: bool | None, *, is_imported: bool, has_test_split: bool) -> "Training":
        if saw_test_data is False or not has_test_split:
            return cls.HELD_OUT
        if saw_test_data:
            return cls.SEEN
        return cls.NEVER_ASKED if is_imported else cls.UNDECLARED


class Exclusion(StrEnum):
    """Why a row is no contender."""

    SAME_OUTPUTS = "same outputs"
    SAW_TEST_DATA = "test in training"
    UNDECLARED = "training undeclared"
    BELOW_BASELINE = "below baseline"
    CHOSEN = "chosen set"
    CHOICE_UNDECLARED = "choice undeclared"

    @classmethod
    def of_choice(cls, answers: Collection[object], *, is_imported: bool) -> "Exclusion | None":
        """From a record's answers to its task's questions on how the outputs were chosen."""
        if "yes" in answers:
            return cls.CHOSEN
        return cls.CHOICE_UNDECLARED if None in answers and not is_imported else None


class Lead(StrEnum):
    REAL = "real"  # there is a leader, and it is told apart from every other contender
    TIED = "tied"
    UNOPPOSED = "unopposed"
    UNKNOWN = "unknown"  # there is no leader, or a contender has no interval


@dataclass(frozen=True)
class Result:
    """All that ranking knows of a row."""

    id: str
    name: str
    score: float
    training: Training = Training.HELD_OUT
    interval: Interval | None = None
    fingerprints: frozenset[str] = frozenset()  # one for each run
    is_copy: bool = False  # another row had one of these runs first
    is_pending: bool = False  # the score is a claim, which is not yet recomputed
    is_below_baseline: bool = False  # on the whole test set, where `score` is that on a part
    choice: Exclusion | None = None


@dataclass(frozen=True)
class Place:
    result: Result
    rank: int
    rank_range: tuple[int, int] | None
    tied_with: tuple[str, ...]  # the ids of the rows that it cannot be told from
    exclusion: Exclusion | None

    @property
    def is_contender(self) -> bool:
        return self.exclusion is None


@dataclass(frozen=True)
class Ranking:
    headline: Metric
    places: Mapping[str, Place]  # by id, the best first
    claims: tuple[Result, ...]  # the pending rows that would be contenders, the best first
    lead: Lead | None  # None if no row is ranked
    leader: Result | None = None
    top: Result | None = None  # the leader, or on a board without one its best contender
    rivals: tuple[Result, ...] = ()  # the contenders that cannot be told from `top`

    def claims_better_than(self, score: float) -> list[Result]:
        return [claim for claim in self.claims if self.headline.is_clearly_better(claim.score, score)]

    @property
    def challengers(self) -> list[Result]:
        return self.claims_better_than(self.top.score) if self.top else []

    @property
    def is_provisional(self) -> bool:
        return bool(self.challengers)


def rank(results: Iterable[Result], headline: Metric, baseline: float | None = None) -> Ranking:
    """`baseline` is the score of the trivial method. The order of the results plays no part."""

    def loss(result: Result) -> float:
        rounded = float(f"{result.score:.{EQUAL_DIGITS}g}")
        return -rounded if headline.better == "higher" else rounded

    def order(result: Result) -> tuple:
        return (
            loss(result),
            result.is_copy,
            list(Training).index(result.training),
            sorted(result.fingerprints),
            result.id,
        )

    ordered = sorted(results, key=order)
    ranked = [result for result in ordered if not result.is_pending]
    losses = [loss(result) for result in ranked]
    exclusions = _exclusions(ranked, headline, baseline)
    beats = _told_apart(ranked, exclusions) & np.less.outer(losses, losses)
    places = {
        result.id: _place(row, ranked, bisect_left(losses, losses[row]) + 1, beats, exclusions[row])
        for row, result in enumerate(ranked)
    }

    claims = tuple(claim for claim in ordered if claim.is_pending and not _exclusion(claim, headline, baseline))
    contenders = [row for row in range(len(ranked)) if not exclusions[row]]
    if not contenders:
        return Ranking(headline, places, claims, Lead.UNKNOWN if ranked else None)
    best_held_out = next((row for row in contenders if ranked[row].training is Training.HELD_OUT), None)
    if best_held_out is None or beats[contenders, best_held_out].any():
        leader, top = None, ranked[contenders[0]]
    else:
        leader = top = ranked[best_held_out]

    others = [ranked[row] for row in contenders if ranked[row] is not top]
    rivals = tuple(result for result in others if result.id in places[top.id].tied_with)
    return Ranking(headline, places, claims, _lead(leader, others, rivals), leader, top, rivals)


def is_below_baseline(score: float, headline: Metric, baseline: float | None) -> bool:
    return baseline is not None and headline.is_clearly_better(baseline, score)


def for_parts(result: Result, headline: Metric, baseline: float | None) -> Result:
    """A row that is no contender on the whole test set is none on a part of it either."""
    return replace(result, is_below_baseline=is_below_baseline(result.score, headline, baseline))


def _lead(leader: Result | None, others: Sequence[Result], rivals: Sequence[Result]) -> Lead:
    if rivals:
        return Lead.TIED
    if leader is None:
        return Lead.UNKNOWN
    if not others:
        return Lead.UNOPPOSED
    return Lead.REAL if all(result.interval for result in (leader, *others)) else Lead.UNKNOWN


def _exclusion(result: Result, headline: Metric, baseline: float | None) -> Exclusion | None:
    if result.is_copy:
        return Exclusion.SAME_OUTPUTS
    if result.training is Training.SEEN:
        return Exclusion.SAW_TEST_DATA
    if result.training is Training.UNDECLARED:
        return Exclusion.UNDECLARED
    if result.is_below_baseline or is_below_baseline(result.score, headline, baseline):
        return Exclusion.BELOW_BASELINE
    return result.choice


def _exclusions(ranked: Sequence[Result], headline: Metric, baseline: float | None) -> list[Exclusion | None]:
    """Rows that came together with the same outputs are not copies of each other, and still count only once."""
    exclusions: list[Exclusion | None] = []
    counted: set[str] = set()
    for result in ranked:
        exclusion = _exclusion(result, headline, baseline)
        if not exclusion and counted & result.fingerprints:
            exclusion = Exclusion.SAME_OUTPUTS
        if not exclusion:
            counted |= result.fingerprints
        exclusions.append(exclusion)
    return exclusions


def _told_apart(ranked: Sequence[Result], exclusions: Sequence[Exclusion | None]) -> np.ndarray:
    """Contenders are tested among themselves, so that no other row can change a verdict on them."""
    stand_ins = _stand_ins(ranked, exclusions)
    intervals = {row: interval for row in sorted(set(stand_ins)) if (interval := ranked[row].interval)}
    is_apart = np.zeros((len(ranked), len(ranked)), bool)
    if not intervals:
        return is_apart
    levels = np.zeros(is_apart.shape)
    levels[_among(intervals)] = evidence(list(intervals.values()))
    contenders = {row: interval for row, interval in intervals.items() if not exclusions[row]}
    is_apart[_among(intervals)] = told_apart(list(intervals.values()), levels[_among(intervals)])
    if 1 < len(contenders) < len(intervals):
        is_apart[_among(contenders)] = told_apart(list(contenders.values()), levels[_among(contenders)])
    return is_apart[_among(stand_ins)]


def _stand_ins(ranked: Sequence[Result], exclusions: Sequence[Exclusion | None]) -> list[int]:
    """For each row, the one that is tested in its place. Rows with the very same runs get the same verdicts."""
    tested: dict[frozenset[str], int] = {}
    contenders_first = sorted(range(len(ranked)), key=lambda row: bool(exclusions[row]))
    for row in contenders_first:
        tested.setdefault(ranked[row].fingerprints, row)
    return [tested[result.fingerprints] if result.fingerprints else row for row, result in enumerate(ranked)]


def _among(rows: Collection[int]) -> tuple[np.ndarray, ...]:
    """The index of a matrix's entries that lie in these rows and the same columns."""
    return np.ix_(list(rows), list(rows))


def _place(row: int, ranked: Sequence[Result], rank: int, beats: np.ndarray, exclusion: Exclusion | None) -> Place:
    if not ranked[row].interval:
        return Place(ranked[row], rank, None, (), exclusion)
    beaten_by, beaten = beats[:, row], beats[row]
    rank_range = (1 + int(beaten_by.sum()), len(ranked) - int(beaten.sum()))
    undecided = np.flatnonzero(~beaten_by & ~beaten).tolist()
    tied_with = tuple(ranked[other].id for other in undecided if other != row and ranked[other].interval)
    return Place(ranked[row], rank, rank_range, tied_with, exclusion)
