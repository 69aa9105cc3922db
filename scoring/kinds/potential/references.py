"""A protocol's labelled frames: from extended XYZ, or from JSON files as its setting `frames` describes them."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping
from functools import reduce
from operator import getitem
from typing import Any

import numpy as np
from ase import Atoms

from scoring.data.dataset import Dataset
from scoring.errors import InputError, UnavailableError, listed
from scoring.kinds.potential.settings import VOIGT, JsonFile, JsonSplit, Settings
from scoring.protocols.model import Task
from scoring.readers.frames import Frame, checked_value, parse_extxyz


def reference_frames(task: Task, data: Dataset, split: str) -> list[Frame]:
    """The frames of a split, sorted by id. One file may hold several splits: test frames are never in another."""
    return data.derived(["frames", task.id, split], lambda: _read(task, data, split))


def _read(task: Task, data: Dataset, split: str) -> list[Frame]:
    settings = task.settings_as(Settings)
    try:
        if layout := settings.frames.get(split):
            frames = [frame for file in layout.files for frame in _json_frames(data.content(file.source), layout, file)]
            if split != task.test_split:
                held_out = {frame.id for frame in reference_frames(task, data, task.test_split)}
                frames = [frame for frame in frames if frame.id not in held_out]
        else:
            frames = parse_extxyz(data.content(split), f"{split}.extxyz")
        if repeated := [key for key, count in Counter(frame.id for frame in frames).items() if count > 1]:
            raise InputError(f"The ids {listed(repeated)} are repeated. Give each frame its own.")
        if (species := settings.elements) and (
            others := {symbol for frame in frames for symbol in frame.atoms.symbols.species()} - set(species)
        ):
            raise InputError(f"It holds {listed(sorted(others))}, which 'species' does not list. Add them.")
    except (InputError, ValueError, KeyError, TypeError) as error:
        cause = str(error) if isinstance(error, InputError) else f"It does not fit the setting 'frames' ({error!r})."
        raise UnavailableError(f"The {split} data of {data.protocol.version} is faulty. {cause}") from error
    return sorted(frames, key=lambda frame: frame.id)


def _json_frames(content: bytes, layout: JsonSplit, file: JsonFile) -> Iterator[Frame]:
    for number, entry in enumerate(json.loads(content), start=file.first_number):
        found = {name: reduce(getitem, path.split("."), entry) for name, path in vars(layout.fields).items() if path}
        identifier, group = str(found.pop("id", f"{file.id_prefix}{number}")), found.pop("group", "")
        atoms = _atoms(found.pop("structure"))
        if "stress" in found:
            order = file.stress_order_by_group.get(group, file.stress_order)
            found["stress"] = np.array([found["stress"][order.index(part)] for part in VOIGT]) / layout.stress_divisor
        values = {target: checked_value(target, value, len(atoms), identifier) for target, value in found.items()}
        yield Frame(identifier, atoms, values, group)


def _atoms(structure: Mapping[str, Any]) -> Atoms:
    """From a serialised pymatgen Structure, or JARVIS's Atoms."""
    if "sites" in structure:
        sites = structure["sites"]
        symbols, positions = [site["species"][0]["element"] for site in sites], [site["abc"] for site in sites]
        return Atoms(symbols, scaled_positions=positions, cell=structure["lattice"]["matrix"], pbc=True)
    coordinates = {"positions" if structure["cartesian"] else "scaled_positions": structure["coords"]}
    return Atoms(structure["elements"], cell=structure["lattice_mat"], pbc=True, **coordinates)
