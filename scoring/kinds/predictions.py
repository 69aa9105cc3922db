"""What the kinds share whose output is a prediction for each test item: a table, or a file of another leaderboard."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from scoring import limits
from scoring.data.dataset import Dataset
from scoring.errors import InputError, listed
from scoring.kinds.abilities import SharesOutputs
from scoring.protocols.model import Protocol, Task
from scoring.readers import jarvis, matbench, matbench_discovery
from scoring.readers.ids import match_ids
from scoring.readers.tables import TABLE_SUFFIXES, Table, parse_table, table_of
from scoring.readers.text import decompress, read_bytes

SUFFIXES = (".csv", ".json.gz", ".json", ".jsonl", *TABLE_SUFFIXES[1:])


class ReadsLeaderboardFiles(SharesOutputs):
    def served(self, protocol: Protocol, path: Path) -> dict[str, Path] | None:
        if path.is_dir() and (path / "results.json.gz").is_file():
            path = path / "results.json.gz"
        if path.is_dir():
            return jarvis.contribution_files(path) or None
        if (task := jarvis.task_of(path)) in protocol.tasks:
            return {str(task): path}
        with suppress(InputError):  # scoring will say what is wrong with the file
            if not path.name.endswith((".csv", ".csv.gz")) and matbench.is_results(content := _content(path)):
                return dict.fromkeys(matbench.Results(content, path.name).task_ids, path)
        return None


def _content(path: Path) -> bytes:
    return decompress(read_bytes(path, limits.FILE_BYTES, path.name), path.name)


def read_predictions(
    task: Task, data: Dataset, path: Path, required: Sequence[str], optional: Sequence[str], problems: list[str]
) -> tuple[Table, list[int]]:
    """The table, and its row for each test item. The columns are prefixes: 'pred' stands for pred_P of each property.

    Faults in the ids join `problems`, so that they are reported together with those in the values.
    """
    content, folds = _content(path), None
    if len(task.labels) == 1 and matbench.is_results(content):
        table, folds = _from_matbench(task, matbench.Results(content, path.name), path.name, "prob" in optional)
    elif len(task.labels) == 1 and matbench_discovery.is_analysis(content):
        ids, values = matbench_discovery.predictions(content, path.name)
        table = table_of(path.name, {"id": ids, f"pred_{task.properties[0]}": values})
    else:
        wanted, extra = ([f"{prefix}_{key}" for prefix in part for key in task.labels] for part in (required, optional))
        table = parse_table(content, path.name, ["id", *wanted], extra, _aliases(task, [*required, *optional]))
    test = data.split(task.test_split)
    rows = match_ids(table["id"], test.ids, table.name, table.at, problems)
    if folds and not problems:
        given, expected = list(map(folds.__getitem__, rows)), test.columns.get(task.folds or "", [])
        if given != expected:
            moved = [key for key, ours, theirs in zip(test.ids, expected, given, strict=False) if ours != theirs]
            problems.append(f"{path.name} has other folds than the task: {listed(moved) or 'all'}. Use the task's.")
    return table, rows


def _aliases(task: Task, prefixes: Sequence[str]) -> dict[str, list[str]]:
    aliases = {"id": [task.layout.id_column]}
    for label in task.labels.values():
        aliases |= {f"{prefix}_{label.id}": [f"{prefix}_{label.heading}"] for prefix in prefixes}
        if len(task.labels) == 1:
            aliases[f"pred_{label.id}"].append("prediction")
    return aliases


def _from_matbench(task: Task, results: matbench.Results, name: str, is_class: bool) -> tuple[Table, list[str]]:
    """The table, and the fold of each of its rows. A class is true or false, and any other number is a probability."""
    folds = results.folds(task.id)
    ids = [key for fold in folds.values() for key in fold.data]
    values = [value for fold in folds.values() for value in fold.data.values()]
    prefix = "prob" if is_class and not set(values) <= {True, False} else "pred"
    table = table_of(name, {"id": ids, f"{prefix}_{task.properties[0]}": values})
    return table, [number for number, fold in folds.items() for _ in fold.data]


def require_label_type(task: Task, properties: Sequence[str], wanted: str) -> None:
    for key in properties:
        if (found := task.labels[key].type) != wanted:
            raise InputError(f"the kind {task.kind} needs labels of the type {wanted}, and {key} has the type {found}.")


def training_labels(task: Task, data: Dataset, key: str) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For each fold, or for the whole test split: which items it tests, and the labels to learn from.

    A task with no training data has only the test labels themselves.
    """
    test = data.split(task.test_split)
    if task.folds and task.folds in test.columns:
        folds = np.array(test.columns[task.folds])
        yield from ((folds == fold, test.labels[key][folds != fold]) for fold in np.unique(folds))
    else:
        yield (
            np.ones(len(test.ids), bool),
            data.split(task.train_split if has_training(task, data) else task.test_split).labels[key],
        )


def has_training(task: Task, data: Dataset) -> bool:
    return bool(task.folds) or task.train_split in data.split_pins()
