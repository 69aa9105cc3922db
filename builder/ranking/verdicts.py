"""A ranking in words. Whatever states a verdict takes its sentences from here."""

from collections.abc import Sequence

from builder.ranking.leaders import Exclusion, Lead, Ranking, Result
from scoring.errors import listed
from scoring.protocols.model import Metric

BEATS_ALL = "It beats every other contender by more than chance."
EXCLUSIONS = {
    Exclusion.SAME_OUTPUTS: "another row has the same outputs",
    Exclusion.SAW_TEST_DATA: "it saw the test data in training",
    Exclusion.UNDECLARED: "its record does not say whether it saw the test data",
    Exclusion.BELOW_BASELINE: "it scores worse than the trivial baseline",
    Exclusion.CHOSEN: "a potential helped to choose its outputs",
    Exclusion.CHOICE_UNDECLARED: "its record does not say whether a potential chose its outputs",
}


def verdict(ranking: Ranking) -> str:
    """Who leads, and how sure that is, in sentences that can be quoted."""
    return " ".join(filter(None, [who_leads(ranking), how_sure(ranking), provisional(ranking)]))


def who_leads(ranking: Ranking) -> str:
    if ranking.leader:
        return f"{ranking.leader.name} leads."
    if ranking.top:
        return f"There is no leader. {ranking.top.name} has the best score, training unknown."
    if ranking.places:
        return "There is no leader, since no ranked row is a contender."
    return "No row is ranked."


def how_sure(ranking: Ranking) -> str:
    if ranking.lead is Lead.TIED:
        return cannot_be_told_from([rival.name for rival in ranking.rivals])
    if ranking.lead is Lead.UNOPPOSED:
        return "There is no other contender."
    if ranking.lead is Lead.REAL:
        return " ".join(filter(None, [BEATS_ALL, _single_runs(ranking)]))
    if ranking.leader:
        return "A contender's score has no interval, so the lead cannot be tested."
    return ""


def cannot_be_told_from(names: Sequence[str]) -> str:
    return f"It cannot be told from {listed(names, most=1)}."


def provisional(ranking: Ranking) -> str:
    return (
        f"This is provisional: {pending_claims(ranking.challengers, ranking.headline)}" if ranking.challengers else ""
    )


def pending_claims(claims: Sequence[Result], headline: Metric) -> str:
    if not claims:
        return ""
    first, *others = claims
    more = f" So {'does' if len(others) == 1 else 'do'} {len(others)} more." if others else ""
    return (
        f"{first.name} claims {headline.format(first.score)}, which would be better, and is not yet recomputed.{more}"
    )


def _single_runs(ranking: Ranking) -> str:
    contenders = [place.result for place in ranking.places.values() if place.is_contender]
    single = [result for result in contenders if result.interval and result.interval.runs == 1]
    if not single:
        return ""
    if len(single) == len(contenders):
        which = "each has"
    else:
        which = f"{listed((result.name for result in single), most=1)} {'has' if len(single) == 1 else 'have'}"
    return f"That is the luck of the test set: {which} one training run, so the luck of training is not measured."
