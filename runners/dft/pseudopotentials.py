"""Choosing a pseudopotential for each element from the user's folder."""

import re
from collections.abc import Collection
from pathlib import Path

from scoring.errors import UnavailableError, listed

# In order of preference, each with the ways that a file's header spells it.
FUNCTIONALS = {"PBE": r"\bPBE\b|PBX\s+PBC", "PBEsol": r"PBESOL|PSX\s+PSC", "LDA": r"\b(PZ|LDA)\b|PW NOGX NOGC"}


def _functional(path: Path) -> str:
    """One of FUNCTIONALS, or else why the file cannot be used."""
    text = path.read_text(errors="replace")
    header = re.search(r'functional\s*=\s*"([^"]*)"|^(.*)Exchange-Correlation functional', text, re.MULTILINE)
    if re.search(r'has_so\s*=\s*"\s*\.?T|<PP_ADDINFO>', text, re.IGNORECASE):
        return "has spin-orbit coupling"
    if re.search(r"\.star\d", path.name):
        return "has a core hole"
    if not header:
        return "names no functional"
    spelt = " ".join((header[1] or header[2] or "").upper().split())
    known = (name for name in ("PBEsol", "PBE", "LDA") if re.search(FUNCTIONALS[name], spelt))
    return next(known, f"is for the functional {spelt}")


def choose_pseudopotentials(folder: Path, elements: Collection[str]) -> dict[str, Path]:
    """The first file by name for each element, of the first functional that has them all.

    Files made for GIPAW, which serves spectroscopy, come last.
    """
    files = [path for path in folder.glob("*") if path.suffix.lower() == ".upf"]
    files.sort(key=lambda path: ("gipaw" in path.name, path.name), reverse=True)
    found = {
        element: {_functional(path): path for path in files if re.match(f"{element}[._-]", path.name, re.IGNORECASE)}
        for element in elements
    }
    for functional in FUNCTIONALS:
        if all(functional in options for options in found.values()):
            return {element: options[functional] for element, options in found.items()}
    unusable = {element: options for element, options in found.items() if FUNCTIONALS.keys().isdisjoint(options)}
    if reasons := [f"{path.name} {why}" for options in unusable.values() for why, path in options.items()]:
        cause = f"no usable file for {listed(unusable)}: {listed(reasons)}"
    elif unusable:
        cause = f"no file for {listed(unusable)} that is named like {next(iter(unusable))}.*.UPF"
    else:
        cause = f"no files of one functional for {listed(elements)}"
    raise UnavailableError(f"The pseudopotential folder has {cause}. Give --pseudo-dir a full library, such as SSSP.")
