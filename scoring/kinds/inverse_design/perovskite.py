"""Cubic ABX3 perovskites: recognising one, and the rules of a family of them."""

import math
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import spglib
from ase import Atoms
from pymatgen.core import Composition, Structure

from scoring.errors import raise_if_machine_fault

CUBIC_PEROVSKITE_GROUP = 221  # Pm-3m, in which five atoms in the ratio 1:1:3 can only be a perovskite
SYMMETRY_TOLERANCE = 0.005  # of the lattice constant, so that the size of the cell plays no part
POSITIONS = [(0, 0, 0), (0.5, 0.5, 0.5), (0, 0.5, 0.5), (0.5, 0, 0.5), (0.5, 0.5, 0)]


class Sites(NamedTuple):
    A: str
    B: str
    X: str

    @property
    def formula(self) -> str:
        return f"{self.A}{self.B}{self.X}3"

    @property
    def composition(self) -> Composition:
        return Composition(self.formula)

    def atoms(self, lattice_constant: float) -> Atoms:
        return Atoms(self.formula, scaled_positions=POSITIONS, cell=[lattice_constant] * 3, pbc=True)


def find_sites(structure: Structure) -> Sites | None:
    """X is the element with three fifths of the atoms, and B the other element that lies nearer to it."""
    symbols = np.array([species.symbol for species in structure.species])
    elements, counts = np.unique(symbols, return_counts=True)
    if sorted(5 * counts) != [len(symbols), len(symbols), 3 * len(symbols)]:
        return None
    anion = str(elements[counts.argmax()])
    distances = structure.distance_matrix[:, symbols == anion]
    near, far = sorted(
        set(map(str, elements)) - {anion}, key=lambda cation: (distances[symbols == cation].min(), cation)
    )
    return Sites(far, near, anion)


def cubic_lattice_constant(structure: Structure) -> float | None:
    """In Å, if an ABX3 structure reduces to the five-atom cubic cell."""
    constant = (5 * structure.volume / len(structure)) ** (1 / 3)
    cell = (4 * structure.lattice.matrix / constant, structure.frac_coords, structure.atomic_numbers)
    try:
        with warnings.catch_warnings(action="ignore"):
            symmetry = spglib.get_symmetry_dataset(cell, symprec=4 * SYMMETRY_TOLERANCE)
    except Exception as error:  # depending on its version, spglib raises or returns None where it finds no symmetry
        raise_if_machine_fault(error)
        return None
    is_cubic = symmetry is not None and symmetry.number == CUBIC_PEROVSKITE_GROUP and len(symmetry.std_types) == 5
    return round(constant, 5) if is_cubic else None


@dataclass(frozen=True)
class Family:
    rules: Mapping[str, Any]  # a file under protocols/_families

    def _charges(self, variant: str) -> list[Mapping[str, list[int]]]:
        return [self.rules["A_charges"], *(self.rules["variants"][variant][f"{site}_charges"] for site in "BX")]

    def objection(self, variant: str, sites: Sites) -> str | None:
        """The first rule that a composition breaks."""
        allowed = self._charges(variant)
        for site, element, charges in zip(Sites._fields, sites, allowed, strict=True):
            if element not in charges:
                return f"{element} is not allowed on the {site} site of the variant {variant}"
        states = product(*(charges[element] for element, charges in zip(sites, allowed, strict=True)))
        if not any(a + b + 3 * x == 0 for a, b, x in states):
            return "its charges cannot sum to zero"
        radii = self.rules["radius_angstrom"]
        for name, value, (low, high) in (
            ("tolerance", self.tolerance_factor(sites), self.rules["variants"][variant]["tolerance_factor"]),
            ("octahedral", radii[sites.B] / radii[sites.X], self.rules["octahedral_factor"]),
        ):
            if not low <= value <= high:
                return f"its {name} factor {value:.3f} is outside {low} to {high}"
        return None

    def tolerance_factor(self, sites: Sites) -> float:
        a, b, x = (self.rules["radius_angstrom"][element] for element in sites)
        return (a + x) / (math.sqrt(2) * (b + x))

    def compositions(self, variant: str) -> list[Sites]:
        """Every composition that passes, in alphabetical order."""
        every = (Sites(*elements) for elements in product(*self._charges(variant)))
        return sorted(sites for sites in every if not self.objection(variant, sites))

    def prototype(self, sites: Sites) -> Atoms:
        """The cell with the family's own lattice constant: twice the sum of the radii of B and X, within limits."""
        radii = self.rules["radius_angstrom"]
        low, high = self.rules["lattice_constant_angstrom"]
        return sites.atoms(min(max(2 * (radii[sites.B] + radii[sites.X]), low), high))
