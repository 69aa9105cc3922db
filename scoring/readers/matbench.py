"""Matbench's results.json.gz, which holds one submission's predictions for many tasks."""

import re
from dataclasses import dataclass, field
from typing import Any

import msgspec

from scoring.errors import InputError, blaming_input, listed

PREFIX = "matbench_"


@dataclass(frozen=True)
class Fold:
    data: dict[str, float | bool | None] = field(default_factory=dict)  # the predictions, by id
    scores: dict[str, Any] | None = None


@dataclass(frozen=True)
class _Task:
    results: dict[str, Fold]


@dataclass(frozen=True)
class _File:
    tasks: dict[str, msgspec.Raw] = field(default_factory=dict)  # parsed only when asked for
    dataset_name: str = ""  # in their place, in the file of a single task


def is_results(content: bytes) -> bool:
    return content.lstrip()[:1] == b"{" and b'"results"' in content and b'"fold_0"' in content


class Results:
    def __init__(self, content: bytes, name: str) -> None:
        self._name, self.size = name, len(content)
        if b"NaN" in content or b"Infinity" in content:  # which Python writes, and JSON lacks
            content = re.sub(rb"NaN|-?Infinity", b"null", content)
        file = self._decoded(content, _File)
        tasks = file.tasks or ({file.dataset_name: content} if file.dataset_name else {})
        self._tasks = {key.removeprefix(PREFIX): raw for key, raw in tasks.items()}

    @property
    def task_ids(self) -> list[str]:
        return list(self._tasks)

    def folds(self, task_id: str) -> dict[str, Fold]:
        """By the fold's number."""
        if (key := task_id.removeprefix(PREFIX)) not in self._tasks:
            raise InputError(f"{self._name} has no results for {task_id}. It has: {listed(self._tasks, most=13)}.")
        results = self._decoded(self._tasks[key], _Task).results
        return {name.removeprefix("fold_"): fold for name, fold in results.items()}

    def _decoded(self, content: Any, shape: type) -> Any:
        with blaming_input(lambda error: f"{self._name} is no sound Matbench results file ({error}). Write it again."):
            return msgspec.json.decode(content, type=shape)
