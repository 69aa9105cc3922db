"""Scoring again, and storing the receipts."""

from collections.abc import Callable, Iterator, Sequence

from builder.boards import board_subjects
from builder.ranking.rows import judge
from builder.ranking.states import State
from builder.text import CONTROLS
from builder.verification.findings import Coverage
from builder.verification.inventory import Inventory
from builder.verification.receipts import Outcome, Receipt
from builder.verification.scheduler import compute_receipts
from builder.verification.store import ReceiptStore
from builder.verification.subjects import RowScores, Subject
from scoring.errors import InputError, KindError
from scoring.kinds.base import Options

# What became of a subject, beside the states of a row:
MEASURED, KEPT, FAILED = "measured", "kept", "failed"


def renew_all(
    inventory: Inventory, store: ReceiptStore, is_wanted: Callable[[Subject], bool], options: Options
) -> list[str]:
    """The rows first, since the boards' own receipts depend on their ranks. Receipts of nothing are removed."""
    subjects = inventory.subjects()
    states = list(renew(list(filter(is_wanted, subjects)), store, options))
    of_boards = board_subjects(inventory, store)
    states += renew(list(filter(is_wanted, of_boards)), store, options)
    store.remove_orphans([*subjects, *of_boards])
    return states


def renew(subjects: Sequence[Subject], store: ReceiptStore, options: Options) -> Iterator[str]:
    """Compute each receipt, store it, print what was found, and yield its state."""
    for subject, outcome in compute_receipts(subjects, options):
        if isinstance(outcome, Receipt):
            store.write(subject, outcome)
        state, remarks = _found(subject, outcome, store)
        print(CONTROLS.sub("", "\n          ".join([f"{state:<10}{subject.key}", *remarks])), flush=True)
        yield state


def _found(subject: Subject, outcome: Outcome, store: ReceiptStore) -> tuple[str, Sequence[str]]:
    if isinstance(outcome, Receipt) and isinstance(subject, RowScores):
        row = judge(subject.entry, outcome)
        return row.state, [*row.reasons, *row.warnings]
    if isinstance(outcome, Receipt):
        return MEASURED, outcome.findings.problems if isinstance(outcome.findings, Coverage) else []
    if isinstance(outcome, InputError):
        return State.INVALID, outcome.problems
    if isinstance(outcome, KindError):
        return FAILED, outcome.problems
    if store.read(subject):
        return KEPT, ["Its receipt stands, and could not be made again here.", *outcome.problems]
    return State.PENDING, outcome.problems
