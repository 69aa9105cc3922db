"""A pull request against the rules of a contest, as they stood before it."""

from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from builder.git import git
from builder.records.contest import Sender, merged_submissions, new_submissions, used_by
from builder.records.repository import Repository
from scoring.errors import InputError


@dataclass(frozen=True)
class Ruling:
    text: str
    is_refusal: bool = True


def rulings(
    base: Repository, head: Repository, paths: Collection[str], commit: str, tip: str, author: str
) -> Iterator[Ruling]:
    """`commit` is where the branch began. Submissions are counted up to `tip`, so an old branch gains nothing."""
    for protocol in (protocol for protocol in base.catalogue.protocols.values() if protocol.contest):
        contest, sender = protocol.contest, _sender(head, commit, author)
        assert contest
        for record in (x for x in head.touched_by(paths) if x.protocol == protocol.version):
            if any(map(record.borrows_outputs, record.artifacts)):
                yield Ruling(f"{record.path}: in a contest, outputs lie in the record's own folder. Move them there.")
        new = Counter(x.task for x in new_submissions(head.root, protocol, sender, paths, commit, None))
        if new and contest.closes and datetime.now(UTC).date().isoformat() > contest.closes:
            yield Ruling(f"The contest {protocol.version} closed on {contest.closes}, and takes no more outputs.")
        elif new and contest.submissions:
            merged = merged_submissions(head.root, protocol, tip)
            for task, count in new.items():
                left = contest.submissions - used_by(sender, task, merged)
                limit = f"{protocol.version}/{task} allows each user {contest.submissions} submissions."
                if count > left:
                    yield Ruling(f"{limit} You have {max(left, 0)} left, and this makes {count}.")
                else:
                    yield Ruling(f"{limit} After this you have {left - count} left.", is_refusal=False)


def _sender(head: Repository, commit: str, author: str) -> Sender:
    """Before anything is committed, it is whoever git would name."""
    sender = Sender.of_commits(head.root, f"{commit}..HEAD", "" if "[bot]" in author else author)
    if sender.login or sender.addresses:
        return sender
    with suppress(InputError):
        address = git(head.root, "var", "GIT_AUTHOR_IDENT").partition("<")[2].partition(">")[0]
        return replace(sender, addresses=frozenset([address.lower()]))
    return sender
