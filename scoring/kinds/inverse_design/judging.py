"""What became of each candidate, and the metrics and reports that follow from that."""

import re
import statistics
import warnings
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from pymatgen.io.cif import CifWriter

from scoring.kinds.base import Verdict
from scoring.kinds.inverse_design.candidates import Candidate
from scoring.kinds.inverse_design.known import KnownMaterials
from scoring.kinds.inverse_design.settings import RELAXED, STABILITY, Prepared
from scoring.kinds.inverse_design.stability import Stability
from scoring.readers.cells import Cell, drawable
from scoring.readers.formulas import formula_key
from scoring.readers.tables import format_table
from scoring.uncertainty import Count


@dataclass(frozen=True)
class Judged:
    """An invalid candidate uses its place in the budget, and is not stable, unique or novel."""

    candidate: Candidate
    reason: str
    stability: Stability = field(default_factory=Stability)
    is_unique: bool = False
    is_novel: bool = False
    is_sun: bool = False
    hits_target: bool | None = None  # None where the dataset does not know the material


def judge(
    candidates: Sequence[Candidate],
    energies: Mapping[str, Stability],
    known: KnownMaterials,
    settings: Prepared,
) -> list[Judged]:
    judged, seen = [], set()
    counted: dict[str, str] = {}
    for candidate in candidates:
        if candidate.sites is None:
            judged.append(Judged(candidate, f"Invalid: {candidate.objection}."))
            continue
        key, stability = formula_key(candidate.formula), energies[candidate.id]
        is_novel = known.is_novel(candidate.sites)
        # A formula counts at its first row that qualifies, so the order of the rows cannot change the total.
        is_sun = stability.is_stable and is_novel and counted.setdefault(key, candidate.id) == candidate.id
        if not stability.is_stable:
            reason = f"Not stable: {stability.failure or _excess(stability, settings.stability_threshold)}."
        elif not is_novel:
            reason = "Not novel: the dataset has this composition."
        else:
            reason = "Stable, unique and novel." if is_sun else f"Not unique: already counted as {counted[key]}."
        target = settings.targets[candidate.target - 1][settings.gap_property]
        misses = [abs(value - target) for value in known.values(candidate.sites, settings.gap_property)]
        hits = min(misses) <= settings.gap_tolerance if misses else None
        judged.append(Judged(candidate, reason, stability, key not in seen, is_novel, is_sun, hits))
        seen.add(key)
    return judged


def _excess(stability: Stability, threshold: float) -> str:
    name, energy = "formation energy", stability.formation_energy
    if stability.above_hull is not None:
        name, energy = "energy above the hull", stability.above_hull
    return f"its {name} is {energy:.3f} eV/atom, and the threshold is {threshold:g}"


def counts(judged: Sequence[Judged], budget: int) -> dict[str, Count]:
    """The metrics that are counts or shares of something."""
    hits = [each.hits_target for each in judged if each.hits_target is not None]
    sun = sum(each.is_sun for each in judged)
    return {
        "sun_rate": Count(sun, budget),
        "valid_rate": Count(sum(each.candidate.sites is not None for each in judged), budget),
        "stable_rate": Count(sum(each.stability.is_stable for each in judged), len(judged)),
        "unique_rate": Count(sum(each.is_unique for each in judged), len(judged)),
        "novel_rate": Count(sum(each.is_novel for each in judged), len(judged)),
        "dft_hit_rate": Count(sum(hits), len(hits)),
        "dft_known": Count(len(hits), budget, budget),
        "n_delivered": Count(len(judged), budget, budget),
        "n_sun": Count(sun, budget, budget),
    }


def medians(judged: Sequence[Judged]) -> dict[str, float]:
    believed = [each.stability for each in judged if not each.stability.failure]
    energies = {
        "dhf_median": [item.formation_energy for item in believed if item.formation_energy is not None],
        "ehull_median": [item.above_hull for item in believed if item.above_hull is not None],
    }
    return {name: statistics.median(values) for name, values in energies.items() if values}


def metrics(judged: Sequence[Judged], budget: int) -> dict[str, float]:
    shares = {name: c.successes * c.scale / c.trials for name, c in counts(judged, budget).items() if c.trials}
    return shares | medians(judged) | {"n_budget": budget}


def by_variant(judged: Sequence[Judged], settings: Prepared, wanted: Collection[str]) -> dict[str, dict[str, float]]:
    """The metrics of each variant's candidates, over that variant's share of the budget."""
    parts = {}
    for variant in settings.variants:
        own = [each for each in judged if each.candidate.variant == variant]
        values = metrics(own, settings.budget // len(settings.variants))
        parts[variant] = {name: values[name] for name in wanted if name in values}
    return parts


def funnel(judged: Sequence[Judged]) -> dict[str, float]:
    return {
        "Delivered": len(judged),
        "Valid": sum(each.candidate.sites is not None for each in judged),
        "and stable": sum(each.stability.is_stable for each in judged),
        "and novel": sum(each.stability.is_stable and each.is_novel for each in judged),
        "and unique (SUN)": sum(each.is_sun for each in judged),
    }


def verdict(judged: Judged, has_hull: bool) -> Verdict:
    candidate, stability = judged.candidate, judged.stability
    energies = {"Formation energy (eV/atom)": stability.formation_energy}
    energies |= {"Above hull (eV/atom)": stability.above_hull} if has_hull else {}
    values: dict[str, float | str | None] = {
        heading: None if energy is None or stability.failure else round(energy, 4)
        for heading, energy in energies.items()
    }
    values["DFT value on target"] = {True: "yes", False: "no", None: None}[judged.hits_target]
    structure = stability.relaxed or candidate.structure
    cell = drawable(Cell.of_structure(structure)) if structure else None
    return Verdict(candidate.id[:100], candidate.formula, judged.is_sun, judged.reason, values, cell)


def table(judged: Sequence[Judged]) -> dict[str, list[Any]]:
    return {
        "id": [each.candidate.id for each in judged],
        "variant": [each.candidate.variant for each in judged],
        "target": [each.candidate.target for each in judged],
        "formula": [each.candidate.formula for each in judged],
        "valid": [each.candidate.sites is not None for each in judged],
        "stable": [each.stability.is_stable for each in judged],
        "unique": [each.is_unique for each in judged],
        "novel": [each.is_novel for each in judged],
        "sun": [each.is_sun for each in judged],
        "dHf": [each.stability.formation_energy for each in judged],
        "ehull": [each.stability.above_hull for each in judged],
        "dft_hit": [each.hits_target for each in judged],
        "verdict": [each.reason.partition(":")[0].lower() if not each.is_sun else "sun" for each in judged],
        "reason": [each.reason for each in judged],
    }


def relaxation_reports(judged: Sequence[Judged]) -> dict[str, str]:
    columns = {key: values for key, values in table(judged).items() if key in ("id", "formula", "dHf", "ehull")}
    columns["converged"] = [each.stability.converged for each in judged]
    columns["failure"] = [each.stability.failure or each.candidate.objection for each in judged]
    reports = {STABILITY: format_table(columns)}
    for row, each in enumerate(judged, start=1):
        if each.stability.relaxed:
            is_plain = re.fullmatch(r"[A-Za-z0-9][\w.-]{0,99}", each.candidate.id, re.ASCII)
            with warnings.catch_warnings(action="ignore"):
                text = str(CifWriter(each.stability.relaxed))
            reports[f"{RELAXED}/{each.candidate.id if is_plain else f'_row{row}'}.cif"] = text
    return reports
