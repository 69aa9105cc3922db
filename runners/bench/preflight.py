"""All that can be found wrong before any model loads."""

import importlib
import logging
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from runners.bench.config import Config
from runners.bench.spellings import BUILT_IN_METRICS
from scoring.errors import InputError, quoted, raise_problems, suggestion
from scoring.physics.atomic_energies import fit_warnings, frame_offsets
from scoring.readers.frame_keys import entries
from scoring.readers.frames import Frame, read_frames

log = logging.getLogger(__name__)


def data_path(config: Config) -> Path:
    for key in ("test_path", "val_path", "train_path"):
        if path := getattr(config.data, key):
            if key != "test_path":
                log.warning(
                    "There is no data.test_path, so data.%s is scored. A model may have seen these frames.", key
                )
            return Path(path).expanduser()
    raise InputError("The config names no data. Set data.test_path.")


def labelled_frames(config: Config, path: Path) -> list[Frame]:
    names = {target: getattr(config.data, f"{target}_key") for target in config.targets}
    frames = read_frames(path, names)
    problems = []
    for target, key in names.items():
        labelled = [frame for frame in frames if target in frame.values]
        if not labelled:
            remedy = suggestion(key, entries(frames[0].atoms).keys() - {key})
            problems.append(f"No frame of {path.name} has {quoted(key)} with a weight. Set data.{target}_key. {remedy}")
            continue
        if len(labelled) < len(frames):
            log.warning(
                "%d of %d frames have no %s, or no weight, and are left out of it.",
                len(frames) - len(labelled),
                len(frames),
                target,
            )
        if target == "energy":
            try:
                frame_offsets(config.atomic_energies, labelled)
            except InputError as error:
                problems += error.problems
            for warning in fit_warnings(labelled):
                log.warning("%s", warning)
    raise_problems(problems)
    return frames


def unit_labels(config: Config) -> Mapping[str, str]:
    true = {"energy": "eV/atom" if config.energy_per_atom else "eV", "forces": "eV/A", "stress": "eV/A**3"}
    spelling = str.maketrans({"Å": "a", "å": "a", "³": "3", "*": "", "^": "", " ": ""})

    def plain(unit: str) -> str:
        return unit.lower().replace("angstrom", "a").replace("ang", "a").translate(spelling)

    for target, label in config.units.items():
        if label and plain(label) != plain(true[target]):
            log.warning(
                "units.%s is %s, but the numbers are in %s. A label converts nothing.", target, label, true[target]
            )
    return true | config.units


def custom_metrics(config: Config) -> dict[str, Callable[[Any, Any], Any]]:
    """This imports code, which is why no record or protocol has such a key."""
    functions: dict[str, Callable[[Any, Any], Any]] = {}
    if config.custom_metrics and str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    for entry in config.custom_metrics:
        module, _, function = entry["path"].partition(":")
        if entry["name"].lower() in (*BUILT_IN_METRICS, *functions):
            raise InputError(f"custom_metrics: the name {quoted(entry['name'])} is taken. Choose another.")
        try:
            functions[entry["name"].lower()] = getattr(importlib.import_module(module), function)
        except Exception as error:  # importing runs the user's code
            raise InputError(f"custom_metrics: {entry['path']} cannot be imported ({error!r}). Check it.") from error
    return functions
