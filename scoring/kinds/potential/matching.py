"""Which predicted frame is which test frame: by id, or else by where its atoms are."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from ase import Atoms
from ase.geometry import find_mic
from scipy.spatial import KDTree

from scoring.errors import InputError, raise_problems
from scoring.readers.frames import Frame
from scoring.readers.ids import known_spelling, match_ids

SAME_POSITION_ANGSTROM = 0.01
FARTHEST_ANGSTROM = 1e6


def in_reference_order(frames: Sequence[Frame], references: Sequence[Frame], name: str) -> list[Frame]:
    """Some programs write no ids, and those that read with ASE turn the id 007 into 7."""
    known = {frame.id for frame in references}
    ids = [frame.id for frame in frames]
    has_ids = any(frame.has_own_id for frame in frames)
    if not has_ids or not all(known_spelling(key, known) in known for key in ids):
        located = _located(frames, references)
        if all(located):
            ids = located
        elif not has_ids and not known.issuperset(ids):
            lost = frames[located.index("")]
            cause = "is at the positions of no test frame" if lost.atoms.positions.any() else "has no positions"
            raise InputError(f"{lost.where}: the frame has no id, and {cause}. Evaluate the exported test frames.")
    problems: list[str] = []
    rows = match_ids(ids, [frame.id for frame in references], name, lambda row: frames[row].where, problems)
    raise_problems(problems)
    ordered = [frames[row] for row in rows]
    raise_problems([text for pair in zip(ordered, references, strict=True) if (text := _other_structure(*pair))])
    return ordered


def _located(frames: Sequence[Frame], references: Sequence[Frame]) -> list[str]:
    """The id of the reference at each frame's positions, or ''. References that are the same are taken in turn."""
    alike = defaultdict(list)
    for reference in references:
        alike[reference.atoms.numbers.tobytes()].append(reference)
    trees = {key: KDTree([_geometry(frame.atoms) for frame in group]) for key, group in alike.items()}
    ids: list[str] = []
    taken: set[str] = set()
    for frame in frames:
        key, geometry = frame.atoms.numbers.tobytes(), _geometry(frame.atoms)
        near = []
        if key in trees and np.isfinite(geometry).all():
            distance = trees[key].query(geometry)[0]
            equally_near = trees[key].query_ball_point(geometry, distance + 1e-6, return_sorted=True)
            near = [
                alike[key][index].id
                for index in equally_near
                if distance < SAME_POSITION_ANGSTROM * len(geometry) ** 0.5
            ]
        ids.append(next((identifier for identifier in (*near, "") if identifier not in taken), "") or "".join(near[:1]))
        taken.update(filter(None, ids[-1:]))
    return ids


def _geometry(atoms: Atoms) -> np.ndarray:
    """A point that wrapping atoms into the cell does not move."""
    with np.errstate(all="ignore"):
        if not atoms.cell.volume > 1e-6:
            return np.r_[np.zeros(9), atoms.positions.ravel(), np.zeros(3 * len(atoms))]
        angles = 2 * np.pi * atoms.get_scaled_positions(wrap=False).ravel()
        return np.r_[atoms.cell.array.ravel(), np.cos(angles), np.sin(angles)]


def _other_structure(frame: Frame, reference: Frame) -> str | None:
    """Positions are optional. Where given, they show whether the forces are in the reference's order and axes."""
    atoms, expected = frame.atoms, reference.atoms
    if not np.array_equal(atoms.numbers, expected.numbers):
        formula = expected.get_chemical_formula("reduce")
        return f"{frame.where}: the atoms of {reference.id} must be {formula}, in that order."
    if not atoms.positions.any():
        return None
    shifts = atoms.positions - expected.positions
    is_near = np.abs(shifts).max() < FARTHEST_ANGSTROM
    if is_near and find_mic(shifts, expected.cell, expected.pbc)[1].max() <= SAME_POSITION_ANGSTROM:
        return None
    return f"{frame.where}: the atoms of {reference.id} are moved or reordered. Evaluate the frame as it is given."
