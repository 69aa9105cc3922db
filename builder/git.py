"""The little of git that `check` and `sync` need."""

import os
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from scoring.errors import InputError


def git(root: Path, *arguments: str, **environment: str) -> str:
    try:
        result = subprocess.run(["git", *arguments], cwd=root, env=os.environ | environment, capture_output=True)
    except FileNotFoundError as error:
        raise InputError("git is not installed. Install it, and run this in a clone.") from error
    if result.returncode:
        raise InputError(f"git {arguments[0]} failed: {' '.join(result.stderr.decode(errors='replace').split())}")
    return result.stdout.decode(errors="replace").rstrip("\n")


def merge_base(root: Path, ref: str) -> str:
    try:
        return git(root, "merge-base", "--end-of-options", ref, "HEAD")
    except InputError as error:
        remedy = "Name a branch or commit of this clone, and fetch its history if the clone is shallow."
        raise InputError(f"{ref!r} has no common ancestor with HEAD. {remedy}", *error.problems) from error


def changed_paths(root: Path, commit: str) -> set[str]:
    """What differs between a commit and the working tree, untracked files included, relative to the root."""
    tracked = git(root, "diff", "--name-only", "--no-renames", "--relative", "-z", commit, "--")
    untracked = git(root, "ls-files", "--others", "--exclude-standard", "-z")
    return set(f"{tracked}\0{untracked}".split("\0")) - {""}


@contextmanager
def checked_out(root: Path, commit: str) -> Iterator[Path]:
    """The root as it was at a commit, in a temporary folder. The repository's own index is not touched."""
    top, prefix = Path(git(root, "rev-parse", "--show-toplevel")), git(root, "rev-parse", "--show-prefix")
    with tempfile.TemporaryDirectory() as scratch:
        git(top, "read-tree", commit, GIT_INDEX_FILE=f"{scratch}/index")
        git(top, "checkout-index", "--all", f"--prefix={scratch}/tree/", GIT_INDEX_FILE=f"{scratch}/index")
        yield Path(scratch, "tree", prefix)
