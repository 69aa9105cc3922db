"""How stable each valid candidate is: from the protocol's potential, or from energies that the user gives."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ase import Atoms
from ase.build import bulk, molecule
from pymatgen.core import Composition, Structure

from scoring.data.dataset import Dataset
from scoring.errors import listed, raise_problems
from scoring.jobs import THIS_PROCESS, Workers
from scoring.kinds.inverse_design.candidates import Candidate
from scoring.kinds.inverse_design.settings import Prepared
from scoring.physics.hull import elemental_references, formation_energy, read_hull
from scoring.physics.potentials import SINGLE_POINT, Potential, Relaxed
from scoring.readers.ids import known_spelling, match_ids
from scoring.readers.structures import geometry_fault
from scoring.readers.tables import read_table


@dataclass(frozen=True)
class Stability:
    """Energies are in eV/atom. With a `failure` they are not to be believed, and the candidate is not stable."""

    formation_energy: float | None = None
    above_hull: float | None = None
    is_stable: bool = False
    failure: str = ""
    relaxed: Structure | None = None
    converged: bool | None = None


@dataclass
class StabilityTest:
    settings: Prepared
    data: Dataset
    workers: Workers = THIS_PROCESS

    def from_energy(self, composition: Composition, energy: float) -> Stability:
        """Judge a formation energy."""
        if not abs(energy) <= self.settings.artefact_threshold:
            failure = f"a formation energy beyond {self.settings.artefact_threshold:g} eV/atom is an artefact"
            return Stability(energy if math.isfinite(energy) else None, failure=failure)
        hull = read_hull(self.data, vars(self.settings.hull)) if self.settings.hull else None
        above_hull = energy - hull.energy(composition.get_el_amt_dict()) if hull else None
        measure = energy if above_hull is None else above_hull
        return Stability(energy, above_hull, measure <= self.settings.stability_threshold)

    def from_potential(self, potential: Potential, structures: Mapping[str, Atoms]) -> dict[str, Stability]:
        references = self._references(potential, {symbol for atoms in structures.values() for symbol in atoms.symbols})
        results = potential.relax(structures, vars(self.settings.relaxation), self.workers)
        return {key: self._from_relaxed(result, references) for key, result in results.items()}

    def _from_relaxed(self, result: Relaxed | str, references: Mapping[str, float]) -> Stability:
        if isinstance(result, str):
            return Stability(failure=f"the relaxation failed: {result}")
        atoms = result.atoms
        if unknown := sorted(set(atoms.symbols) - references.keys()):
            return Stability(failure=f"there is no reference energy for {listed(unknown)}")
        composition = Composition(atoms.get_chemical_formula())
        energy = formation_energy(result.energy, composition.get_el_amt_dict(), references)
        judged = self.from_energy(composition, energy)
        judged = replace(judged, converged=result.converged)
        if judged.failure:
            return judged
        relaxed = Structure(atoms.cell.array, list(atoms.symbols), atoms.get_scaled_positions())
        if fault := geometry_fault(relaxed):
            return replace(judged, is_stable=False, failure=f"after relaxing it has {fault}")
        if self.settings.require_convergence and not result.converged:
            return replace(judged, is_stable=False, failure="the relaxation did not converge")
        return replace(judged, relaxed=relaxed)

    def _references(self, potential: Potential, elements: set[str]) -> dict[str, float]:
        """The hull's own elemental energies, or else the potential's on the family's unrelaxed reference phases."""
        if self.settings.hull:
            return elemental_references(self.data.content(self.settings.hull.elements))
        phases = {key: phase for key, phase in self.settings.rules["reference_phases"].items() if key in elements}
        structures = {key: reference_atoms(key, phase) for key, phase in phases.items()}
        results = potential.relax(structures, SINGLE_POINT, self.workers)
        return {key: x.energy + phases[key].get("shift", 0.0) for key, x in results.items() if isinstance(x, Relaxed)}

    def from_file(self, path: Path, candidates: Sequence[Candidate]) -> tuple[dict[str, Stability], list[str]]:
        """Judge the formation energies in a table. Also returns its ids that are no candidate's."""
        table = read_table(path, ["id", "dHf"], ["failure"])
        valid = {candidate.id: candidate.sites for candidate in candidates if candidate.sites}
        known = {candidate.id for candidate in candidates}
        ids = [known_spelling(text, known) for text in table["id"]]
        table = table.select([row for row, identifier in enumerate(ids) if identifier in valid])
        problems: list[str] = []
        rows = match_ids(table["id"], list(valid), table.name, table.at, problems)
        failures = table.columns.get("failure", [""] * len(table))
        sound = [row for row in rows if not failures[row]]
        energies = dict(zip(sound, table.select(sound).numbers("dHf", problems).tolist(), strict=True))
        raise_problems(problems)
        results = {
            key: Stability(failure=failures[row])
            if failures[row]
            else self.from_energy(sites.composition, energies[row])
            for (key, sites), row in zip(valid.items(), rows, strict=True)
        }
        return results, [identifier for identifier in ids if identifier not in known]


def reference_atoms(element: str, phase: Mapping[str, Any]) -> Atoms:
    if phase["phase"] == "molecule":
        return molecule(f"{element}2")
    return bulk(element, phase["phase"], **{edge: phase[edge] for edge in "abc" if edge in phase})
