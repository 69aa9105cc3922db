"""The names of JARVIS-Leaderboard's files of predicted properties and classes."""

import re
from pathlib import Path

from scoring.readers.text import is_clutter

NAME = re.compile(r"AI-SingleProperty(?:Prediction|Class)-(.+)-([^-]+)-test-(?:mae|acc)\.csv(?:\.zip)?")
CLASS_SUFFIX = "_class"  # a property can be both a number and a class, and task ids must differ


def task_of(path: Path) -> str | None:
    """The id of the task that a file is named for."""
    match = NAME.fullmatch(path.name)
    return match and f"{match[2]}_{match[1]}{CLASS_SUFFIX * path.name.startswith('AI-SinglePropertyClass')}"


def contribution_files(folder: Path) -> dict[str, Path]:
    """By task. Where a table lies beside its zip, the zip is the contribution."""
    files = (path for path in sorted(folder.glob("AI-*")) if path.is_file() and not is_clutter(path.name))
    return {task: path for path in files if (task := task_of(path))}
