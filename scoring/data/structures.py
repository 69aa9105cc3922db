"""The structures that a task pins apart from its labels. Scoring never reads them, so no receipt is bound to them."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from scoring import limits
from scoring.data.dataset import Dataset, Split
from scoring.data.sources import obtain
from scoring.errors import MatboardError, UnavailableError, blaming_input, listed
from scoring.protocols.data import StructureFile
from scoring.readers.formulas import formula_key
from scoring.readers.structure_files import READERS, Crystal
from scoring.readers.text import decompress, read_bytes

Crystals = Mapping[str, Crystal]  # by id


def pinned_crystals(data: Dataset) -> Crystals:
    """From the first of the task's files that is in reach and has the task's own crystals."""
    return data.derived("structures", lambda: _first_that_fits(data))


def _first_that_fits(data: Dataset) -> Crystals:
    assert data.task
    splits, failures = [data.split(name) for name in data.split_names()], []
    for file in data.task.structure_files:
        try:
            return _checked(_read(file, fetch=data.fetch), splits, file)
        except MatboardError as error:
            failures += error.problems
    raise UnavailableError(f"The structures of {data.task.id} cannot be had.", *failures)


def _read(file: StructureFile, *, fetch: bool) -> list[Crystal]:
    name, path = file.location.url, obtain([file.location], fetch=fetch)[1]
    content = decompress(read_bytes(path, limits.FILE_BYTES, name), name, file.location.member, limits.STRUCTURES_BYTES)
    with blaming_input(lambda error: f"{name} is not in the format {file.format} ({error!r})."):
        return READERS[file.format](content, file)


def _checked(crystals: Sequence[Crystal], splits: Sequence[Split], file: StructureFile) -> Crystals:
    ids, name = sorted({key for split in splits for key in split.ids}), file.location.url
    if crystals and crystals[0].id is None:
        if len(crystals) != len(ids):
            raise UnavailableError(f"{name} has {len(crystals):,} structures, and the task has {len(ids):,} items.")
        by_id = dict(zip(ids, crystals, strict=True))
    else:
        by_id = {str(crystal.id): crystal for crystal in crystals}
    if missing := [key for key in ids if key not in by_id]:
        raise UnavailableError(f"{name} lacks the task's ids {listed(missing, most=3)}.")
    if others := sorted({key for split in splits for key in _disagreeing(by_id, split, file)}):
        raise UnavailableError(f"{name} has other formulas or labels than the task for {listed(others, most=3)}.")
    return {key: by_id[key] for key in ids}


def _disagreeing(crystals: Crystals, split: Split, file: StructureFile) -> Iterator[str]:
    for key, formula in zip(split.ids, split.formulas or (), strict=False):
        if formula_key(formula) != formula_key(crystals[key].cell.formula):
            yield key
    if file.label:
        for key, label in zip(split.ids, next(iter(split.labels.values())).tolist(), strict=True):
            if not _is_same_label(crystals[key].label, label):
                yield key


def _is_same_label(theirs: Any, ours: float | str) -> bool:
    if isinstance(ours, str):
        return str(theirs).lower() == ours.lower()
    try:
        return math.isclose(float(theirs), ours, rel_tol=1e-6, abs_tol=1e-9)
    except (TypeError, ValueError):
        return False


def formulas_of(data: Dataset, split: Split) -> list[str] | None:
    """Those of the labels' own file, or else of the pinned structures, which this may download."""
    assert data.task
    if split.formulas or not data.task.structure_files:
        return split.formulas
    crystals = pinned_crystals(data)
    return [crystals[key].cell.formula for key in split.ids]
