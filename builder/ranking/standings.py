"""Every board of a repository, ranked and checked."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace
from typing import TypeVar

from builder.ranking.boards import Board, rank
from builder.ranking.checks import checked
from builder.ranking.copies import with_copies_marked
from builder.ranking.rows import record_rows
from builder.verification.findings import Overlap, Yardstick
from builder.verification.receipts import Receipt
from builder.verification.subjects import Subject
from builder.verification.verifier import Verifier

Shape = TypeVar("Shape")


def all_boards(verifier: Verifier, keys: Collection[str] | None = None) -> list[Board]:
    """A board for each task of each version, or those with `keys`. The default version of a dataset comes first."""
    repository, rows = verifier.repository, defaultdict(list)
    for record in repository.records:
        if keys is None or any(entry.board_key in keys for entry in repository.entries(record)):
            for row in record_rows(record, verifier, keys):
                rows[row.entry.board_key].append(row)
    boards = []
    for protocol in (x for dataset in repository.catalogue.cards for x in repository.catalogue.versions(dataset)):
        for task in protocol.tasks.values():
            if keys is None or f"{protocol.version}/{task.id}" in keys:
                board = replace(
                    rank(protocol, task, with_copies_marked(rows[f"{protocol.version}/{task.id}"], repository.history)),
                    best_possible=_findings(verifier, verifier.best_possible(protocol, task), Yardstick),
                    baseline=_findings(verifier, verifier.baseline(protocol, task), Yardstick),
                    overlap=_findings(verifier, verifier.overlap(protocol, task), Overlap),
                )
                boards.append(checked(board))
    return boards


def _findings(verifier: Verifier, subject: Subject | None, shape: type[Shape]) -> Shape | None:
    outcome = subject and verifier.best_known(subject)
    return outcome.findings if isinstance(outcome, Receipt) and isinstance(outcome.findings, shape) else None
