"""Scoring again: to renew a receipt, or to see whether it has drifted."""

import logging
from collections.abc import Iterator, Sequence

from builder.ranking.rows import judge
from builder.text import CONTROLS
from builder.verification.findings import Coverage, Scored
from builder.verification.receipts import ARITHMETIC_NOISE, Receipt, have_same_findings
from builder.verification.subjects import RowScores, Subject
from builder.verification.verifier import Verifier
from scoring.data.secrets import secret_file
from scoring.errors import BusyError, InputError, KindError, listed

log = logging.getLogger(__name__)


def renew(verifier: Verifier, subject: Subject) -> str:
    """Examine a subject, store its receipt, print what was found, and return the state."""
    outcome = verifier.rescore(subject)
    remarks: Sequence[str]
    if isinstance(outcome, Receipt):
        verifier.commit_receipt(subject, outcome)
        state, remarks = "measured", outcome.findings.problems if isinstance(outcome.findings, Coverage) else []
        if isinstance(subject, RowScores):
            row = judge(subject.entry, outcome)
            state, remarks = row.state, [*row.reasons, *row.warnings]
    elif isinstance(outcome, InputError | KindError):
        state, remarks = "invalid" if isinstance(outcome, InputError) else "failed", outcome.problems
    elif verifier.committed_receipt(subject):
        state, remarks = "kept", ["Its receipt stands, and could not be made again here.", *outcome.problems]
    else:
        state, remarks = "pending", outcome.problems
    print(CONTROLS.sub("", "\n          ".join([f"{state:<10}{subject.key}", *remarks])), flush=True)
    return state


def drift(verifier: Verifier, subject: Subject) -> Iterator[str]:
    """How today's findings differ from a receipt that still holds. Scores may move within their tolerance."""
    if not (committed := verifier.committed_receipt(subject)):
        return
    if subject.task.is_secret and not secret_file(str(subject.task.layout.sources[subject.task.test_split].secret)):
        return
    fresh = verifier.rescore(subject)
    if isinstance(fresh, BusyError):
        log.warning("%s was not checked. %s", subject.key, fresh)
        return
    if not isinstance(fresh, Receipt):
        yield f"cannot be scored again. {' '.join(fresh.problems)}"
        return
    for what, before, now in (("files", committed.files, fresh.files), ("models", committed.models, fresh.models)):
        if changed := sorted(name for name in {*before, *now} if before.get(name) != now.get(name)):
            yield f"these {what} have changed: {listed(changed)}."
    old, new = committed.findings, fresh.findings
    if isinstance(old, Scored) and isinstance(new, Scored):
        for name, metric in subject.task.metrics.items():
            if not metric.agree(old.metrics[name], new.metrics[name]):
                yield f"{name} was {metric.format(old.metrics[name])}, and is now {metric.format(new.metrics[name])}."
    elif isinstance(subject, RowScores):
        if type(old) is not type(new):  # outputs that are still refused may be so in other words
            yield f"its outputs are now {'accepted' if isinstance(new, Scored) else 'refused'}."
    elif not have_same_findings(committed, fresh, ARITHMETIC_NOISE):
        yield "its findings have changed."
