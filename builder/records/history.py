"""Which of two records was here first. Git says so, since the dates in records are their own claims."""

import math
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from builder.git import git
from builder.records.model import Record, is_remote
from scoring.errors import InputError


@dataclass(frozen=True)
class History:
    """An arrival is a count of the main line's commits. What git does not have arrives last, and all at once."""

    root: Path
    commit: str | None = None  # by default the working tree

    def of_record(self, record: Record) -> float:
        return self._last_change("--diff-filter=A", "--", record.path)

    def of_outputs(self, record: Record, task_id: str) -> float:
        """Since when the record has named these very outputs."""
        outputs = record.artifacts[task_id]
        if not isinstance(outputs, str):
            return max(self._last_change(f"-S{x.location.pin}", "--", record.path) for x in outputs[:20])
        named = self._last_change(f"-S{outputs}", "--", record.path)
        if is_remote(outputs):
            return named
        with suppress(InputError):
            if not self.commit and self._git("status", "--porcelain", "--", outputs):
                return math.inf
        return max(named, self._last_change("--", outputs))

    def _last_change(self, *selection: str) -> float:
        with suppress(InputError):
            options = ("-1", "--first-parent", "--no-renames", "--no-patch", "--format=%H")
            if commit := self._git("log", *options, self.commit or "HEAD", *selection):
                return int(self._git("rev-list", "--count", "--first-parent", commit))
        return math.inf

    def _git(self, *arguments: str) -> str:
        return git(self.root, *arguments, GIT_LITERAL_PATHSPECS="1", GIT_OPTIONAL_LOCKS="0")
