"""Whether a crystal is in the Materials Project, judged offline from its formulas and space groups."""

from collections.abc import Mapping
from typing import Any

from scoring.data.dataset import Dataset
from scoring.errors import InputError, UnavailableError
from scoring.kinds.pareto_discovery.settings import verdicts_path
from scoring.physics.known_formulas import known_formulas
from scoring.physics.symmetry import Crystal
from scoring.protocols.model import Protocol
from scoring.readers.documents import read_document
from scoring.readers.formulas import formula_key
from scoring.readers.schemas import TEXT, keys, schema_problems
from scoring.readers.structures import parse_structure

VERDICT = keys({"formula": TEXT, "cif": TEXT, "novel": {"type": "boolean"}, "date": TEXT}, {"material_id": TEXT})


def settled_verdicts(protocol: Protocol) -> list[dict[str, Any]]:
    if not (path := verdicts_path(protocol)).exists():
        return []
    try:
        document = read_document(path, path.name)
        problems = schema_problems(document, keys({"format": {"const": 1}, "verdicts": {"items": VERDICT}}), path.name)
    except InputError as error:
        problems = error.problems
    if problems:
        raise UnavailableError("The committed novelty verdicts are faulty.", *problems)
    return document["verdicts"]


class NoveltyIndex:
    def __init__(self, data: Dataset, sources: Mapping[str, str]) -> None:
        self._known = known_formulas(data, sources)
        self._settled = settled_verdicts(data.protocol)

    def space_groups(self, system: frozenset[str]) -> dict[str, list[int]]:
        """The formulas of a chemical system, each with the space groups that it is known in."""
        return dict(sorted((key.replace(" ", ""), groups) for key, groups in self._known.space_groups(system).items()))

    def verdict(self, crystal: Crystal) -> str:
        """'novel' if the formula is absent, 'known' if it is there in this space group, and else 'undecided'."""
        system, key = frozenset(crystal.structure.composition.chemical_system_set), formula_key(crystal.formula)
        if (groups := self._known.space_groups(system).get(key)) is None:
            return "novel"
        if crystal.space_group in groups:
            return "known"
        for settled in reversed(self._settled):
            if settled["formula"] == crystal.formula and crystal.matches(parse_structure(settled["cif"], "A verdict")):
                return "novel" if settled["novel"] else "known"
        return "undecided"


def novelty_index(data: Dataset, settings: Mapping[str, Any]) -> NoveltyIndex:
    return data.derived(settings["novelty"], lambda: NoveltyIndex(data, settings["novelty"]))
