"""Crystals as plain arrays, which take far less memory than pymatgen's structures. Reading them runs no code."""

import sys
from collections import Counter
from dataclasses import dataclass
from typing import TYPE_CHECKING

import msgspec
import numpy as np

if TYPE_CHECKING:
    from ase import Atoms
    from pymatgen.core import Structure

Vector = tuple[float, float, float]


@dataclass(frozen=True, slots=True, eq=False)
class Cell:
    lattice: np.ndarray  # a row for each edge, in Å
    symbols: tuple[str, ...]
    positions: np.ndarray  # fractional

    @classmethod
    def of_atoms(cls, atoms: "Atoms") -> "Cell":
        return cls(atoms.cell.array, tuple(atoms.get_chemical_symbols()), atoms.get_scaled_positions(wrap=False))

    @property
    def formula(self) -> str:
        return "".join(f"{symbol}{count if count > 1 else ''}" for symbol, count in Counter(self.symbols).items())

    def structure(self) -> "Structure":
        from pymatgen.core import Structure

        return Structure(self.lattice, self.symbols, self.positions)

    def atoms(self) -> "Atoms":
        from ase import Atoms

        return Atoms(self.symbols, scaled_positions=self.positions, cell=self.lattice, pbc=True)


class _Species(msgspec.Struct, gc=False):
    element: str
    occu: float = 1.0


class _Site(msgspec.Struct, gc=False):
    species: list[_Species]
    abc: Vector


class _Lattice(msgspec.Struct, gc=False):
    matrix: tuple[Vector, Vector, Vector]


class PymatgenDict(msgspec.Struct, gc=False):
    """What `Structure.as_dict` gives. `Structure.from_dict` would import whatever module the file names."""

    lattice: _Lattice
    sites: list[_Site]

    def cell(self) -> Cell:
        if any(len(site.species) != 1 or site.species[0].occu != 1 for site in self.sites):
            raise ValueError("a site is shared or partly occupied")
        symbols = tuple(sys.intern(site.species[0].element) for site in self.sites)
        return Cell(np.array(self.lattice.matrix), symbols, np.array([site.abc for site in self.sites]))


class JarvisDict(msgspec.Struct, gc=False):
    """What `Atoms.to_dict` of jarvis-tools gives."""

    lattice_mat: tuple[Vector, Vector, Vector]
    coords: list[Vector]
    elements: list[str]
    cartesian: bool = False

    def cell(self) -> Cell:
        lattice, positions = np.array(self.lattice_mat), np.array(self.coords)
        fractional = np.linalg.solve(lattice.T, positions.T).T if self.cartesian else positions
        return Cell(lattice, tuple(map(sys.intern, self.elements)), fractional)
