"""What a user can say of a table that is not laid out as the reader expects: its sheet, or its missing header."""

import csv
import io
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

from scoring import limits
from scoring.errors import InputError
from scoring.readers.tables import LINES_ABOVE_HEADER, Table, parse_table, readings
from scoring.readers.text import decompress, read_bytes
from scoring.readers.workbooks import is_workbook, sheets


def table_content(path: Path, sheet: str | None = None) -> bytes:
    """A file's unpacked content, or one sheet of a workbook as text."""
    content = decompress(read_bytes(path, limits.FILE_BYTES, path.name), path.name)
    if sheet is None:
        return content
    if not is_workbook(content):
        raise InputError(f"{path.name} is no workbook. Leave out --sheet.")
    (rows,) = sheets(content, path.name, LINES_ABOVE_HEADER, sheet)
    return _as_text((cells for _, cells in rows), ",")


def parse_headless(content: bytes, name: str, headings: Sequence[str] = ()) -> Table:
    """Every row of a table, under `headings`. By default its columns are called 1, 2 and so on."""
    cuts = []
    for delimiter, rows in readings(content, name):
        first = [cells for _, cells in islice(rows, LINES_ABOVE_HEADER)]
        widths = Counter(len(cells) for cells in first if any(cells)) or Counter([0])
        cuts.append((delimiter, widths.most_common(1)[0][0], chain(first, (cells for _, cells in rows))))
    if sum(width > 0 for delimiter, width, _ in cuts if not delimiter) > 1:
        raise InputError(f"{name} has several sheets. Name one with --sheet.")
    # Commas and spaces also occur within cells, so any other mark that cuts most rows is the delimiter.
    delimiter, width, cells = max(cuts, key=lambda cut: (cut[1] > 1, cut[0] != " ", cut[0] != ",", cut[1]))
    if headings and len(headings) != width:
        raise InputError(f"{name} has {width} columns, and {len(headings)} headings are given. Name each column.")
    names = list(headings) or [str(number + 1) for number in range(max(width, 1))]
    table = parse_table(_as_text(chain([names], cells), delimiter or ","), name, names)
    return replace(table, lines=[line - 1 for line in table.lines])


def _as_text(rows: Iterable[Sequence[str]], delimiter: str) -> bytes:
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, lineterminator="\n").writerows(rows)
    return text.getvalue().encode()
