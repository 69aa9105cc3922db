"""Running a benchmark. One model's failure loses no other's results."""

import importlib.util
import logging
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from runners.bench import preflight, report
from runners.bench.config import Config
from runners.bench.predictions import predict
from scoring.errors import InputError, MatboardError
from scoring.files import digest, sha256
from scoring.kinds.potential.comparison import Comparison, aligned, compare
from scoring.kinds.potential.suspicions import suspicions
from scoring.readers.frames import Frame

log = logging.getLogger(__name__)
ALIGNED = "energy_aligned_mae"


@dataclass(frozen=True)
class Results:
    rows: list[dict[str, Any]]
    table: str
    failures: list[MatboardError]


def run_benchmark(config: Config) -> Results:
    if not config.models:
        raise InputError("The config names no model. Add one under 'models'.")
    path, units, custom = preflight.data_path(config), preflight.unit_labels(config), preflight.custom_metrics(config)
    frames = preflight.labelled_frames(config, path)
    columns = {f"{target}_{name}": units[target] for target, names in config.metrics.items() for name in names}
    footnote = ""
    if "energy" in config.targets:
        columns[ALIGNED] = units["energy"]
        count = sum("energy" in frame.values for frame in frames)
        footnote = f"{ALIGNED}: per-element offsets are fitted to each model's errors on the {count} scored frames."

    rows: list[dict[str, Any]] = []
    failures, speeds = [], []
    for entry, folder in zip(config.models, _folders(config), strict=True):
        try:
            predicted, note = predict(config, entry, frames, sha256(path), folder)
            log.info("The predictions of %s are in %s.", entry.label, folder / "predictions.extxyz")
            if note.get("time"):
                speeds.append(f"{entry.label}: {note['time']:.3g}")
            scores = _scores(config, entry.label, frames, predicted, custom)
            rows.append({"model": entry.label, "n_params": note["n_params"]} | scores)
        except MatboardError as error:
            log.warning("%s failed: %s", entry.label, error)
            failures.append(error)
            rows.append({"model": entry.label, "error": str(error)})
        report.write(config.output, rows, columns, footnote)
    # Not a column, since the rows and their files are the same on every run.
    timing = f"\nTime per atom in ms, without loading. {'; '.join(speeds)}." if speeds else ""
    return Results(rows, report.as_text(rows, columns, (footnote + timing).strip()), failures)


def _folders(config: Config) -> list[Path]:
    names = [re.sub(r"[^\w-]+", "-", entry.label)[:100] for entry in config.models]
    folded = [name.casefold() for name in names]
    return [
        Path(config.output.dir, name if folded.count(name.casefold()) == 1 else f"{name}-{digest(entry.label)[:6]}")
        for entry, name in zip(config.models, names, strict=True)
    ]


def _scores(
    config: Config,
    label: str,
    frames: Sequence[Frame],
    predicted: Sequence[Frame],
    custom: Mapping[str, Callable[[Any, Any], Any]],
) -> dict[str, float | None]:
    scores: dict[str, float | None] = {}
    for target, names in config.metrics.items():
        if any(
            target in frame.values and target not in own.values for frame, own in zip(frames, predicted, strict=True)
        ):
            log.warning("%s gives no %s for some of the frames, so it has no score for that.", label, target)
            scores |= dict.fromkeys(f"{target}_{name}" for name in names)
            continue
        values = [frame.values.get(target, np.empty(0)) for frame in predicted]
        comparison = compare(
            target, frames, values, energy_per_atom=config.energy_per_atom, atomic_energies=config.atomic_energies
        )
        for name in names:
            function = custom.get(name.lower())
            value = _custom(name, function, comparison) if function else float(comparison.error(name.lower()))
            scores[f"{target}_{name}"] = value if np.isfinite(value) else None
        if target == "energy":
            scores[ALIGNED] = float(aligned(comparison, frames, energy_per_atom=config.energy_per_atom).error("mae"))
        for warning in suspicions(target, comparison):
            log.warning("%s: %s", label, warning)
    return scores


def _custom(name: str, function: Callable[[Any, Any], Any], comparison: Comparison) -> float:
    """A custom metric gets torch tensors, as in xnn, or NumPy arrays where there is no torch."""
    convert = importlib.import_module("torch").tensor if importlib.util.find_spec("torch") else np.array
    try:
        return float(function(convert(comparison.predicted), convert(comparison.reference)))
    except Exception as error:  # the user's code
        raise InputError(f"The custom metric {name} raised {error!r}. Mend it; the predictions are kept.") from error
