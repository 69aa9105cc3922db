"""The rows of an Excel workbook's sheets, read only as far as they are asked for."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any

from scoring import limits
from scoring.errors import InputError, blaming_input, listed, quoted

Row = tuple[int, list[str]]  # the line on which it starts, and its cells


def is_workbook(content: bytes) -> bool:
    return content.startswith(b"PK") and b"xl/workbook.xml" in content


def sheets(content: bytes, name: str, header_rows: int, only: str | None = None) -> Iterator[Iterator[Row]]:
    import openpyxl

    with _reading(name):
        worksheets = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True).worksheets
    if len(worksheets) > limits.GROUPS:
        raise InputError(f"{name} has more than {limits.GROUPS} sheets. Keep the one with the table.")
    if only is not None:
        titles = [sheet.title for sheet in worksheets]
        if not (worksheets := [sheet for sheet in worksheets if sheet.title.casefold() == only.casefold()]):
            raise InputError(f"{name} has no sheet {quoted(only)}. It has {listed(titles)}.")
    return (_rows(sheet, name, header_rows) for sheet in worksheets)


@contextmanager
def _reading(name: str) -> Iterator[None]:
    with (
        blaming_input(lambda error: f"{name} cannot be read as a workbook ({error}). Save it as CSV."),
        warnings.catch_warnings(action="ignore"),
    ):
        yield


def _rows(sheet: Any, name: str, header_rows: int) -> Iterator[Row]:
    """openpyxl pads each row up to its last cell, so what lies to the right of every possible header is not read."""
    with _reading(name):
        sheet.reset_dimensions()  # some programs declare a wrong size
        top = [_cells(row) for row in islice(sheet.iter_rows(values_only=True), header_rows)]
        width = max(map(len, top), default=0)
        rest = sheet.iter_rows(min_row=header_rows + 1, max_col=max(width, 1), values_only=True)
    yield from enumerate(top, start=1)
    line = header_rows
    while len(top) == header_rows:
        with _reading(name):
            chunk = [_cells(row) for row in islice(rest, 1000)]
        if not chunk:
            return
        yield from enumerate(chunk, start=line + 1)
        line += len(chunk)
        if line * width > limits.CELLS:
            raise InputError(f"{name} has more than {limits.CELLS:,} cells. Leave out what is not scored.")


def _cells(row: tuple[Any, ...]) -> list[str]:
    """Up to the last that holds something."""
    if row.count(None) == len(row):
        return []
    last = next(index for index in range(len(row) - 1, -1, -1) if row[index] is not None)
    return ["" if value is None else str(value) for value in row[: last + 1]]
