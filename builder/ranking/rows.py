"""The state of each row: claims held against findings."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace

from builder.ranking.intervals import Interval
from builder.ranking.levels import Level, supported_level
from builder.records.model import NO_PROTOCOL, Record
from builder.records.repository import Entry
from builder.verification.findings import Refused, Scored
from builder.verification.receipts import Receipt
from builder.verification.verifier import Outcome, Verifier
from scoring.errors import InputError
from scoring.kinds import find_kind
from scoring.kinds.abilities import uses_potential
from scoring.protocols.model import Metric
from scoring.score import Metrics

RUN_FOLDERS = "Give each training run a folder of its own among the outputs: run-0, run-1 and so on."


@dataclass(frozen=True)
class Flag:
    """A fact that a check found. It changes no rank."""

    name: str
    text: str


@dataclass(frozen=True)
class Row:
    entry: Entry
    state: str  # verified, mismatch, invalid, pending or reported
    reasons: tuple[str, ...] = ()  # why it has no rank; a row without any is ranked
    receipt: Receipt | None = None
    holds: tuple[str, ...] = ()  # those of the reasons that are someone's decision
    is_withheld: bool = False
    level: Level = field(default_factory=Level)
    is_outdated: bool = False  # an earlier release made its receipt
    # Set by ranking:
    copy_of: str | None = None  # the id of an earlier row with the same outputs
    flags: tuple[Flag, ...] = ()
    rank: int | None = None
    rank_range: tuple[int, int] | None = None
    interval: Interval | None = None
    tied_with: tuple[str, ...] = ()  # the ids of the rows that it cannot be told from
    tied_with_leader: bool = False

    @property
    def record(self) -> Record:
        return self.entry.record

    @property
    def test_in_training(self) -> bool | None:
        return self.entry.task.id in self.record.seen_in_training or self.record.method.test_in_training

    @property
    def held_out_by(self) -> str | None:
        """'declaration', or 'rules': those of the benchmark that the row was taken from."""
        if self.test_in_training is not False:
            return None
        return "rules" if self.record.source and self.record.source.held_out_by_rules else "declaration"

    @property
    def scored(self) -> Scored | None:
        """What was recomputed, if anything was."""
        return self.receipt.findings if self.receipt and isinstance(self.receipt.findings, Scored) else None

    @property
    def fingerprints(self) -> list[str]:
        return sorted(set(filter(None, self.scored.fingerprints.values()))) if self.scored else []

    @property
    def claimed(self) -> Metrics:
        return self.record.results.get(self.entry.task.id, {})

    @property
    def claimed_spread(self) -> Metrics:
        return self.record.spread.get(self.entry.task.id, {})

    @property
    def metrics(self) -> Metrics:
        """The recomputed numbers where there are any, else the claimed ones."""
        return self.scored.metrics if self.scored else self.claimed

    @property
    def spread(self) -> Metrics:
        return self.scored.spread if self.scored else self.claimed_spread

    @property
    def n_runs(self) -> int:
        return len(self.scored.runs) if self.scored else self.record.n_runs or 1

    @property
    def score(self) -> float | None:
        return self.metrics.get(self.entry.task.headline.id)

    def differs_in(self, metric: Metric) -> bool:
        """Whether the record's claim for a metric differs from what was recomputed."""
        is_compared = self.state == "mismatch" and metric.id in self.claimed
        return is_compared and not metric.agree(self.claimed[metric.id], self.metrics.get(metric.id))

    @property
    def warnings(self) -> list[str]:
        return list(self.scored.warnings) if self.scored else []


def judge(entry: Entry, outcome: Outcome | None) -> Row:
    """The row of an entry. `outcome` is None if it has no outputs."""
    if entry.record.problems:
        return Row(entry, "invalid", entry.record.problems)
    if entry.record.protocol == NO_PROTOCOL:
        return Row(entry, "reported", ("These results were not obtained under this protocol.",))
    if outcome is None:
        return Row(entry, "reported", ("The record names no public outputs, so its numbers cannot be recomputed.",))
    if not isinstance(outcome, Receipt):
        return Row(entry, "invalid" if isinstance(outcome, InputError) else "pending", tuple(outcome.problems))
    if isinstance(outcome.findings, Refused):
        return Row(entry, "invalid", tuple(outcome.findings.problems), outcome)
    row = Row(entry, "verified", receipt=outcome)
    if differences := tuple(_differences(row)):
        return replace(row, state="mismatch", reasons=differences)
    if row.score is None:
        return replace(row, reasons=(f"Its outputs give no {entry.task.headline.id}, which the board ranks by.",))
    return row


def _differences(row: Row) -> Iterator[str]:
    if row.n_runs == 1 and any(row.claimed_spread.values()):
        yield f"A spread is claimed, and the outputs hold one run. {RUN_FOLDERS}"
    for prefix, claims, found in (("", row.claimed, row.metrics), ("The spread of ", row.claimed_spread, row.spread)):
        for name, claimed in claims.items():
            metric = row.entry.task.metrics[name]
            recomputed = found.get(name, 0.0 if prefix and row.n_runs == 1 and not claimed else None)
            if not metric.agree(claimed, recomputed):
                shown = "undefined" if recomputed is None else metric.format(recomputed)
                yield f"{prefix}{name} is claimed as {metric.format(claimed)}, and recomputed as {shown}."
    if row.record.n_runs not in (None, row.n_runs, row.scored and len(row.scored.fingerprints)):
        yield f"n_runs is claimed as {row.record.n_runs}, and the outputs hold {row.n_runs}. {RUN_FOLDERS}"


def _row(entry: Entry, verifier: Verifier) -> Row:
    if not entry.is_scorable:
        return judge(entry, None)
    row = judge(entry, verifier.best_known(subject := verifier.row_scores(entry)))
    return replace(row, is_outdated=row.receipt is not None and subject.is_outdated(row.receipt))


def record_rows(record: Record, verifier: Verifier, keys: Collection[str] | None = None) -> list[Row]:
    """The rows of a record, or those on the boards with `keys`. They are not yet ranked."""
    entries = [entry for entry in verifier.repository.entries(record) if keys is None or entry.board_key in keys]
    rows = [_row(entry, verifier) for entry in entries]
    states = [row.state for row in rows if uses_potential(find_kind(row.entry.task.kind), row.entry.task)]
    evidence = verifier.evidence(record)
    level = supported_level(record, states, verifier.best_known(evidence) if evidence else None)
    withheld = verifier.repository.withheld
    for index, row in enumerate(rows):
        reason = withheld.get(row.entry.key) or withheld.get(record.key)
        holds = [f"The maintainers withhold its rank: {reason}"] if reason else []
        holds += [f"Withdrawn: {record.withdrawn}"] if record.withdrawn else []
        rows[index] = replace(
            row, level=level, reasons=(*row.reasons, *holds), holds=tuple(holds), is_withheld=bool(reason)
        )
    return rows
