"""Reading the predictions of a task whose output is a table with a row for each test item."""

from collections.abc import Sequence
from pathlib import Path

from scoring.data.dataset import Dataset
from scoring.errors import InputError
from scoring.protocols.model import Task
from scoring.readers.ids import match_ids
from scoring.readers.tables import Table, read_table


def read_predictions(
    task: Task, data: Dataset, path: Path, required: Sequence[str], optional: Sequence[str], problems: list[str]
) -> tuple[Table, list[int]]:
    """The table, and its row for each test item. The columns are prefixes: 'pred' stands for pred_P of each property.

    Faults in the ids join `problems`, so that they are reported together with those in the values.
    """
    aliases = {"id": [task.layout.id_column]}
    for label in task.labels.values():
        aliases |= {f"{prefix}_{label.id}": [f"{prefix}_{label.heading}"] for prefix in (*required, *optional)}
        if len(task.labels) == 1:
            aliases[f"pred_{label.id}"].append("prediction")
    columns = [[f"{prefix}_{key}" for prefix in prefixes for key in task.labels] for prefixes in (required, optional)]
    table = read_table(path, ["id", *columns[0]], columns[1], aliases)
    return table, match_ids(table["id"], data.split(task.test_split).ids, table.name, table.at, problems)


def require_label_type(task: Task, properties: Sequence[str], wanted: str) -> None:
    for key in properties:
        if (found := task.labels[key].type) != wanted:
            raise InputError(f"the kind {task.kind} needs labels of the type {wanted}, and {key} has the type {found}.")
