"""Rows with the same outputs. The one that was here first keeps its place, and a copy gains nothing by it."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from builder.ranking.rows import Row
from builder.records.history import History


def by_fingerprint(rows: Sequence[Row]) -> dict[str, list[Row]]:
    alike = defaultdict(list)
    for row in rows:
        for fingerprint in row.fingerprints:
            alike[fingerprint].append(row)
    return alike


def with_copies_marked(rows: Sequence[Row], history: History) -> list[Row]:
    groups = [group for group in by_fingerprint(rows).values() if group[1:]]
    arrivals = {x.record.id: history.of_outputs(x.record, x.entry.task.id) for group in groups for x in group}
    marked = {row.record.id: row for row in rows}
    for group in groups:
        first = min(group, key=lambda row: arrivals[row.record.id])
        withheld = next((row for row in group if row.is_withheld), None)
        for key in (row.record.id for row in group):
            if arrivals[key] > arrivals[first.record.id]:
                marked[key] = replace(marked[key], copy_of=first.record.id)
            # A withheld copy must not take the rank from its original.
            if withheld and not marked[key].reasons and arrivals[key] >= arrivals[withheld.record.id]:
                reason = f"Its outputs are those of {withheld.record.id}, whose rank the maintainers withhold."
                marked[key] = replace(marked[key], reasons=(reason,), holds=(reason,))
    return [marked[row.record.id] if row.fingerprints else row for row in rows]
