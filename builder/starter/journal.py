"""Adding several files as one step. A journal lists them, so that what a killed run left can be taken back."""

import json
from collections.abc import Mapping
from pathlib import Path

from builder.records.write import write_json
from scoring.files import copy_file, remove_file, sha256


def add_files(journal: Path, files: Mapping[Path, Path]) -> None:
    """`files` has the source of each new file, in the order of writing. With the last one, the step is done."""
    write_json(journal, {str(target): sha256(source) for target, source in files.items()})
    try:
        for target, source in files.items():
            copy_file(source, target)
    finally:
        undo_unfinished(journal)


def undo_unfinished(journal: Path) -> None:
    """Only files that are still as they were written are removed."""
    if not journal.exists():
        return
    written = {Path(name): checksum for name, checksum in json.loads(journal.read_bytes()).items()}
    if not list(written)[-1].exists():
        for path, checksum in written.items():
            for partial in path.parent.glob(".*.partial") if path.is_relative_to(journal.parent) else ():
                partial.unlink()
            if not path.exists() or sha256(path) == checksum:
                remove_file(path, up_to=journal.parent if path.is_relative_to(journal.parent) else path.parent)
    journal.unlink()
