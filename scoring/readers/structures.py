"""The one reader for crystal structures."""

import re
from pathlib import Path

import numpy as np
from pymatgen.core import Structure

from scoring import limits
from scoring.errors import InputError, blaming_input
from scoring.readers.cif import parse_cif
from scoring.readers.crystals import crystal_of
from scoring.readers.text import decode, read_bytes

OVERLAP_ANGSTROM = 0.5
LONGEST_EDGE_ANGSTROM = 1_000


def read_structure(path: Path, name: str) -> Structure:
    return checked_structure(decode(read_bytes(path, limits.CIF_BYTES, name), name), name)


def checked_structure(text: str, name: str) -> Structure:
    """An ordered structure of plain elements, within the limits and with no atoms that overlap."""
    structure = parse_structure(text, name)
    if fault := geometry_fault(structure):
        raise InputError(f"{name} has {fault}. Check its cell and its positions.")
    return structure


def parse_structure(text: str, name: str) -> Structure:
    def unreadable(error: Exception) -> str:
        cause = " ".join(re.sub(r"^string:(\d+)\S*", r"line \1:", str(error)).split())[:150]
        return f"cannot be read as a CIF ({cause}). Write it with pymatgen, ASE or VESTA."

    try:
        with blaming_input(unreadable), np.errstate(all="ignore"):
            return crystal_of(parse_cif(text))
    except InputError as error:
        raise InputError(f"{name} {error}") from error


def geometry_fault(structure: Structure) -> str | None:
    """What makes a cell impossible, as words that follow 'has'. The cheap tests guard the costly one."""
    lattice = structure.lattice
    is_finite = np.isfinite(lattice.matrix).all() and np.isfinite(structure.frac_coords).all()
    if not is_finite or max(lattice.abc) > LONGEST_EDGE_ANGSTROM:
        return f"a cell that is not finite, or longer than {LONGEST_EDGE_ANGSTROM:,} Å"
    overlap = f"atoms closer than {OVERLAP_ANGSTROM} Å"
    if lattice.volume / len(structure) < OVERLAP_ANGSTROM**3 / 2:
        return overlap
    edges = lattice.get_lll_reduced_lattice().abc
    if max(edges) > limits.ASPECT_RATIO * min(edges):
        return f"a cell more than {limits.ASPECT_RATIO} times as long as it is wide"
    nearest = (structure.distance_matrix + np.diag(np.full(len(structure), min(edges)))).min()
    return overlap if nearest < OVERLAP_ANGSTROM else None
