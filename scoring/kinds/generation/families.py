"""Families: formulas that differ only by elements of one group. Doping or substituting within it makes no new one."""

from collections import Counter, defaultdict
from functools import cache

from pymatgen.core import Element

from scoring.physics.known_formulas import KnownFormulas
from scoring.readers.formulas import Amounts, amounts_of, composition_key

ALONE = ("H", "C", "N", "O", "F")


@cache
def group_of(symbol: str) -> str:
    element = Element("H" if symbol == "D" else symbol)
    if element.is_lanthanoid or symbol in ("Sc", "Y"):
        return "Ln"
    if element.is_actinoid:
        return "An"
    return element.symbol if element.symbol in ALONE else f"[{element.group}]"


def family_of(amounts: Amounts) -> str:
    """Such as 'O3 [2]1 [4]1' for BaTiO3."""
    groups: Counter[str] = Counter()
    for symbol, amount in amounts.items():
        groups.update({group_of(symbol): amount})
    return composition_key(groups)


class KnownFamilies:
    """Formulas are read only for the sets of groups that are asked about."""

    def __init__(self, known: KnownFormulas) -> None:
        self._known = known
        self._systems = defaultdict(list)
        for system in known.systems:
            self._systems[frozenset(map(group_of, system))].append(system)
        self._examples: dict[frozenset[str], dict[str, str]] = {}

    def has_formula(self, amounts: Amounts) -> bool:
        return composition_key(amounts) in self._known.space_groups(frozenset(amounts))

    def member(self, amounts: Amounts) -> str | None:
        """The key of a known formula in the same family."""
        if (groups := frozenset(map(group_of, amounts))) not in self._examples:
            keys = (key for system in self._systems.get(groups, ()) for key in self._known.space_groups(system))
            self._examples[groups] = {family_of(amounts_of(key)): key for key in sorted(keys, reverse=True)}
        return self._examples[groups].get(family_of(amounts))
