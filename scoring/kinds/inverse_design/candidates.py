"""Reading candidates.csv. The CIF and the protocol decide what a candidate is, never its other columns."""

import json
import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from pymatgen.core import Structure

from scoring.errors import InputError, quoted, raise_problems, suggestion
from scoring.files import inside
from scoring.kinds.inverse_design.perovskite import Family, Sites, cubic_lattice_constant, find_sites
from scoring.kinds.inverse_design.settings import REPORT_NAMES, Prepared
from scoring.readers.formulas import formula_key
from scoring.readers.structures import read_structure
from scoring.readers.tables import Table, read_table
from scoring.readers.text import is_clutter


@dataclass(frozen=True)
class Candidate:
    id: str
    variant: str
    target: int  # from 1
    formula: str = ""
    structure: Structure | None = None
    sites: Sites | None = None  # set if, and only if, it is valid
    lattice_constant: float = 0.0  # Å
    objection: str = ""  # why it is not valid


def read_listing(path: Path) -> tuple[Table, list[Path]]:
    """The table, and the CIF of each row. No CIF may have a name that receipts skip."""
    table = read_table(path, ["id", "variant", "target", "cif"], ["formula", "elements"])
    problems, paths = [], []
    for row, name in enumerate(table["cif"]):
        try:
            paths.append(cif := inside(path.parent, name))
            relative = cif.relative_to(path.parent)
            if is_clutter(relative.as_posix()) or not set(REPORT_NAMES).isdisjoint(relative.parts):
                raise InputError(f"the path {quoted(name)} is hidden, or is where scoring writes. Move the CIF.")
        except InputError as error:
            problems.append(f"{table.at(row)}: {error}")
    raise_problems(problems)
    return table, paths


def read_candidates(path: Path, settings: Prepared) -> list[Candidate]:
    """A fault of the table refuses the file. A fault of a CIF makes that one candidate invalid."""
    table, paths = read_listing(path)
    variants = {variant.casefold(): variant for variant in settings.variants}
    problems: list[str] = []
    numbers = table.numbers("target", problems)
    quota: Counter[tuple[str, float]] = Counter()
    first_rows: dict[str, int] = {}
    for row, (identifier, variant, target) in enumerate(zip(table["id"], table["variant"], numbers, strict=True)):
        if not identifier or first_rows.setdefault(identifier, row) != row:
            problems.append(f"{table.at(row)}: the id {quoted(identifier)} is empty or repeated. Give each its own.")
        if variant.casefold() not in variants:
            problems.append(f"{table.at(row)}: unknown variant {quoted(variant)}. {suggestion(variant, variants)}")
        if abs(target) >= 0 and target not in range(1, len(settings.targets) + 1):  # NaN was reported above
            problems.append(f"{table.at(row)}: target is {target:g}. Number it from 1 to {len(settings.targets)}.")
        quota[variant.casefold(), target] += 1
        if quota[variant.casefold(), target] == settings.per_target + 1:
            problems.append(
                f"{table.at(row)}: more than {settings.per_target} candidates for the variant {variant} and "
                f"target {target:g}. Keep the best {settings.per_target}."
            )
    raise_problems(problems)
    family = Family(settings.rules)
    candidates = []
    for row, cif in enumerate(paths):
        cells = {column: values[row] for column, values in table.columns.items()}
        listed = Candidate(cells["id"], variants[cells["variant"].casefold()], int(numbers[row]))
        candidates.append(_judged(listed, cif, family, cells))
    return candidates


def _judged(candidate: Candidate, cif: Path, family: Family, cells: Mapping[str, str]) -> Candidate:
    try:
        structure = read_structure(cif, quoted(cells["cif"]))
    except InputError as error:
        return replace(candidate, objection=str(error).removesuffix("."))
    sites = find_sites(structure)
    candidate = replace(candidate, structure=structure, formula=sites.formula if sites else structure.reduced_formula)
    if sites is None or (constant := cubic_lattice_constant(structure)) is None:
        return replace(candidate, objection="its CIF does not reduce to the five-atom cubic perovskite")
    if objection := _disagreement(sites, cells) or family.objection(candidate.variant, sites):
        return replace(candidate, objection=objection)
    return replace(candidate, sites=sites, lattice_constant=constant)


def _disagreement(sites: Sites, cells: Mapping[str, str]) -> str | None:
    formula, elements = cells.get("formula", ""), cells.get("elements", "")
    if formula and (len(formula) > 100 or formula_key(formula) != formula_key(sites.formula)):
        return f"its CIF holds {sites.formula}, and its formula column says {quoted(formula)}"
    try:
        # Python's own spelling, with single quotes, is what pandas writes for a column of dicts.
        agrees = not elements or json.loads(re.sub("['“”]", '"', elements[:200])) == sites._asdict()
    except ValueError:
        agrees = False
    return None if agrees else f"its CIF has {json.dumps(sites._asdict())}, and its elements column {quoted(elements)}"
