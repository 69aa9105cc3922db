"""Reading a potential's predictions: extended XYZ, or a contribution to JARVIS-Leaderboard."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from pathlib import Path

import numpy as np

from scoring import limits
from scoring.errors import InputError, raise_problems
from scoring.kinds.potential.jarvis import jarvis_files
from scoring.kinds.potential.matching import in_reference_order
from scoring.kinds.potential.sources import Predictions, choose_predictions
from scoring.readers.frames import Frame, checked_value, parse_extxyz
from scoring.readers.ids import known_spelling, match_ids
from scoring.readers.tables import read_table
from scoring.readers.text import decompress, read_bytes

GPA_PER_EV_PER_CUBIC_ANGSTROM = 160.21766208


def read_predictions(path: Path, references: Sequence[Frame], train_ids: Callable[[], Collection[str]]) -> Predictions:
    if files := jarvis_files(path):
        return Predictions(_jarvis(files, references, train_ids), present="")
    if path.is_dir():
        raise InputError(f"{path.name} holds no JARVIS file (AI-MLFF-...). Give such a folder, or extended XYZ.")
    frames = parse_extxyz(decompress(read_bytes(path, limits.FILE_BYTES, path.name), path.name), path.name, keys={})
    return choose_predictions(in_reference_order(frames, references, path.name), references, path.name)


def _jarvis(
    files: dict[Path, str], references: Sequence[Frame], train_ids: Callable[[], Collection[str]]
) -> dict[str, list[np.ndarray]]:
    """Rows for training frames are passed over, and so are files that are about another dataset."""
    known = {frame.id: frame for frame in references}
    rows: dict[str, list[tuple[str, str, str]]] = defaultdict(list)
    for path, target in files.items():
        table = read_table(path, ["id", "prediction"])
        ids = [known_spelling(text, known) for text in table["id"]]
        if any(key in known for key in ids):
            skipped = () if all(key in known for key in ids) else train_ids()
            rows[target] += [
                (key, table["prediction"][row], table.at(row)) for row, key in enumerate(ids) if key not in skipped
            ]
    problems: list[str] = []
    predictions: dict[str, list[np.ndarray]] = {}
    for target, given in rows.items():
        ids, cells, places = map(list, zip(*given, strict=True))
        predictions[target] = []
        for row in match_ids(ids, list(known), f"The {target} files", places.__getitem__, problems):
            try:
                value = checked_value(target, re.split(r"\s*;\s*", cells[row]), len(known[ids[row]].atoms), places[row])
                predictions[target].append(value / GPA_PER_EV_PER_CUBIC_ANGSTROM if target == "stress" else value)
            except InputError as error:
                problems += error.problems
    raise_problems(problems)
    return predictions
