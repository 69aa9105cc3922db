"""The one reader for crystal structures."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
from pymatgen.core import Element, Structure
from pymatgen.io.cif import CifParser

from scoring import limits
from scoring.errors import InputError, raise_if_machine_fault
from scoring.readers.text import decode, read_bytes

OVERLAP_ANGSTROM = 0.5
LONGEST_EDGE_ANGSTROM = 1_000
LARGEST_DRAWN_CELL = 40  # atoms
SITES_TIMES_OPERATIONS = 20 * limits.ATOMS  # sites on symmetry elements give far fewer atoms than this product


def read_structure(path: Path, name: str) -> Structure:
    return checked_structure(decode(read_bytes(path, limits.CIF_BYTES, name), name), name)


def checked_structure(text: str, name: str) -> Structure:
    """An ordered structure of plain elements, within the limits and with no atoms that overlap."""
    structure = parse_structure(text, name)
    if fault := geometry_fault(structure):
        raise InputError(f"{name} has {fault}. Check its cell and its positions.")
    return structure


def parse_structure(text: str, name: str) -> Structure:
    too_many = InputError(f"{name} has more than {limits.ATOMS:,} atoms. Give the primitive cell.")
    try:
        with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
            parser = CifParser.from_str(text, check_cif=False)
            blocks = [block for block in parser._cif.data.values() if "_atom_site_fract_x" in block.data]
            if len(blocks) != 1:
                raise InputError(f"{name} holds {len(blocks) or 'no'} structures. Write one CIF for each candidate.")
            sites = len(blocks[0].data["_atom_site_fract_x"])
            if sites > limits.ATOMS or sites * len(parser.get_symops(blocks[0])) > SITES_TIMES_OPERATIONS:
                raise too_many
            structure = parser.parse_structures(primitive=False, on_error="raise")[0]
    except InputError:
        raise
    except Exception as error:  # pymatgen raises whatever a malformed CIF makes it meet
        raise_if_machine_fault(error)
        cause = " ".join(str(error.__cause__ or error).split())[:150]
        raise InputError(f"{name} cannot be read as a CIF ({cause}). Write it with pymatgen, ASE or VESTA.") from error
    if len(structure) > limits.ATOMS:
        raise too_many
    if not structure.is_ordered:
        raise InputError(f"{name} has partly occupied sites. Give an ordered structure.")
    symbols = [species.symbol for species in structure.species]
    if not all(map(Element.is_valid_symbol, symbols)):
        raise InputError(f"{name} has an atom that is no chemical element. Check its site labels.")
    return Structure(structure.lattice, symbols, structure.frac_coords)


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


def drawable(structure: Structure) -> dict[str, Any] | None:
    """A cell for the site's viewer, if it is small enough to be seen."""
    if len(structure) > LARGEST_DRAWN_CELL:
        return None
    return {
        "lattice": (structure.lattice.matrix.round(3) + 0.0).tolist(),
        "symbols": [species.symbol for species in structure.species],
        "positions": (structure.frac_coords.round(3) % 1).round(3).tolist(),
    }
