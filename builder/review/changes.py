"""What a set of changed files means for a board."""

import os
from collections.abc import Collection, Iterator
from pathlib import PurePosixPath

from builder.records.model import Record, is_remote
from builder.records.repository import WITHHELD, Repository
from builder.text import in_markdown
from builder.verification import receipts
from builder.verification.remote import is_pinned
from scoring.errors import listed

GIT_FILES = (".gitattributes", ".gitignore", ".gitmodules")


def touched_records(repository: Repository, paths: Collection[str]) -> list[Record]:
    """The records whose file, outputs, evidence or receipts are among the paths."""
    changed = {part for path in map(PurePosixPath, paths) for part in (path, *path.parents)}

    def places(record: Record) -> Iterator[str]:
        yield from (record.path, f"{receipts.FOLDER}/{record.key}")
        for place in (*record.artifacts.values(), *record.evidence):
            if isinstance(place, str) and not is_remote(place):
                yield place.replace("\\", "/")

    return [record for record in repository.records if not changed.isdisjoint(map(PurePosixPath, places(record)))]


def notices(base: Repository, head: Repository, paths: Collection[str], author: str) -> Iterator[str]:
    """What a maintainer should look at, though it may be in order, as Markdown."""
    touched = touched_records(head, paths)
    if others := sorted(path for path in paths if not path.startswith("records/")):
        yield f"This changes code or other files that are no records: {listed(map(in_markdown, others))}."
    if WITHHELD in paths:
        yield f"This changes `{WITHHELD}`, which is the maintainers' list of withheld ranks."

    def is_own(record: Record) -> bool:
        return bool(author) and record.submitter.get("github", "").removeprefix("@").lower() == author.lower()

    for record in touched_records(base, paths):
        if not is_own(record):
            action = "changes" if head.get(record.dataset, record.id) else "removes"
            owner = record.submitter.get("github") or record.submitter.get("name")
            whose = f"which {in_markdown(owner)} submitted" if owner else "which names no submitter"
            yield f"This {action} the existing record {in_markdown(record.key)}, {whose}. Is it someone else's?"
    foreign = {record.method.id for record in base.records if not is_own(record)}
    for record in touched:
        before = base.get(record.dataset, record.id)
        if record.method.id in foreign and not (before and before.method.id == record.method.id):
            yield f"{in_markdown(record.key)} joins the existing page of the method {in_markdown(record.method.id)}."
        for place in _borrowed(record, before):
            yield f"{in_markdown(record.key)} names outputs outside its own folder: {in_markdown(place)}."


def _borrowed(record: Record, before: Record | None) -> set[str]:
    places = {x for x in record.artifacts.values() if isinstance(x, str) and not is_remote(x)}
    own = f"records/{record.key}"
    outside = {place for place in places if not PurePosixPath(place.replace("\\", "/")).is_relative_to(own)}
    return outside - set(before.artifacts.values() if before else ())


def refusals(base: Repository, head: Repository, paths: Collection[str]) -> Iterator[str]:
    """What would let the ranked bytes differ from the reviewed ones."""
    for path in sorted(paths):
        is_for_git = path.startswith("records/") and PurePosixPath(path).name.lower() in GIT_FILES
        if is_for_git and os.path.lexists(head.root / path):
            yield f"{path} would change how git stores the records and their receipts. Remove it."
    for record in touched_records(head, paths):
        before = base.get(record.dataset, record.id)
        for task, place in record.artifacts.items():
            if not is_pinned(place) and not (before and before.artifacts.get(task) == place):
                yield f"{record.path}: {place} could change after the review. Run: matboard pin {record.key}"
