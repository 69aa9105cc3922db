"""Reading a group's labelled table, and dividing its rows into splits and folds."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from scoring import limits
from scoring.errors import InputError, UsageError, listed, quoted, raise_problems, suggestion
from scoring.readers.formulas import formula_key
from scoring.readers.tables import Table, parse_whole_table
from scoring.readers.text import decompress, read_bytes

Columns = dict[str, list[str]]
# The columns that a task knows, and the headings that are taken for them when no flag names one.
USUAL = {
    "id": ("id", "material_id"),
    "formula": ("formula", "composition", "pretty_formula", "formula_pretty"),
    "cif": ("cif",),
}
SUMMARIES = {"total", "sum", "mean", "average"}


@dataclass(frozen=True)
class Request:
    """The flags of `matboard new-dataset`."""

    table: Path
    target: Sequence[str] = ()
    classes: Sequence[str] = ()
    unit: Sequence[str] = ()
    breakdown: Sequence[str] = ()
    id_column: str | None = None
    formula_column: str | None = None
    structure_column: str | None = None
    folds: int | None = None
    test_fraction: float | None = None
    keep_together: str | None = None
    secret: Path | None = None
    seed: int = 0
    id: str | None = None
    name: str | None = None
    description: str = ""
    doi: str = ""
    licence: str = ""
    bibtex: Path | None = None

    @property
    def labels(self) -> list[str]:
        return [*self.target, *self.classes]

    @property
    def held_out(self) -> float:
        """With folds alone, no test set is kept apart."""
        return self.test_fraction or (0.0 if self.folds and not self.secret else 0.2)


def read_columns(request: Request) -> tuple[Columns, list[str]]:
    """The columns that the dataset needs and no other, since another may give a label away; and each row's family."""
    if not request.labels or len(request.unit) > len(request.target):
        raise UsageError("Name a column to predict with --target or --classes, and at most one --unit for each target.")
    if not (request.folds is None or 2 <= request.folds <= 100) or not 0 < (request.test_fraction or 0.2) < 1:
        raise UsageError("--folds takes a number from 2 to 100, and --test-fraction one between 0 and 1.")
    name = request.table.name
    content = decompress(read_bytes(request.table, limits.FILE_BYTES, name), name)
    table = parse_whole_table(content, name, *request.labels)
    named = zip(USUAL, (request.id_column, request.formula_column, request.structure_column), strict=True)
    headings = {key: heading or _usual(table, key) for key, heading in named}
    columns = {"id": [str(number + 1) for number in range(len(table))]}
    columns |= {key: list(table[_heading(table, heading)]) for key, heading in headings.items() if heading}
    problems = []
    if repeated := [key or "(empty)" for key, count in Counter(columns["id"]).items() if count > 1 or not key]:
        problems.append(f"{name}: the ids {listed(repeated)} are repeated or empty. Name another --id-column.")
    for row, names in enumerate(zip(columns["id"], columns.get("formula", columns["id"]), strict=True)):
        if SUMMARIES & {name.lower().rstrip(":") for name in names}:
            problems.append(f"{table.at(row)} looks like a summary of the other rows. Remove it.")
    others = [*request.breakdown, *request.labels]
    if taken := [key for key in others if key.lower() in (*columns, "fold", "salt") or others.count(key) > 1]:
        problems.append(f"{name}: the column {quoted(taken[0])} has another use already. Rename it, or leave it out.")
    columns |= {key: list(table[_heading(table, key)]) for key in (*request.breakdown, *request.classes)}
    for key in request.target:
        columns[key] = list(map(repr, table.numbers(_heading(table, key), problems).tolist()))
    for key in (key for key in request.classes if "" in columns[key]):
        problems.append(f"{table.at(columns[key].index(''))}: {key} is empty. Give every row a class.")
    for key in (key for key in (*request.breakdown, *request.classes) if len(set(columns[key])) > limits.GROUPS):
        problems.append(f"{name}: {key} has more than {limits.GROUPS} different values. Name a coarser column.")
    raise_problems(problems)
    return columns, _families(table, columns, request.keep_together)


def _usual(table: Table, key: str) -> str | None:
    return next((heading for heading in table.columns if heading.lower() in USUAL[key]), None)


def _heading(table: Table, wanted: str) -> str:
    if found := next(
        (key for key in (wanted, *table.columns) if key in table.columns and key.lower() == wanted.lower()), None
    ):
        return found
    raise InputError(f"{table.name} has no column {quoted(wanted)}. {suggestion(wanted, table.columns)}")


def _families(table: Table, columns: Columns, together: str | None) -> list[str]:
    """Rows of one family stay on one side of every split."""
    if together != "composition":
        return list(table[_heading(table, together)]) if together else columns["id"]
    if not all(columns.get("formula", [""])):
        raise InputError(f"{table.name} lacks formulas to split by. Name a full column with --formula-column.")
    return list(map(formula_key, columns["formula"]))


def divided(families: Sequence[str], request: Request) -> list[str]:
    """For each row 'test', or else the number of its fold, which is 0 without folds."""
    sizes = Counter(families)
    names = sorted(sizes)
    places, tested, fold_sizes = {}, 0, [0] * (request.folds or 1)
    for family in (names[index] for index in np.random.RandomState(request.seed % 2**32).permutation(len(names))):
        if tested + sizes[family] / 2 <= request.held_out * len(families):
            places[family], tested = "test", tested + sizes[family]
        else:
            fold = fold_sizes.index(min(fold_sizes))
            places[family] = str(fold)
            fold_sizes[fold] += sizes[family]
    if not min(fold_sizes) or (request.held_out and not tested):
        raise InputError(f"{len(names)} groups of rows are too few to divide. Add rows, or ask for fewer folds.")
    return [places[family] for family in families]
