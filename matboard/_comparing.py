"""Comparing methods with a board, and reading the predictions of its rows."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import ExitStack
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING, Any

from matboard._outputs import as_files
from matboard._tasks import Folder
from scoring.errors import InputError, UnavailableError, listed, quoted, suggestion
from scoring.kinds.base import Options

if TYPE_CHECKING:
    from pandas import DataFrame

    from builder.comparing.comparison import Comparison


def compare(
    dataset: str,
    task: str | Sequence[str],
    methods: Mapping[str, Any],
    *,
    against: str | Collection[str] | None = None,
    having: str | Sequence[str] | None = None,
    ids: Collection[object] | None = None,
    root: Folder = None,
    site: str | None = None,
    options: Options | None = None,
) -> "Comparison":
    """Rank your methods, taken as held out, with each other and the board's rows. Nothing is written.

    Each method is outputs as for `preview`, or a bare number. For several tasks it is a mapping of those by task.
    """
    from builder.comparing import comparison
    from builder.comparing.placing import Offered, Part
    from builder.comparing.published import published_boards

    tasks = list(dict.fromkeys(_as_list(task)))
    if not tasks or not isinstance(methods, Mapping):
        raise InputError("Give a task or several, and your methods by name, as in {'Mine': outputs}.")
    by_task = _by_task(methods, tasks)
    part = Part(_as_list(having), None if ids is None else frozenset(map(str, _as_list(ids))))
    with ExitStack() as files:
        offers = []
        for board in published_boards(dataset, tasks, Path(root) if root else None, site):
            offered: dict[str, Offered] = {}
            for name, outputs in by_task[board.task.id].items():
                if _is_number(outputs):
                    offered[name] = float(outputs)
                else:
                    offered[name] = files.enter_context(as_files(board.protocol, board.task, outputs))
            offers.append((board, offered))
        return comparison.compare(offers, None if against is None else _as_list(against), part, options or Options())


def _as_list(value: Any) -> list[Any]:
    if value is None:
        return []
    return [value] if isinstance(value, str) else list(value)


def _is_number(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def _by_task(methods: Mapping[str, Any], tasks: Sequence[str]) -> dict[str, dict[str, Any]]:
    """The outputs by task, then by method. A file that serves many tasks, as Matbench's does, goes to each."""
    if methods.keys() == set(tasks) and all(isinstance(value, Mapping) for value in methods.values()):
        return {task: {str(name): outputs for name, outputs in methods[task].items()} for task in tasks}
    by_task: dict[str, dict[str, Any]] = {task: {} for task in tasks}
    for name, outputs in methods.items():
        if _is_number(outputs) and len(tasks) > 1:
            raise InputError(f"{name}: one number cannot be the score on {listed(tasks)}. Give a mapping by task.")
        for task, own in (outputs if isinstance(outputs, Mapping) else dict.fromkeys(tasks, outputs)).items():
            if task not in by_task:
                raise InputError(f"{name}: {quoted(task)} is not among the tasks. {suggestion(str(task), tasks)}")
            by_task[task][str(name)] = own
    return by_task


def predictions(
    dataset: str, task: str, row: str, *, root: Folder = None, site: str | None = None, options: Options | None = None
) -> "DataFrame":
    """The items of a row, given by its id or its name, with `fold`, `run` and `probability` where there are any."""
    import pandas as pd

    from builder.comparing.published import published_boards

    (board,) = published_boards(dataset, [task], Path(root) if root else None, site)
    if not (key := board.find(row)):
        raise InputError(f"There is no row {quoted(row)} on this board. {suggestion(row, board.rows)}")
    runs = board.score_runs(key, options or Options())
    frames = [scores.to_frame().assign(**({"run": name} if len(runs) > 1 else {})) for name, scores in runs.items()]
    if (items := pd.concat(frames, ignore_index=True)).empty:
        raise UnavailableError(f"The kind {board.task.kind} gives no items.")
    if column := board.task.folds:
        split = board.data.split(board.task.test_split)
        items["fold"] = items["id"].map(dict(zip(split.ids, split.columns[column], strict=True)))
    return items
