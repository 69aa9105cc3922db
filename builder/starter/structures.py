"""A table's column of structures, as CIFs. Each is read now, so that none fails whoever loads the dataset."""

import warnings
from pathlib import Path

from scoring import limits
from scoring.errors import SHOWN_PROBLEMS, InputError, blaming_input, quoted, raise_problems
from scoring.files import inside
from scoring.progress import counted
from scoring.readers.cells import Cell
from scoring.readers.crystal_sets import cell_of, looks_like_crystal
from scoring.readers.tables import Table
from scoring.readers.text import decode, decompress, read_bytes


def as_cifs(table: Table, heading: str, folder: Path, *, rewrite: bool) -> tuple[list[str], list[str]]:
    """The CIFs and their formulas. With `rewrite`, no comment, name or tag of the originals is passed on."""
    cifs, formulas, problems = [], [], []
    for row, written in enumerate(counted("Structures", table[heading])):
        try:
            with blaming_input(lambda error: f"it is no CIF, POSCAR or dict of pymatgen's ({str(error)[:100]})"):
                text = written if "\n" in written or looks_like_crystal(written) else _beside(folder, written)
                cell = cell_of(text) if looks_like_crystal(text) else _from_poscar(text)
                is_cif = "_cell_length_a" in text and not text.lstrip().startswith("{")
                with warnings.catch_warnings(action="ignore"):
                    cifs.append(text if is_cif and not rewrite else cell.structure().to(fmt="cif"))
            formulas.append(cell.formula)
        except InputError as error:
            problems.append(f"{table.at(row)}, {heading}: {str(error).removesuffix('.')}.")
        if len(problems) >= SHOWN_PROBLEMS:
            break
    raise_problems(problems)
    return cifs, formulas


def _beside(folder: Path, name: str) -> str:
    """CGCNN's tables name a file without its suffix."""
    for path in (inside(folder, name), inside(folder, f"{name}.cif")):
        if path.is_file():
            return decode(decompress(read_bytes(path, limits.CIF_BYTES, name), name), name)
    raise InputError(f"{quoted(name)} is no structure, and no file beside the table. Name another --structure-column")


def _from_poscar(text: str) -> Cell:
    """ASE would look for other files, and pymatgen would invent elements, where a POSCAR names none."""
    from pymatgen.io.vasp.inputs import Poscar

    with warnings.catch_warnings(action="ignore"):
        poscar = Poscar.from_str(text)
    if not poscar.true_names:
        raise InputError("it is a POSCAR that names no elements. Add their line")
    return Cell.of_structure(poscar.structure)
