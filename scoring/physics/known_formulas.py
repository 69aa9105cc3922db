"""The formulas that the Materials Project has, and the space groups that they are known in."""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping

from scoring.data.dataset import Dataset
from scoring.readers.formulas import chemical_system, formula_key
from scoring.readers.tables import parse_table


class KnownFormulas:
    """Formulas are read only for the chemical systems that are asked about."""

    def __init__(self, entries: Iterable[tuple[str, int | None]]) -> None:
        self._systems = defaultdict(list)
        for formula, group in entries:
            self._systems[chemical_system(formula)].append((formula, group))

    @property
    def systems(self) -> Iterable[frozenset[str]]:
        return self._systems.keys()

    def space_groups(self, system: frozenset[str]) -> dict[str, list[int]]:
        """The formulas of a chemical system by their keys, each with its space groups, where those are known."""
        groups: dict[str, set[int]] = defaultdict(set)
        for formula, group in self._systems.get(system, ()):
            groups[formula_key(formula)] |= {group} if group else set()
        return {key: sorted(numbers) for key, numbers in groups.items()}


def known_formulas(data: Dataset, sources: Mapping[str, str]) -> KnownFormulas:
    def read() -> KnownFormulas:
        formulas = parse_table(data.content(sources["formulas"]), sources["formulas"], ["formula"])["formula"]
        groups = json.loads(data.content(sources["space_groups"]))
        with_groups = [(formula, groups["spg_num"][row]) for row, formula in groups["composition"].items()]
        return KnownFormulas([*((formula, None) for formula in formulas), *with_groups])

    return data.derived(["known formulas", sources], read)
