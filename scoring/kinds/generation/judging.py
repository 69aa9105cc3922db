"""What becomes of each crystal of a set. The board and `matboard crystals` both ask here."""

import math
import warnings
from collections import Counter
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property

from scoring.data.dataset import Dataset
from scoring.kinds.base import Options
from scoring.kinds.generation import validity
from scoring.kinds.generation.families import KnownFamilies, family_of
from scoring.kinds.generation.matching import Matchable, Reference, firsts, known_crystals
from scoring.kinds.generation.settings import Settings
from scoring.physics.hull import elemental_references, formation_energy, read_hull
from scoring.physics.known_formulas import known_formulas
from scoring.physics.potentials import SINGLE_POINT, Potential, Relaxed
from scoring.progress import counted
from scoring.readers.cells import Cell
from scoring.readers.crystal_sets import Listed

RELAXATION = {"method": "bounded", "fmax": 0.05, "max_steps": 250, "volumes": validity.VOLUMES}


@dataclass(frozen=True)
class Judged:
    """Energies are in eV/atom. All that follows `objection` is known of valid crystals alone."""

    id: str
    cell: Cell | None = None  # as it was given, or as it was relaxed
    objection: str = ""  # why it is invalid
    failure: str = ""  # why it has no energy
    energy: float | None = None
    largest_force: float | None = None  # eV/Å
    above_hull: float | None = None
    is_metastable: bool = False
    repeats: str | None = None  # the id of the set's first crystal of this structure
    matches: str | None = None  # the id of a crystal of the reference
    is_msun: bool = False  # the first of its structure among the metastable ones that match nothing
    composition: str = ""
    family: str = ""
    is_new_formula: bool = False
    known_relative: str | None = None  # a formula of its family that the Materials Project has
    converged: bool | None = None

    @property
    def is_valid(self) -> bool:
        return not self.objection

    @property
    def is_new_family(self) -> bool:
        return self.is_valid and self.known_relative is None


class Judge:
    def __init__(self, settings: Settings, data: Dataset, options: Options) -> None:
        self._settings, self._data, self._workers = settings, data, options.workers
        self.potential = Potential(vars(settings.potential), options.mlip_python, fetch=data.fetch)
        self._references = elemental_references(data.content(settings.hull.elements))
        self._hull = read_hull(data, vars(settings.hull))

    @cached_property
    def _families(self) -> KnownFamilies:
        sources = vars(self._settings.novelty)
        return self._data.derived(["families", sources], lambda: KnownFamilies(known_formulas(self._data, sources)))

    @cached_property
    def _training_data(self) -> Reference:
        return known_crystals(self._data, self._settings.known)

    def judge(
        self, crystals: Sequence[Listed], reference: Reference | None = None, *, relax: bool = False
    ) -> list[Judged]:
        """A reference takes the place of the dataset's own crystals."""
        given = {crystal.id: crystal.read() for crystal in counted("Reading", crystals)}
        converged: dict[str, bool] = {}
        if relax:
            for key, result in self._results(self._checked(given), RELAXATION).items():
                if isinstance(result, Relaxed):
                    given[key], converged[key] = Cell.of_atoms(result.atoms), result.converged
        cells = self._checked(given)
        valid = {key: Matchable(key, cell) for key, cell in cells.items() if isinstance(cell, Cell)}
        primitives = {key: crystal.primitive for key, crystal in counted("Reducing", valid.items())}

        # The potential runs in other processes, so this one looks the crystals up meanwhile.
        warnings.filterwarnings("ignore", "No Pauling electronegativity")  # of noble gases, when pymatgen sorts
        background = ThreadPoolExecutor(1)
        try:
            looked_up = {key: background.submit(self._looked_up, x, reference) for key, x in valid.items()}
            results = self._results(primitives, SINGLE_POINT)
            judged = []
            for key, cell in counted("Judging", cells.items()):
                if isinstance(cell, str):
                    each = Judged(key, objection=cell)
                else:
                    each = self._with_energy(looked_up[key].result(), cell, results[key])
                original = given[key]
                judged.append(
                    replace(each, cell=original if isinstance(original, Cell) else None, converged=converged.get(key))
                )
        finally:
            background.shutdown(cancel_futures=True)
        return _with_repeats(judged, valid)

    def _checked(self, cells: Mapping[str, Cell | str]) -> dict[str, Cell | str]:
        return {key: x if isinstance(x, str) else validity.checked(x, self._references) for key, x in cells.items()}

    def _results(self, cells: Mapping[str, Cell | str], method: Mapping) -> dict[str, Relaxed | str]:
        valid = {key: x for key, x in cells.items() if isinstance(x, Cell)}
        refused = {key: reason for key, x in valid.items() if (reason := validity.beyond_potential(x))}
        atoms = {key: x.atoms() for key, x in valid.items() if key not in refused}
        return {**self.potential.relax(atoms, method, self._workers), **refused}

    def _with_energy(self, judged: Judged, cell: Cell, result: Relaxed | str) -> Judged:
        if isinstance(result, str):
            return replace(judged, failure=result)
        if not math.isfinite(result.energy):
            return replace(judged, failure="the potential's is not finite")
        amounts, (lowest, highest) = Counter(cell.symbols), self._settings.metastable
        above_hull = formation_energy(result.energy, amounts, self._references) - self._hull.energy(amounts)
        return replace(
            judged,
            energy=result.energy,
            largest_force=result.largest_force,
            above_hull=above_hull,
            is_metastable=lowest <= above_hull <= highest,
        )

    def _looked_up(self, crystal: Matchable, reference: Reference | None) -> Judged:
        amounts = Counter(crystal.cell.symbols)
        self._hull.energy(amounts)  # which the hull keeps
        is_new_formula = not self._families.has_formula(amounts)
        return Judged(
            crystal.id,
            matches=(reference or self._training_data).match(crystal),
            composition=crystal.formula,
            family=family_of(amounts),
            is_new_formula=is_new_formula,
            known_relative=self._families.member(amounts) if is_new_formula else crystal.formula,
        )


def _with_repeats(judged: Sequence[Judged], valid: Mapping[str, Matchable]) -> list[Judged]:
    """Only crystals that would count are chained for the count, so that no other can join or hide them."""
    first = firsts(counted("Matching", valid.values()))
    msun = set(firsts(valid[each.id] for each in judged if each.is_metastable and not each.matches).values())
    return [
        replace(each, repeats=None if first.get(each.id) == each.id else first.get(each.id), is_msun=each.id in msun)
        for each in judged
    ]
