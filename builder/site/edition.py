"""Which state of which repository a site shows, so that it can be cited."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from builder.git import git
from builder.records.model import RECEIPTS
from builder.site.configuration import OWN, OWN_DOCS, USUAL
from scoring.errors import InputError

SOURCES = ("protocols", "records", "data", "docs", "site_src", USUAL, OWN, OWN_DOCS)  # what a site is made from
NOT_RECEIPTS = f":(exclude){RECEIPTS}"  # they follow from the rest
# A remote on the web or over SSH, as host and path. A user's name and password are left behind.
REMOTE = re.compile(
    r"(?:https?://(?:[^/]*@)?([\w.:-]+)/|(?:ssh://)?\w+@([\w.-]+)(?::\d+/|[:/]))([\w./-]+?)(?:\.git)?/?"
)


@dataclass(frozen=True)
class Edition:
    """Without git, all of it is empty."""

    commit: str = ""
    date: str = ""
    is_modified: bool = False
    repository_url: str = ""

    def __str__(self) -> str:
        if not self.commit:
            return "files that are not in git"
        return f"commit {self.commit[:12]} of {self.date}" + (", with uncommitted changes" if self.is_modified else "")


def working_tree(root: Path) -> Edition:
    """A board that merely lies inside another project's clone does not take that project's commit."""
    with suppress(InputError):
        if git(root, "ls-files", "--", "protocols"):
            changes = git(root, "status", "--porcelain", "--", *SOURCES, NOT_RECEIPTS, GIT_OPTIONAL_LOCKS="0")
            return Edition(*_commit_and_date(root, "HEAD"), bool(changes), _repository_url(root))
    return Edition(repository_url=_workflows_repository())


def at(root: Path, ref: str) -> Edition:
    try:
        return Edition(*_commit_and_date(root, ref), repository_url=_repository_url(root))
    except InputError as error:
        remedy = "Name a commit, a tag or a branch of this clone, and fetch its history if the clone is shallow."
        raise InputError(f"{ref!r} is no commit here. {remedy}", *error.problems) from error


def _commit_and_date(root: Path, ref: str) -> tuple[str, str]:
    commit = git(root, "rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}")
    return commit, git(root, "show", "--no-patch", "--no-show-signature", "--format=%cs", commit)


def _workflows_repository() -> str:
    name = os.environ.get("GITHUB_REPOSITORY")
    return f"{os.environ.get('GITHUB_SERVER_URL', 'https://github.com')}/{name}" if name else ""


def _repository_url(root: Path) -> str:
    remote = REMOTE.fullmatch(git(root, "config", "--default", "", "remote.origin.url"))
    return _workflows_repository() or (f"https://{remote[1] or remote[2]}/{remote[3]}" if remote else "")
