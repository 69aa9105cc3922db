"""The one reader for tables: any delimiter, encoding or compression, and Excel workbooks."""

import csv
import io
import math
import re
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import numpy as np

from scoring import limits
from scoring.errors import InputError, blaming_input, listed, quoted, raise_problems
from scoring.readers.numbers import MISSING, decimal_mark, parse_number, plain_numbers
from scoring.readers.text import decode, decompress, is_workbook, read_bytes

Row = tuple[int, list[str]]  # the line on which it starts, and its cells
DELIMITERS = (",", ";", "\t", "|")
LINES_ABOVE_HEADER = 100
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".csv.gz", ".csv.zip", ".gz", ".zip")
Aliases = Mapping[str, Sequence[str]]


@dataclass(frozen=True)
class Table:
    """The wanted columns of a file, as text, and the line on which each row stands."""

    name: str
    lines: list[int]
    columns: dict[str, list[str]]
    delimiter: str = ","
    headings: Sequence[str] = ()  # of all columns, as written
    place: str = "line"  # what `lines` counts

    def __len__(self) -> int:
        return len(self.lines)

    def __getitem__(self, column: str) -> list[str]:
        return self.columns[column]

    def at(self, row: int) -> str:
        return f"{self.name}, {self.place} {self.lines[row]}"

    def select(self, rows: Sequence[int]) -> "Table":
        columns = {column: [cells[row] for row in rows] for column, cells in self.columns.items()}
        return Table(self.name, [self.lines[row] for row in rows], columns, self.delimiter, self.headings, self.place)

    def numbers(
        self, column: str, problems: list[str] | None = None, largest: float = math.inf, *, allow_missing: bool = False
    ) -> np.ndarray:
        """A column's values. Each cell that is not a finite number up to `largest` in size is a problem.

        They join `problems` if that is given, and else raise InputError. With `allow_missing`, a missing value is NaN.
        """
        if (plain := plain_numbers(self[column])) is not None and (np.abs(plain) < largest).all():
            return plain
        found = [] if problems is None else problems
        mark = decimal_mark(self[column], self.delimiter)
        values = np.full(len(self), np.nan)
        for row, cell in enumerate(self[column]):
            if allow_missing and cell.lower() in MISSING:
                continue
            try:
                values[row] = value = parse_number(cell, mark)
                if not math.isfinite(value):
                    raise ValueError(f"is {'not finite' if cell else 'empty'}. Give a finite number for every row")
                if abs(value) > largest:
                    raise ValueError(f"is absurdly large (the limit here is {largest:g}). Check the model's output")
            except ValueError as error:
                found.append(f"{self.at(row)}: {column} {quoted(cell)} {error}.")
        raise_problems(found if problems is None else [])
        return values


def table_of(name: str, columns: Mapping[str, Sequence[object]]) -> Table:
    """A table of values that were read from another format. None is an empty cell."""
    cells = {key: ["" if value is None else str(value) for value in values] for key, values in columns.items()}
    return Table(name, list(range(1, 1 + max(map(len, cells.values()), default=0))), cells, place="entry")


def read_table(
    path: Path, required: Sequence[str], optional: Sequence[str] = (), aliases: Aliases | None = None
) -> Table:
    """Read the named columns. `aliases` gives other headings for a column, used where its own is absent."""
    content = decompress(read_bytes(path, limits.FILE_BYTES, path.name), path.name)
    return parse_table(content, path.name, required, optional, aliases)


def parse_table(
    content: bytes,
    name: str,
    required: Sequence[str],
    optional: Sequence[str] = (),
    aliases: Aliases | None = None,
) -> Table:
    found = []
    nearest: tuple[list[str], list[str]] = (list(required), [])  # the missing columns, and the row that lacks them
    for delimiter, rows in _readings(content, name):
        for line, header in islice(rows, LINES_ABOVE_HEADER):
            places = _places(header, [*required, *optional], aliases or {})
            missing = [column for column in required if column not in places]
            if not missing:
                found.append((len(places), delimiter, line, header, places, rows))
                break
            if (len(missing), -len(header)) < (len(nearest[0]), -len(nearest[1])):
                nearest = (missing, header)
    if not found:
        missing, header = nearest
        seen = f"Its header seems to be: {listed(map(quoted, header))}." if any(header) else "It is empty."
        raise InputError(f"{name} has no column {listed(missing)}. {seen} It needs the columns {listed(required)}.")
    if sum(not delimiter for _, delimiter, *_ in found) > 1:
        raise InputError(f"{name} has several sheets with the columns {listed(required)}. Keep only one.")
    _, delimiter, line, header, places, rows = max(found, key=lambda reading: reading[0])
    twice = [column for column, indices in places.items() if len(indices) > 1]
    raise_problems([f"{name}, line {line}: the column {column} appears twice. Keep one." for column in twice])
    table = _collect(name, delimiter, len(header), {column: indices[0] for column, indices in places.items()}, rows)
    return replace(table, headings=header)


def parse_whole_table(content: bytes, name: str, *known: str) -> Table:
    """Every column that has a heading. The header is the first row with the `known` ones."""
    headings = parse_table(content, name, known).headings
    return parse_table(content, name, [heading for heading in headings if heading])


def _heading(text: str) -> str:
    return re.sub(r"[\s_-]+", "_", text.strip("\ufeff\u200b# \t\u00a0").casefold())


def _places(header: list[str], columns: list[str], aliases: Aliases) -> dict[str, list[int]]:
    headings = [_heading(cell) for cell in header]
    places = {}
    for column in columns:
        for wanted in map(_heading, (column, *aliases.get(column, ()))):
            if wanted in headings:
                places[column] = [index for index, heading in enumerate(headings) if heading == wanted]
                break
    return places


def _collect(name: str, delimiter: str, width: int, places: dict[str, int], rows: Iterable[Row]) -> Table:
    table = Table(name, [], {column: [] for column in places}, delimiter)
    problems = []
    for line, cells in rows:
        if not any(cells) or (cells[0].startswith("#") and not any(cells[1:])):
            continue
        if any(cells[width:]) and delimiter:
            problems.append(
                f"{name}, line {line}: {len(cells)} cells under {width} headings. "
                f"Put quotes around a cell that holds {delimiter!r}, and write numbers with a decimal point."
            )
        table.lines.append(line)
        for column, index in places.items():
            table[column].append(cells[index] if index < len(cells) else "")
        if len(table) > limits.ROWS:
            raise InputError(f"{name} has more than {limits.ROWS:,} rows. Leave out those that are not scored.")
    raise_problems(problems)
    return table


def _readings(content: bytes, name: str) -> Iterator[tuple[str, Iterator[Row]]]:
    """Each way to cut the file into cells: by every delimiter, or by sheet, for which the delimiter is empty."""
    if is_workbook(content):
        for sheet in _sheets(content, name):
            yield "", iter(sheet)
        return
    text = decode(content, name)
    if text.count("\n") > 2 * limits.ROWS and '"' not in text:
        raise InputError(f"{name} has more than {limits.ROWS:,} rows. Leave out those that are not scored.")
    csv.field_size_limit(limits.FILE_BYTES)
    for delimiter in DELIMITERS:
        if delimiter == "," or delimiter in text[:100_000]:
            yield delimiter, _delimited(text, delimiter)


def _delimited(text: str, delimiter: str) -> Iterator[Row]:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    line = 1
    for cells in reader:
        yield line, [cell.strip().strip("\u200b\ufeff") for cell in cells]
        line = reader.line_num + 1


def _sheets(content: bytes, name: str) -> list[list[Row]]:
    import openpyxl

    sheets = []
    with (
        blaming_input(lambda error: f"{name} cannot be read as a workbook ({error}). Save it as CSV."),
        warnings.catch_warnings(action="ignore"),
    ):
        for sheet in openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True).worksheets:
            sheet.reset_dimensions()  # some programs declare a wrong size
            rows = enumerate(islice(sheet.iter_rows(values_only=True), 2 * limits.ROWS), start=1)
            sheets.append([(line, ["" if x is None else str(x).strip() for x in row]) for line, row in rows])
    return sheets


def format_table(columns: Mapping[str, Sequence[object]]) -> str:
    """CSV text in which no cell is a spreadsheet formula."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(map(_neutralised, columns))
    writer.writerows(map(_neutralised, row) for row in zip(*columns.values(), strict=True))
    return text.getvalue()


def _neutralised(cell: object) -> object:
    if not isinstance(cell, str):
        return cell
    cell = cell.replace("\r", "\n")  # the csv module leaves a lone carriage return unquoted
    is_formula = cell.lstrip().startswith(("=", "+", "-", "@")) and not re.fullmatch(r"[+-][\d.]+(e[+-]?\d+)?", cell)
    return f"'{cell}" if is_formula else cell
