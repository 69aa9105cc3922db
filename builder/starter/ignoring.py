"""Making sure that git keeps a board's files, in a repository whose .gitignore has data/ or *.csv."""

import logging
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from builder.git import git
from builder.records.repository import read_repository
from builder.site.configuration import site_folder
from scoring.errors import InputError
from scoring.files import bundled

log = logging.getLogger(__name__)
HEADING = "# Matboard: a clone must have the board's files, and needs none that are built."
SAMPLES = ("a.csv", "a.json", "a.yaml", "a.csv.gz", "a.cif", "a.npz", "a.jsonl", "outputs/a.txt")


def keep_in_git(root: Path) -> None:
    """Lines are added to .gitignore only where they are needed, and none is changed."""
    if not shutil.which("git"):
        return
    with _asking_git(root) as is_ignored:
        lines = list(dict.fromkeys(_needed_lines(root, is_ignored)))
    if lines:
        with (root / ".gitignore").open("a", encoding="utf-8") as file:
            file.write("\n".join(["", HEADING, *lines, ""]))
        log.warning("These lines were added to .gitignore: %s", " ".join(lines))


def _needed_lines(root: Path, is_ignored: Callable[..., bool]) -> Iterator[str]:
    data = {Path(task.layout.data_dir) for _, task in read_repository(root).tasks() if task.layout.data_dir}
    for folder in ("protocols", "records", *sorted(path.as_posix() for path in data if (root / path).is_dir())):
        if not is_ignored(*(f"{folder}/{name}" for name in SAMPLES)):
            continue
        for parent in (path.as_posix() for path in reversed(Path(folder).parents[:-1])):
            if is_ignored(parent):  # git looks into no ignored folder, so it is opened, and all else in it ignored
                yield from (f"!/{parent}/", f"/{parent}/*")
        yield from (f"!/{folder}/", f"!/{folder}/**")
        if folder == "records":
            own = bundled(".gitignore").read_text(encoding="utf-8").splitlines()
            yield from (line for line in own if line.startswith("/records") or "partial" in line)
    if (root / ".gitignore").exists() and not is_ignored(f"{site_folder(root)}/index.html"):
        yield f"/{site_folder(root)}/"


@contextmanager
def _asking_git(root: Path) -> Iterator[Callable[..., bool]]:
    """Yields whether any of some paths is ignored, or would be once the folder is a repository."""

    def is_ignored(*paths: str) -> bool:
        with suppress(InputError):  # git fails if none is
            return bool(git(root, *repository, "check-ignore", "--no-index", "--", *paths))
        return False

    with tempfile.TemporaryDirectory() as scratch:
        repository: list[str] = []
        try:
            git(root, "rev-parse", "--git-dir")
        except InputError:
            git(root, "init", "--quiet", "--bare", scratch)
            repository = ["--git-dir", scratch, "--work-tree", "."]
        yield is_ignored
