"""Space groups as CIFs name them: operators, Hall and Hermann-Mauguin symbols, and numbers."""

import re
import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, cached_property

import gemmi
import numpy as np
import spglib

SAME_METRIC = 0.02  # how far an operator may change the cell's lengths and angles, which files round
# What may follow a symbol. S and Z are the ICSD's marks for the two origins.
SETTING = re.compile(r"(.+?)(?:\s*:\s*(\w+)|\s+([HRSZ])|([HRSZ])|\s*\(?\s*origin choice\s*([12])\)?)?")
LONGEST_SYMBOL = 100  # the pattern is slow on long text
ORIGINS = {"S": "1", "Z": "2"}


@dataclass(frozen=True)
class Setting:
    """The operators of a space group, on particular axes and with a particular origin."""

    triplets: frozenset[str]

    @classmethod
    def of(cls, operators: Iterable[gemmi.Op]) -> "Setting":
        return cls(frozenset(operator.wrap().triplet() for operator in operators) | {"x,y,z"})

    @cached_property
    def matrices(self) -> np.ndarray:
        """4 by 4, with the identity first."""
        ordered = ["x,y,z", *sorted(self.triplets - {"x,y,z"})]
        return np.array([gemmi.Op(triplet).float_seitz() for triplet in ordered])

    @cached_property
    def is_group(self) -> bool:
        operators = [gemmi.Op(triplet) for triplet in self.triplets]
        return all((first * second).triplet() in self.triplets for first in operators for second in operators)

    def fits(self, lattice: np.ndarray) -> bool:
        """Whether a cell has the shape that these operators need."""
        rotations, metric = self.matrices[:, :3, :3], lattice @ lattice.T
        scale = np.sqrt(np.outer(metric.diagonal(), metric.diagonal()))
        return bool((np.abs(rotations.transpose(0, 2, 1) @ metric @ rotations - metric) <= SAME_METRIC * scale).all())

    def number(self, lattice: np.ndarray) -> int | None:
        if known := gemmi.find_spacegroup_by_ops(gemmi.GroupOps([gemmi.Op(triplet) for triplet in self.triplets])):
            return known.number
        rotations, translations = self.matrices[:, :3, :3].round().astype("intc"), self.matrices[:, :3, 3].copy()
        with warnings.catch_warnings(action="ignore"):
            found = spglib.get_spacegroup_type_from_symmetry(rotations, translations, lattice, 0.05)
        return found.number if found else None


def from_operators(texts: Iterable[str]) -> Setting:
    return Setting.of(gemmi.Op(re.sub(r"\s", "", text).lower()) for text in texts)


def from_hall(symbol: str) -> Setting:
    return Setting.of(gemmi.symops_from_hall(symbol.replace("_", " ")))


def from_number(number: int) -> list[gemmi.SpaceGroup]:
    return [group for group in gemmi.spacegroup_table_itb() if group.number == number]


def from_symbol(symbol: str, choice: str = "") -> list[gemmi.SpaceGroup]:
    """Every setting that a Hermann-Mauguin symbol may mean, short or full, with or without spaces and underscores."""
    parts = len(symbol) <= LONGEST_SYMBOL and SETTING.fullmatch(symbol.strip())
    if not parts:
        return []
    name, choice = parts[1].replace("_", ""), next(filter(None, parts.groups()[1:]), choice).upper()
    named = {group.hm for group in (gemmi.find_spacegroup_by_name(name), *_by_spglib_symbol(_key(name))) if group}
    if not re.search(r"\b1\b", name):  # a short monoclinic symbol leaves the unique axis to the cell's angles
        named |= {group.hm for group in gemmi.spacegroup_table() if _key(group.short_name()) == _key(name)}
        named |= {
            g.hm
            for g in gemmi.spacegroup_table_itb()
            if g.number < 16 and _key(re.sub(r" 1\b", "", g.hm)) == _key(name)
        }
    groups = [group for group in gemmi.spacegroup_table() if group.hm in named]
    return [group for group in groups if group.ext == ORIGINS.get(choice, choice)] or groups


def _key(symbol: str) -> str:
    return re.sub(r"[\s_]", "", symbol).lower()


def _by_spglib_symbol(key: str) -> list[gemmi.SpaceGroup]:
    return [gemmi.find_spacegroup_by_ops(gemmi.symops_from_hall(hall)) for hall in _spglib_halls().get(key, ())]


@cache
def _spglib_halls() -> dict[str, list[str]]:
    """gemmi lacks the full symbols, such as P 4/m -3 2/m, and the second setting of some with the glide e."""
    halls: dict[str, list[str]] = {}
    with warnings.catch_warnings(action="ignore"):
        for group in map(spglib.get_spacegroup_type, range(1, 531)):
            for symbol in {group.international_full, group.international}:
                halls.setdefault(_key(symbol), []).append(group.hall_symbol)
    return halls
