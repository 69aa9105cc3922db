"""Numbers that describe a material, for the baselines."""

from collections.abc import Sequence
from functools import cache

import numpy as np
from pymatgen.core import Element

from scoring.data.dataset import Split
from scoring.errors import InputError
from scoring.readers.formulas import amounts_of
from scoring.readers.structures import parse_structure

Occupation = tuple[str, ...]  # the elements on the sites A, B, X, X, X


@cache
def element_descriptors(symbol: str) -> np.ndarray:
    element = Element(symbol)
    charges = element.common_oxidation_states or (0,)
    values = (element.Z, element.row, element.group, element.X, element.mendeleev_no, element.atomic_radius or 0)
    redox = (element.ionization_energy or 0, element.electron_affinity or 0, min(charges), max(charges))
    return np.nan_to_num(np.array([*values, *redox], dtype=float))


def element_fractions(split: Split) -> np.ndarray:
    """A column for each atomic number."""
    if split.formulas is None:
        raise InputError("This method needs each material's formula. Set the protocol's formula_column.")
    fractions = np.zeros((len(split.ids), 119))
    for row, formula in enumerate(split.formulas):
        if not (amounts := amounts_of(formula)):
            raise InputError(f"{formula!r}, of {split.ids[row]}, is not a formula. Correct the data.")
        for symbol, amount in amounts.items():
            fractions[row, Element(symbol).Z] = amount / sum(amounts.values())
    return fractions


def perovskites(split: Split) -> tuple[list[Occupation], np.ndarray]:
    """What sits on each material's sites, and its geometry."""
    if split.structures is None:
        raise InputError("This method needs each material's CIF. Set the protocol's structure_column.")
    parsed = [_perovskite(text, identifier) for text, identifier in zip(split.structures, split.ids, strict=True)]
    return [occupation for occupation, _ in parsed], np.array([geometry for _, geometry in parsed])


@cache
def _perovskite(cif: str, identifier: str) -> tuple[Occupation, np.ndarray]:
    """The three most electronegative atoms are X, which may be mixed. Of the others, B is nearer to them."""
    structure = parse_structure(cif, f"The CIF of {identifier}")
    if len(structure) != 5:
        raise InputError(f"This method is for five-atom perovskites, and {identifier} is none. Choose another method.")
    distances, edge = structure.distance_matrix, structure.volume ** (1 / 3)
    *cations, x1, x2, x3 = sorted(range(5), key=lambda site: structure.species[site].X)
    a, b = sorted(cations, key=lambda site: -distances[site, [x1, x2, x3]].mean())
    bonds = np.r_[np.sort(distances[a, [x1, x2, x3]]), np.sort(distances[b, [x1, x2, x3]]), distances[a, b]]
    return tuple(structure.species[site].symbol for site in (a, b, x1, x2, x3)), np.r_[edge, bonds, bonds / edge]


def structure_features(split: Split) -> np.ndarray:
    occupations, geometry = perovskites(split)
    return np.hstack([site_features(occupations), geometry])


def site_features(materials: Sequence[Occupation]) -> np.ndarray:
    """The descriptors of A, of B, their difference and sum, and those of the mean and the two extreme anions."""
    sites = np.array([[element_descriptors(symbol) for symbol in occupation] for occupation in materials])
    a, b, anions = sites[:, 0], sites[:, 1], sites[:, 2:]
    return np.hstack([a, b, a - b, a + b, anions.mean(axis=1), anions[:, 0], anions[:, -1]])
