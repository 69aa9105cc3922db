"""One lock for each board, which every command that writes to it takes."""

import logging
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from builder.records.repository import Repository, read_repository, writable_root
from scoring.files import digest

log = logging.getLogger(__name__)


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """The lock's file lies outside the folder, where git would see it, and which may be read-only."""
    name = f"matboard-{digest(str(folder.resolve()))[:32]}.lock"
    lock = FileLock(Path(tempfile.gettempdir(), name), mode=0o666)
    try:
        lock.acquire(timeout=0)
    except Timeout:
        log.info("Waiting for another command that is writing to %s.", folder)
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


@contextmanager
def locked_repository(root: Path | None) -> Iterator[Repository]:
    """The repository to write to, as it is once no other command is writing to it."""
    with locked(root := writable_root(root)):
        yield read_repository(root)
