"""What a comparison shows of one board: a line for each method, and a pair for each of yours with every other."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from builder.comparing.placing import OWN, Placing
from builder.ranking import verdicts
from builder.ranking.differences import detectable_gap, difference
from builder.ranking.intervals import Interval
from builder.ranking.leaders import Place, Result, Training
from builder.ranking.parts import SMALLEST_PART
from scoring.errors import listed


@dataclass(frozen=True)
class Line:
    """Without a place, its score is a bare number or a pending row's claim."""

    key: str  # a record's id, or OWN and the name
    name: str
    score: float
    place: Place | None = None
    rank: int | None = None
    rank_range: tuple[int, int] | None = None
    is_top: bool = False
    is_tied_with_top: bool = False

    @property
    def is_own(self) -> bool:
        return self.key.startswith(OWN)

    @property
    def id(self) -> str | None:
        return None if self.is_own else self.key

    @property
    def interval(self) -> Interval | None:
        return self.place.result.interval if self.place else None

    @property
    def saw_test_data(self) -> bool:
        return self.place is not None and self.place.result.training is Training.SEEN


@dataclass(frozen=True)
class Pair:
    a: Line
    b: Line
    low: float | None = None
    high: float | None = None
    p: float | None = None
    told_apart: bool = False
    needed_gap: float | None = None  # for a score without outputs: what a paired test would need


def lines(placing: Placing, against: Collection[str] | None) -> list[Line]:
    """The best first. `against` chooses which of the board's rows are shown, and changes no rank or verdict."""
    ranking, rivals = placing.ranking, {rival.id for rival in placing.ranking.rivals}

    def ranked(key: str, place: Place) -> Line:
        result = place.result
        if not placing.has_ranks:
            return Line(key, result.name, result.score, place)
        is_top = result is ranking.top
        return Line(key, result.name, result.score, place, place.rank, place.rank_range, is_top, key in rivals)

    found = [ranked(key, place) for key, place in ranking.places.items()]
    found = [line for line in found if line.is_own or against is None or line.key in against]
    found += [Line(OWN + name, name, number, rank=placing.rank_of(number)) for name, number in placing.numbers.items()]
    found += [Line(claim.id, claim.name, claim.score) for claim in ranking.claims if against and claim.id in against]
    return sorted(found, key=lambda line: -line.score if ranking.headline.better == "higher" else line.score)


def pairs(placing: Placing, shown: Sequence[Line]) -> Iterator[Pair]:
    for a in (line for line in shown if line.is_own):
        for b in (line for line in shown if line is not a):
            if not placing.has_ranks:
                yield Pair(a, b)
            elif a.place and a.interval and b.interval:
                gap = difference(a.interval, b.interval)
                yield Pair(a, b, gap.low, gap.high, gap.p, told_apart=b.key not in a.place.tied_with)
            else:
                tested = a.place or b.place
                yield Pair(a, b, needed_gap=needed_gap(placing, tested.result) if tested else None)


def needed_gap(placing: Placing, result: Result) -> float | None:
    places = placing.ranking.places.values()
    others = [x.result for x in places if x.is_contender and not x.result.fingerprints & result.fingerprints]
    intervals = [other.interval for other in others if other.interval and other is not result]
    return detectable_gap(result.interval, intervals) if result.interval else None


def remarks(placing: Placing) -> Iterator[str]:
    """The board's verdict, and what there is to say of each of yours."""
    ranking, headline = placing.ranking, placing.ranking.headline
    if placing.has_ranks:
        yield verdicts.verdict(ranking)
    else:
        yield f"It takes {SMALLEST_PART} items to rank the methods, so these scores have no ranks."
    for key, place in ranking.places.items():
        name = place.result.name
        if same := placing.identical.get(key):
            yield f"{name} has the same outputs as {listed(other.removeprefix(OWN) for other in same)}."
        elif key.startswith(OWN) and place.exclusion:
            yield f"{name} is no contender, since {verdicts.EXCLUSIONS[place.exclusion]}."
        claims = ranking.claims_better_than(place.result.score)
        if claims and key.startswith(OWN) and place.result is not ranking.top:
            yield f"Against {name}: {verdicts.pending_claims(claims, headline)}"
    for name, number in placing.numbers.items():
        yield _on_number(placing, name, number)
    yield from placing.warnings
    if placing.board.task.caveat:
        yield placing.board.task.caveat


def _on_number(placing: Placing, name: str, number: float) -> str:
    ranking, headline = placing.ranking, placing.ranking.headline
    sentences = [
        f"{name}: {headline.format(number)} would take rank {placing.rank_of(number)} of {len(ranking.places) + 1}.",
        "It is a bare number, so no test can be made.",
    ]
    if top := ranking.top:
        is_better = (number > top.score) == (headline.better == "higher")
        gap = headline.format(abs(number - top.score), top.score)
        sentences.append(f"It is {gap} {'better' if is_better else 'worse'} than {top.name}.")
        if needed := needed_gap(placing, top):
            sentences.append(f"A paired test would need a gap of about {headline.format(needed, top.score)}.")
    return " ".join(filter(None, [*sentences, verdicts.pending_claims(ranking.claims_better_than(number), headline)]))
