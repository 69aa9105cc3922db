"""Checks that look at a board's rows together. They state facts, and change no rank."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from builder.ranking.rows import Flag, Row


def flagged(rows: Sequence[Row]) -> list[Row]:
    weights = Counter(model for row in rows if row.receipt for model in row.receipt.models.items())
    return [replace(row, flags=tuple(_other_weights(row, weights))) for row in rows]


def _other_weights(row: Row, weights: Counter[tuple[str, str]]) -> Iterator[Flag]:
    for name, checksum in row.receipt.models.items() if row.receipt else ():
        if others := sum(count for model, count in weights.items() if model[0] == name and model[1] != checksum):
            yield Flag(
                "other weights",
                f"It was scored with the weights {checksum[:12]} of {name}, and {others} of this board's rows with "
                "other weights, so their scores may not be comparable.",
            )
