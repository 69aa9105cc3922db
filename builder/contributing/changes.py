"""What a set of changed files means for a board."""

from collections.abc import Collection, Iterator
from pathlib import PurePosixPath

from builder.records.model import Record, is_remote
from builder.records.repository import WITHHELD, Repository
from builder.text import in_markdown
from builder.verification import receipts
from scoring.errors import listed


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
    if touched and (others := sorted(path for path in paths if not path.startswith("records/"))):
        yield f"Besides records, this changes code or other files: {listed(map(in_markdown, others))}."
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
        if record.method.id in foreign and not base.get(record.dataset, record.id):
            yield f"{in_markdown(record.key)} joins the existing page of the method {in_markdown(record.method.id)}."
