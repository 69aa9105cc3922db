"""The files behind an artifact, wherever they are kept."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path

from builder.records.model import Artifact, is_remote
from builder.verification.remote import fetch_artifact
from scoring import limits
from scoring.errors import InputError, quoted
from scoring.files import inside, sha256
from scoring.readers.text import is_clutter


def local_path(root: Path, artifact: str) -> Path:
    path = inside(root, artifact)
    if not path.exists():
        raise InputError(f"{quoted(artifact)} is not in the repository. Commit it, or correct the path.")
    return path


def files_in(folder: Path, skipped: Sequence[str] = ()) -> dict[str, Path]:
    """The files under a folder by relative name, without hidden ones and those under a name in `skipped`."""
    if folder.is_file():
        return {folder.name: folder}
    files = {}
    for path in folder.rglob("*"):
        relative = path.relative_to(folder)
        if is_clutter(relative.as_posix()) or not set(relative.parts).isdisjoint(skipped):
            continue
        if path.is_symlink():
            raise InputError(f"{quoted(relative.as_posix())} is a link. Put the file itself there.")
        if path.is_file():
            files[relative.as_posix().encode(errors="replace").decode()] = path
        if len(files) > limits.FILES:
            raise InputError(f"The folder holds more than {limits.FILES:,} files. Leave out what is not scored.")
    return dict(sorted(files.items()))


def checksums(folder: Path, skipped: Sequence[str] = ()) -> dict[str, str]:
    return {name: sha256(path) for name, path in files_in(folder, skipped).items()}


def identity(root: Path, artifact: Artifact, skipped: Sequence[str] = ()) -> object:
    """What stands for an artifact's bytes without any download: its checksums, or else its address."""
    if not isinstance(artifact, str):
        first_keys = ("url", "sha256", "path")  # later ones count only where they are given, so that receipts hold
        return [{key: x for key, x in asdict(file).items() if key in first_keys or x} for file in artifact]
    return artifact if is_remote(artifact) else checksums(local_path(root, artifact), skipped)


@contextmanager
def opened(root: Path, artifact: Artifact, *, fetch: bool, downloads: Path | None = None) -> Iterator[Path]:
    """The artifact as a path on this machine. A remote one is there only inside the block."""
    if isinstance(artifact, str) and not is_remote(artifact):
        yield local_path(root, artifact)
        return
    with tempfile.TemporaryDirectory() as scratch:
        yield fetch_artifact(artifact, Path(scratch), fetch=fetch, downloads=downloads)
