"""The keys under which the field's programs write a frame's energy, forces and stress."""

import re
from dataclasses import dataclass
from typing import Any

from ase import Atoms

# In order of preference, with the target that each gives.
SPELLINGS = {
    "energy": "energy",
    "potential_energy": "energy",
    "total_energy": "energy",
    "free_energy": "energy",
    "forces": "forces",
    "force": "forces",
    "stress": "stress",
    "virial": "stress",
    "virials": "stress",
}
KEY = re.compile(rf"(?:(.+?)[_.-])??({'|'.join(SPELLINGS)})(?:[_.-](.+))?")
# Words that make a key something else, as in kinetic_energy or energy_weight.
OTHER_QUANTITY = re.compile(
    r"(^|[_.-])(weight|kinetic|atom|atomic|node|local|interaction|formation|error|diff|var|std|sigma|comm)($|[_.-])"
)
LABEL_SOURCE = re.compile(r"(^|[_.-])(ref|reference|dft|true|target|label|original)($|[_.-])")


@dataclass(frozen=True)
class Key:
    written: str
    source: str  # its prefix and suffix, which the keys of one model share: 'mace' for MACE_forces
    spelling: str

    @property
    def target(self) -> str:
        return SPELLINGS[self.spelling]

    @property
    def is_virial(self) -> bool:
        return self.spelling.startswith("virial")

    @property
    def is_named_as_label(self) -> bool:
        return bool(LABEL_SOURCE.search(self.source))


def entries(atoms: Atoms) -> dict[str, Any]:
    """All that a frame holds besides its geometry, by key."""
    found = {**atoms.arrays, **atoms.info, **(atoms.calc.results if atoms.calc else {})}
    return {key.removesuffix("_as_written"): x for key, x in found.items() if key not in ("numbers", "positions")}


def target_keys(atoms: Atoms) -> list[Key]:
    """In order of preference. Energies and stresses of single atoms are no targets."""
    keys = []
    for written in entries(atoms):
        if match := KEY.fullmatch(written.lower()):
            key = Key(written, "_".join(filter(None, (match[1], match[3]))), match[2])
            is_per_atom = written in atoms.arrays
            if not OTHER_QUANTITY.search(key.source) and (key.target == "forces" or not is_per_atom):
                keys.append(key)
    return sorted(keys, key=lambda key: list(SPELLINGS).index(key.spelling))
