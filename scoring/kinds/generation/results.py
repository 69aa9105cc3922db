"""The counts, sentences and plots that follow from the judged crystals."""

import statistics
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from scoring import plots
from scoring.errors import listed
from scoring.kinds.base import Verdict
from scoring.kinds.generation.judging import Judged
from scoring.kinds.generation.settings import Settings
from scoring.readers.formulas import amounts_of
from scoring.uncertainty import Count

SHOWN_CRYSTALS, SHOWN_ELEMENTS = 20, 15
# Between the median largest force of raw samples, from 0.6 eV/Å up, and that of cells from DFT, about 0.2.
RELAXED_FORCE = 0.35
HULL_RANGE, HULL_BINS = (-0.3, 1.0), 26  # eV/atom


def best_of_families(judged: Sequence[Judged]) -> list[Judged]:
    """The crystal nearest to the hull of each new family that has a metastable one, the nearest first."""
    best: dict[str, Judged] = {}
    for each in sorted((x for x in judged if x.is_metastable and x.is_new_family), key=lambda x: x.above_hull or 0):
        best.setdefault(each.family, each)
    return list(best.values())


def counts(judged: Sequence[Judged], budget: int) -> dict[str, Count]:
    metastable = [each for each in judged if each.is_metastable]
    distances = [each.above_hull or 0 for each in best_of_families(judged)]
    successes = {
        "new_family_rate": len(distances),
        "new_formula_rate": len({each.composition for each in metastable if each.is_new_formula}),
        "msun_rate": sum(each.is_msun for each in judged),
        "metastable_rate": len(metastable),
        "valid_rate": sum(each.is_valid for each in judged),
        "new_family_rate_50": sum(distance <= 0.05 for distance in distances),
        "new_family_rate_0": sum(distance <= 0 for distance in distances),
    }
    return {name: Count(count, budget) for name, count in successes.items()}


def metrics(judged: Sequence[Judged], budget: int) -> dict[str, float | None]:
    rates = {name: count.successes / budget for name, count in counts(judged, budget).items()}
    medians = {
        "ehull_median": _median([each.above_hull for each in judged]),
        "force_median": _median([each.largest_force for each in judged]),
    }
    return {**rates, **medians, "n_delivered": len(judged)}


def _median(values: Sequence[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return statistics.median(known) if known else None


def looks_relaxed(judged: Sequence[Judged]) -> str | None:
    force = _median([each.largest_force for each in judged])
    if force is None or force >= RELAXED_FORCE:
        return None
    return (
        f"The crystals look relaxed: the median of their largest force is {force:.2f} eV/Å, where raw samples have "
        "0.6 or more. Relaxing adds many metastable crystals, so compare them with other relaxed sets."
    )


def invalid_warnings(judged: Sequence[Judged]) -> list[str]:
    invalid = [each for each in judged if not each.is_valid]
    if not invalid:
        return []
    return [f"{len(invalid):,} invalid: {listed((x.id for x in invalid), most=3)}. The first: {invalid[0].objection}."]


def table(judged: Sequence[Judged], settings: Settings) -> dict[str, list[Any]]:
    counted = {each.family: each.id for each in best_of_families(judged)}
    verdicts = [_verdict(each, counted, settings) for each in judged]
    return {
        "id": [each.id for each in judged],
        "formula": [each.cell.formula[:200] if each.cell else "" for each in judged],
        "verdict": [name for name, _ in verdicts],
        "reason": [reason for _, reason in verdicts],
        "valid": [each.is_valid for each in judged],
        "metastable": [each.is_metastable for each in judged],
        "above_hull": [each.above_hull for each in judged],
        "energy": [each.energy for each in judged],
        "largest_force": [each.largest_force for each in judged],
        "repeats": [each.repeats for each in judged],
        "matches": [each.matches for each in judged],
        "msun": [each.is_msun for each in judged],
        "new_formula": [each.is_new_formula for each in judged],
        "new_family": [each.is_new_family for each in judged],
        "family": [each.family for each in judged],
    }


def _verdict(each: Judged, counted: dict[str, str], settings: Settings) -> tuple[str, str]:
    """How far a crystal got, in a word and in a sentence."""
    if not each.is_valid:
        return "invalid", f"Invalid: {each.objection}."
    if each.above_hull is None:
        return "no energy", f"It has no energy: {each.failure}."
    if each.above_hull < settings.metastable[0]:
        return "artefact", f"It lies {-each.above_hull:.3f} eV/atom below the hull, which is an artefact."
    if not each.is_metastable:
        return "unstable", f"It lies {each.above_hull:.3f} eV/atom above the hull, beyond {settings.metastable[1]:g}."
    is_counted = counted.get(each.family) == each.id
    if each.matches:
        counts_anyway = " Its family counts, since the Materials Project lacks it." if is_counted else ""
        return "known", f"Metastable, and it matches {each.matches} of the reference.{counts_anyway}"
    if is_counted:
        return "new family", "Metastable, in a family that the Materials Project lacks."
    if not each.is_msun:
        return "repeat", f"Metastable, and it repeats {each.repeats}."
    if each.is_new_family:
        return "new formula", f"Metastable, with a new formula. Its family counts once, for {counted[each.family]}."
    if each.is_new_formula:
        return "new formula", f"Metastable, with a new formula in the family of {_written(each.known_relative)}."
    return "new structure", "Metastable, and not in the reference. The Materials Project has its formula."


def _written(key: str | None) -> str:
    return "".join(f"{symbol}{count if count > 1 else ''}" for symbol, count in amounts_of(key or "").items())


def best_crystals(judged: Sequence[Judged]) -> list[Verdict]:
    """Without their cells, which a site takes from the outputs."""
    reason = "Metastable, in a family that the Materials Project lacks."
    return [
        Verdict(
            each.id, _written(each.composition), True, reason, {"Above hull (eV/atom)": round(each.above_hull or 0, 4)}
        )
        for each in best_of_families(judged)[:SHOWN_CRYSTALS]
    ]


def figures(judged: Sequence[Judged], budget: int) -> list[plots.Plot]:
    found = {name: count.successes for name, count in counts(judged, budget).items()}
    funnel = {
        "Delivered": len(judged),
        "Valid": found["valid_rate"],
        "Metastable": found["metastable_rate"],
        "Unique and novel": found["msun_rate"],
        "New formulas": found["new_formula_rate"],
        "New families": found["new_family_rate"],
    }
    distances = [each.above_hull for each in judged if each.above_hull is not None]
    binned = np.histogram(distances, HULL_BINS, HULL_RANGE)[0].tolist()
    outside = len(distances) - sum(binned)
    elements = Counter(symbol for each in judged for symbol in amounts_of(each.composition))
    favoured = dict(sorted(elements.items(), key=lambda pair: (-pair[1], pair[0]))[:SHOWN_ELEMENTS])
    return [
        plots.funnel("From delivered to new families", "Crystals", funnel),
        plots.binned_histogram("How far from the hull?", "Above the hull (eV/atom)", HULL_RANGE, binned, outside),
        plots.funnel("Which elements does it favour?", "Valid crystals with the element", favoured),
    ]
