"""Which files are a task's outputs."""

from collections.abc import Sequence
from pathlib import Path

from scoring.errors import InputError, listed
from scoring.files import inside
from scoring.kinds.abilities import HasCandidates, HasCompanions
from scoring.kinds.base import TaskKind


def is_output(kind: TaskKind, path: Path) -> bool:
    return path.is_file() or (path.is_dir() and isinstance(kind, HasCompanions) and kind.takes_folder(path))


def report_names(kind: TaskKind) -> Sequence[str]:
    return kind.report_names if isinstance(kind, HasCompanions) else ()


def evidence_name(kind: TaskKind) -> str | None:
    return kind.evidence_name if isinstance(kind, HasCandidates) else None


def file_name(kind: TaskKind, path: Path) -> str:
    """What an output file is called inside an outputs folder."""
    return kind.output + next((end for end in kind.suffixes if path.name.lower().endswith(end)), kind.suffixes[0])


def output_files(kind: TaskKind, path: Path) -> dict[str, Path]:
    """What scoring reads of the output at `path`, and nothing else that lies beside it, by its name in a folder."""
    folder, files = (path, {}) if path.is_dir() else (path.parent, {file_name(kind, path): path})
    companions = kind.companions(path) if isinstance(kind, HasCompanions) else ()
    return files | {name: inside(folder, name) for name in companions}


def find_runs(kind: TaskKind, folder: Path) -> dict[str, Path]:
    """The output of each run: the folder's own under the name '', or one for each `run-*` subfolder."""
    names = [kind.output + suffix for suffix in kind.suffixes]
    runs = {path.name: path for path in sorted(folder.glob("run-*")) if path.is_dir()}
    if runs and any((folder / name).exists() for name in names):
        raise InputError(f"The outputs folder has both a {kind.output} file and run-* folders. Keep one or the other.")
    files = {}
    for run, place in (runs or {"": folder}).items():
        found = [name for name in names if (place / name).is_file()]
        if not found and is_output(kind, place):
            files[run] = place
            continue
        if len(found) != 1:
            held = listed(found) or f"no {names[0]}"
            raise InputError(f"{run or 'The outputs folder'} holds {held}. It needs exactly one {kind.output} file.")
        files[run] = place / found[0]
    return files
