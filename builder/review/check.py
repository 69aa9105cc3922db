"""The pull-request check."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

from builder import git
from builder.ranking.boards import Board
from builder.ranking.rows import Row
from builder.ranking.standings import all_boards
from builder.records.repository import read_repository
from builder.review import changes
from builder.review.versions import unversioned_changes
from builder.submitting.validation import record_faults
from builder.text import in_markdown
from builder.verification import receipts
from builder.verification.receipts import Receipt
from builder.verification.verifier import Verifier
from scoring.kinds.base import Options


@dataclass(frozen=True)
class Review:
    rows: list[tuple[Board, Row]]  # those of the changed records, ranked as they would be after the merge
    failures: list[str]
    notices: list[str]  # Markdown


def review(root: Path, base_ref: str, author: str, options: Options) -> Review:
    commit = git.merge_base(root, base_ref)
    paths = git.changed_paths(root, commit)
    head = read_repository(root)
    with git.checked_out(root, commit) as base_root:
        base = read_repository(base_root)
        known_problems = set(base.problems())
        failures = [] if head.catalogue.problems else list(unversioned_changes(base, head))
        failures += changes.refusals(base, head, paths)
        notices = list(changes.notices(base, head, paths, author))
    # A record that was broken before is not this change's fault, unless the change touches it.
    failures += [problem for problem in head.problems() if problem not in known_problems]

    verifier = Verifier(head, fetch=True, options=options)
    touched = changes.touched_records(head, paths)
    list(verifier.rescore_all(subject for record in touched for subject in verifier.record_subjects(record)))
    for record in touched:
        failures += [*record.problems, *record_faults(record, verifier)]
    failures += _unreproduced(verifier, paths)

    verifier.is_frugal = True
    touched_paths = {record.path for record in touched}
    boards = all_boards(verifier, {entry.board_key for record in touched for entry in head.entries(record)})
    rows = [(board, row) for board in boards for row in board.rows if row.record.path in touched_paths]
    for _, row in rows:
        if row.copy_of:
            notices.append(
                f"{in_markdown(row.entry.key)} has the same outputs as the earlier {in_markdown(row.copy_of)}."
            )
        if row.state in ("mismatch", "invalid") and not row.record.problems:
            remedy = " Claim what 'matboard score' prints." if row.state == "mismatch" else ""
            failures += [f"{row.entry.key}: {reason}{remedy}" for reason in row.reasons]
    return Review(rows, list(dict.fromkeys(failures)), notices)


def _unreproduced(verifier: Verifier, paths: Collection[str]) -> Iterator[str]:
    root = verifier.repository.root
    subjects = {verifier.path(subject): subject for subject in verifier.subjects()}
    for path in sorted(path for path in paths if path.startswith(receipts.FOLDER) and (root / path).exists()):
        subject = subjects.get(root / path)
        stored, fresh = (verifier.committed_receipt(subject), verifier.rescore(subject)) if subject else (None, None)
        if not (stored and isinstance(fresh, Receipt) and fresh.reproduces(stored)):
            yield f"{path}: this receipt could not be reproduced. Leave it out: receipts are written after the merge."
