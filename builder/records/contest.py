"""Who has submitted how often to a contest. Git says so, since a record can name anyone."""

import os
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from builder.git import git
from scoring.errors import InputError
from scoring.protocols.model import Protocol
from scoring.readers.documents import SUFFIXES, parse_document

MERGE = re.compile(r"Merge pull request #\d+ from ([\w-]+)/")  # as GitHub writes it
HIDDEN_ADDRESS = re.compile(r"(?:\d+\+)?([\w-]+)@users\.noreply\.github\.com")


@dataclass(frozen=True)
class Sender:
    login: str = ""  # as GitHub gave it. An author's address is only as its author set it.
    addresses: frozenset[str] = frozenset()

    @classmethod
    def of_commits(cls, root: Path, commits: str, login: str = "") -> "Sender":
        addresses = git(root, "log", "--no-merges", "--format=%ae", commits).lower().split()
        return cls(login.lower(), frozenset(address for address in addresses if "[bot]" not in address))

    def is_same(self, other: "Sender") -> bool:
        if self.login and other.login:
            return self.login == other.login
        return not self._names.isdisjoint(other._names)

    @property
    def _names(self) -> set[str]:
        logins = (match[1] for address in self.addresses if (match := HIDDEN_ADDRESS.fullmatch(address)))
        return {self.login, *self.addresses, *logins} - {""}


@dataclass(frozen=True)
class Submission:
    """New outputs for one task of one record. Replacing, withdrawing or deleting them takes none back."""

    sender: Sender
    record: str
    task: str


def merged_submissions(root: Path, protocol: Protocol, tip: str) -> list[Submission]:
    """The oldest first. Without git there are none."""
    submissions: list[Submission] = []
    with suppress(InputError):
        folder = f"records/{protocol.card.id}"
        log = git(root, "log", "--first-parent", "--reverse", "--format=%H %P%x09%s", tip, "--", folder)
        for line in log.splitlines():
            hashes, _, subject = line.partition("\t")
            commit, *parents = hashes.split()
            if parents:  # a first commit is the maintainers'
                sender = Sender.of_commits(root, f"{parents[0]}..{commit}", _fork_owner(subject))
                paths = git(
                    root, "diff", "--name-only", "--no-renames", "--relative", "-z", parents[0], commit, "--", folder
                )
                submissions += new_submissions(root, protocol, sender, paths.split("\0"), parents[0], commit)
    return submissions


def _fork_owner(subject: str) -> str:
    """A branch of the board's own repository says nothing of who made it."""
    owner = match[1] if (match := MERGE.match(subject)) else ""
    is_own = owner.lower() == os.environ.get("GITHUB_REPOSITORY_OWNER", "").lower()
    return "" if is_own or re.search(r"/submission-\d+$", subject) else owner


def new_submissions(
    root: Path, protocol: Protocol, sender: Sender, paths: Collection[str], before: str, after: str | None
) -> Iterator[Submission]:
    """What changed between two commits. For `after`, None is the working tree."""
    folder = PurePosixPath("records", protocol.card.id)
    changed = [PurePosixPath(path) for path in paths if PurePosixPath(path).is_relative_to(folder)]
    names = {path.relative_to(folder).parts[0] for path in changed}
    for record in sorted({Path(name).stem if name.endswith(SUFFIXES) else name for name in names}):
        old, new = (_artifacts(root, protocol, f"{folder}/{record}", commit) for commit in (before, after))
        for task, place in new.items():
            has_new_files = isinstance(place, str) and any(x.is_relative_to(place.replace("\\", "/")) for x in changed)
            if has_new_files or old.get(task) != place:
                yield Submission(sender, record, task)


def _artifacts(root: Path, protocol: Protocol, stem: str, commit: str | None) -> dict:
    for path in (stem + suffix for suffix in SUFFIXES):
        with suppress(InputError, OSError):
            content = (root / path).read_bytes() if commit is None else git(root, "show", f"{commit}:./{path}").encode()
            record = parse_document(content, path, Path(path).suffix)
            is_entry = record.get("protocol") == protocol.version and isinstance(record.get("artifacts"), dict)
            return record["artifacts"] if is_entry else {}
    return {}


def used_by(sender: Sender, task: str, submissions: Collection[Submission]) -> int:
    return sum(each.task == task and each.sender.is_same(sender) for each in submissions)


def beyond_the_limit(root: Path, protocol: Protocol, tip: str) -> set[tuple[str, str]]:
    """The records and tasks whose present outputs are. Pull requests that were open together each pass their check."""
    if not (protocol.contest and protocol.contest.submissions):
        return set()
    merged = merged_submissions(root, protocol, tip)
    numbers = {(x.record, x.task): used_by(x.sender, x.task, merged[: place + 1]) for place, x in enumerate(merged)}
    return {key for key, number in numbers.items() if number > protocol.contest.submissions}
