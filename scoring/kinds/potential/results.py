"""The scores of one set of predictions, with their breakdowns and plots."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from scoring import limits, plots
from scoring.errors import InputError, UnavailableError
from scoring.kinds import fingerprints
from scoring.kinds.base import Scores
from scoring.kinds.potential.comparison import Comparison, aligned, compare
from scoring.kinds.potential.settings import Settings
from scoring.kinds.potential.sources import Predictions
from scoring.kinds.potential.suspicions import suspicions
from scoring.protocols.model import Task
from scoring.readers.frames import TARGETS, Frame
from scoring.uncertainty import Sample

MOST_PARTS = 40  # rows of a breakdown that the protocol does not ask for


def results(task: Task, references: Sequence[Frame], predictions: Predictions) -> Scores:
    settings = task.settings_as(Settings)
    per_atom, atomic_energies = settings.energy_per_atom, settings.reference_energies
    compared = {
        target: compare(
            target, references, predictions.values[target], energy_per_atom=per_atom, atomic_energies=atomic_energies
        )
        for target in TARGETS
        if target in predictions.values and any(target in frame.values for frame in references)
    }
    if (needed := task.headline.id.partition("_")[0]) not in compared:
        raise InputError(f"The predictions have no {needed}, which the board ranks by. {predictions.present}".strip())
    scored = compared | (
        {"energy_aligned": aligned(compared["energy"], references, energy_per_atom=per_atom)}
        if "energy" in compared
        else {}
    )
    statistics = {
        f"{target}_{name}": partial(comparison.error, name)
        for target, comparison in scored.items()
        for name in ("mae", "mse", "rmse")
        if f"{target}_{name}" in task.metrics
    }
    ids = [frame.id for frame in references]
    parts = {
        "element": ["-".join(sorted(frame.atoms.symbols.species())) for frame in references],
        "group": [frame.group for frame in references],
    }
    parts = {title: names for title, names in parts.items() if 1 < len(set(names)) <= MOST_PARTS}
    parts |= {key: _values_of(key, references) for key in settings.groups}
    return Scores(
        metrics={name: float(statistic()) for name, statistic in statistics.items()} | {"n_evaluated": len(ids)},
        items={"id": ids} | {f"{target}_mae": comparison.frame_errors() for target, comparison in compared.items()},
        uncertainty=Sample(ids, statistics[task.headline.id]),
        plots=list(_plots(compared, settings)),
        breakdowns={title: _breakdown(names, statistics) for title, names in parts.items()},
        fingerprint=fingerprints.of_arrays(*(comparison.predicted for comparison in compared.values())),
        warnings=[
            *(text for target, comparison in compared.items() for text in suspicions(target, comparison)),
            *_absences(task, references, predictions),
        ],
    )


def _absences(task: Task, references: Sequence[Frame], predictions: Predictions) -> Iterator[str]:
    """JARVIS has a file for each target, so there one that is absent cannot have been missed under another key."""
    wanted = [target for target in TARGETS if any(name.startswith(target) for name in task.metrics)]
    labelled = [target for target in wanted if any(target in frame.values for frame in references)]
    if predictions.present and (absent := [target for target in labelled if target not in predictions.values]):
        yield f"The predictions have no {' and no '.join(absent)}. {predictions.present}"


def _values_of(key: str, frames: Sequence[Frame]) -> list[str]:
    values = [frame.group if key == "group" else str(frame.atoms.info.get(key, "")) for frame in frames]
    if not any(values) or len(set(values)) > limits.GROUPS:
        raise UnavailableError(
            f"To group by {key!r}, the test frames need that key, with {limits.GROUPS} values at most."
        )
    return values


def _breakdown(names: list[str], statistics: Mapping[str, Any]) -> dict[str, dict[str, float]]:
    values = {
        part: {key: float(f(np.array(names) == part)) for key, f in statistics.items()} for part in sorted(set(names))
    }
    return {part or "none": {key: x for key, x in row.items() if np.isfinite(x)} for part, row in values.items()}


def _plots(compared: Mapping[str, Comparison], settings: Settings) -> Iterator[plots.Plot]:
    energy = "energy" + (" less the atomic energies" if settings.reference_energies else "")
    titles = {"energy": energy, "forces": "force components", "stress": "stress components"}
    for target, pair in compared.items():
        yield plots.parity(
            f"Predicted against reference {titles[target]}", settings.unit(target), pair.reference, pair.predicted
        )
