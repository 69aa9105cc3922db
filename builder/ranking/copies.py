"""Rows with the same outputs. The one whose scored content git had first is the original, and a copy gains nothing."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from builder.ranking.rows import Row
from builder.records.history import NEVER, History, Past
from builder.records.model import Record, local_folder
from builder.records.repository import Repository
from scoring.errors import MatboardError
from scoring.kinds import find_kind
from scoring.kinds.abilities import HasCompanions
from scoring.kinds.outputs import find_runs, output_files


@dataclass(frozen=True)
class Run:
    """What the scored content of one run is known by in git. A README or another run is no part of it."""

    fingerprint: str
    files: Sequence[str]  # the blob id of each, or its checksum if it is held elsewhere

    def arrival_in(self, past: Past) -> float:
        """Its files may have been saved again since, and then a receipt of that time has its fingerprint."""
        return min(past.arrival(self.fingerprint), max(map(past.arrival, self.files), default=NEVER))


def by_fingerprint(rows: Sequence[Row]) -> dict[str, list[Row]]:
    alike = defaultdict(list)
    for row in rows:
        for fingerprint in row.fingerprints:
            alike[fingerprint].append(row)
    return alike


def with_copies_marked(rows: Sequence[Row], history: History) -> list[Row]:
    groups = {fingerprint: group for fingerprint, group in by_fingerprint(rows).items() if len(group) > 1}
    shared = {row.record.id: row for group in groups.values() for row in group}
    arrivals = {key: _arrivals(row, history) for key, row in shared.items()}
    originals: dict[str, str] = {}
    for fingerprint, group in groups.items():
        # Within one commit, the record whose folder holds the outputs comes before one that points at them.
        order = {
            row.record.id: (arrivals[row.record.id][fingerprint], row.record.borrows_outputs(row.entry.task.id))
            for row in group
        }
        first = min(sorted(order), key=order.__getitem__)
        originals |= {key: first for key in order if order[key] > order[first]}
    return [replace(row, copy_of=originals.get(row.record.id)) if row.scored else row for row in rows]


def with_withheld_outputs_unranked(rows: Sequence[Row], repository: Repository) -> list[Row]:
    """Outputs stay withheld under a new id, also after the withheld record has replaced them."""
    if not rows:
        return []
    entry, history = rows[0].entry, repository.history
    withheld = [
        (record, history.past(record, entry.task.id))
        for record in repository.records
        if record.protocol == entry.protocol.version and repository.withholding(record, entry.task.id)
    ]
    present = {row.record.id: row.fingerprints for row in rows}

    def withheld_source(row: Row) -> Record | None:
        arrivals = _arrivals(row, history)
        for run in _runs(row, history):
            for record, past in withheld:
                theirs = run.arrival_in(past)
                has_had_it = theirs < NEVER or run.fingerprint in present.get(record.id, ())
                if has_had_it and theirs <= arrivals[run.fingerprint]:  # a withheld copy leaves its original alone
                    return record
        return None

    def checked(row: Row) -> Row:
        if row.reasons or not withheld or not (source := withheld_source(row)):
            return row
        reason = f"Its outputs are those of {source.id}, whose rank the maintainers withhold."
        return replace(row, reasons=(reason,), decisions=(reason,), copy_of=source.id)

    return [checked(row) for row in rows]


def _arrivals(row: Row, history: History) -> dict[str, float]:
    """By fingerprint: since when the row has had each of its runs."""
    past, outputs = history.past(row.record, row.entry.task.id), row.record.artifacts[row.entry.task.id]
    if local_folder(outputs):
        named = NEVER
    elif isinstance(outputs, str):
        named = past.arrival(outputs)
    else:
        named = max(past.arrival(text) for file in outputs for text in (file.location.pin, file.key) if text)
    return {run.fingerprint: min(run.arrival_in(past), named) for run in _runs(row, history)}


def _runs(row: Row, history: History) -> list[Run]:
    assert row.scored
    fingerprints = {name: fingerprint for name, fingerprint in row.scored.fingerprints.items() if fingerprint}
    if folder := local_folder(row.record.artifacts[row.entry.task.id]):
        paths = _local_files(row, row.entry.protocol.root / folder)
        return [Run(fingerprint, history.blob_ids(paths.get(name, []))) for name, fingerprint in fingerprints.items()]
    return [Run(fingerprint, _remote_files(row, name)) for name, fingerprint in fingerprints.items()]


def _local_files(row: Row, folder: Path) -> dict[str, list[Path]]:
    kind = find_kind(row.entry.task.kind)
    with suppress(MatboardError):
        return {name: list(output_files(kind, path).values()) for name, path in find_runs(kind, folder).items()}
    return {}


def _remote_files(row: Row, run: str) -> list[str]:
    assert row.receipt
    kind = find_kind(row.entry.task.kind)
    start = f"{run}/" if run else ""
    if not isinstance(kind, HasCompanions):
        start += f"{kind.output}."
    return [checksum for name, checksum in row.receipt.files.items() if name.startswith(start)]
