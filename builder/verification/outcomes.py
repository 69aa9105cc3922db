"""What is known of each subject, by its key, without any change to the repository."""

from collections.abc import Iterable, Mapping

from builder.verification.cache import read_cached, write_cached
from builder.verification.comparison import with_history_of
from builder.verification.receipts import Outcome, Receipt
from builder.verification.scheduler import compute_receipts
from builder.verification.store import ReceiptStore
from builder.verification.subjects import Subject
from scoring.errors import MatboardError, UnavailableError
from scoring.kinds import blaming_kind
from scoring.kinds.base import Options

Outcomes = Mapping[str, Outcome]


def read_outcomes(subjects: Iterable[Subject], store: ReceiptStore) -> dict[str, Outcome]:
    """Receipts that are committed or cached. Nothing is computed."""
    not_scored = UnavailableError("It was not scored for this report.")
    return {subject.key: _read_current(subject, store) or store.read(subject) or not_scored for subject in subjects}


def read_or_compute(subjects: Iterable[Subject], store: ReceiptStore, options: Options) -> dict[str, Outcome]:
    """What has no receipt of this release is computed into the cache. If that fails, an earlier release's stands."""
    outcomes: dict[str, Outcome] = {}
    due = []
    for subject in subjects:
        if receipt := _read_current(subject, store):
            outcomes[subject.key] = receipt
        elif obstacle := _obstacle(subject, options):
            outcomes[subject.key] = as_shown(subject, obstacle, store)
        else:
            due.append(subject)
    for subject, outcome in compute_receipts(due, options):
        if isinstance(outcome, Receipt):
            write_cached(subject, outcome)
        outcomes[subject.key] = as_shown(subject, outcome, store)
    return outcomes


def as_shown(subject: Subject, outcome: Outcome, store: ReceiptStore) -> Outcome:
    """A new receipt with its row's history. In place of an error, the stored receipt if that has not lapsed."""
    if isinstance(outcome, Receipt):
        return with_history_of(store.read_even_if_lapsed(subject), outcome)
    return store.read(subject) or outcome


def _read_current(subject: Subject, store: ReceiptStore) -> Outcome | None:
    if not store.is_due(subject):
        return store.read(subject)
    cached = read_cached(subject)
    return cached and as_shown(subject, cached, store)


def _obstacle(subject: Subject, options: Options) -> MatboardError | None:
    try:
        with blaming_kind(subject.task.kind):
            subject.require_reach(options)
    except MatboardError as error:
        return error
    return None
