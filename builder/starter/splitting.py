"""Dividing a table's rows into splits and folds, and saying how that came out."""

import logging
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from builder.starter.labelled import Labelled
from builder.starter.request import Request
from scoring.errors import InputError, listed, quoted, suggestion
from scoring.readers.formulas import amounts_of, formula_key

log = logging.getLogger(__name__)
TRAIN, VAL, TEST = "train", "val", "test"
SPLIT_WORDS = {
    **dict.fromkeys(("train", "training"), TRAIN),
    **dict.fromkeys(("val", "valid", "validation", "dev"), VAL),
    **dict.fromkeys(("test", "testing", "holdout"), TEST),
}


def is_fold(place: str) -> bool:
    return place not in (TRAIN, VAL, TEST)


def divided(labelled: Labelled, request: Request) -> list[str]:
    """For each row its split, or the number of its fold."""
    if request.split_column:
        return _as_written(labelled, request.split_column)
    families = _families(labelled, request.keep_together)
    chosen = {families[row] for rule in request.hold_out for row in _held_out(labelled, rule)}
    sizes = Counter(families)
    names = sorted(sizes.keys() - chosen)
    places, tested, fold_sizes = dict.fromkeys(chosen, TEST), 0, [0] * (request.folds or 1)
    for family in (names[index] for index in np.random.RandomState(request.seed % 2**32).permutation(len(names))):
        if tested + sizes[family] / 2 <= request.random_share * len(families):
            places[family], tested = TEST, tested + sizes[family]
        else:
            fold = fold_sizes.index(min(fold_sizes))
            places[family] = str(fold) if request.folds else TRAIN
            fold_sizes[fold] += sizes[family]
    if chosen and not names:
        raise InputError("--hold-out takes every row, and leaves none to train on. Name a smaller group.")
    if not min(fold_sizes) or (request.random_share and not tested):
        raise InputError(f"{len(names)} groups of rows are too few to divide. Add rows, or ask for fewer folds.")
    return [places[family] for family in families]


def _as_written(labelled: Labelled, column: str) -> list[str]:
    table, places = labelled.table, []
    for row, cell in enumerate(table[column]):
        fold = re.fullmatch(r"(?:fold[ _-]?)?([0-9]{1,3})(?:[.,]0)?", cell.lower())
        if not (place := str(int(fold[1])) if fold else SPLIT_WORDS.get(cell.lower())):
            remedy = f"Write train, val, test or a fold's number, or use --hold-out {column}=VALUE."
            raise InputError(f"{table.at(row)}: {column} {quoted(cell)} names no split. {remedy}")
        places.append(place)
    folds = set(filter(is_fold, places))
    if folds and (len(folds) == 1 or TRAIN in places or VAL in places):
        raise InputError(f"{table.name}: {column} needs either train and test, or two folds or more. Correct it.")
    if not folds and not {TRAIN, TEST} <= set(places):
        raise InputError(f"{table.name}: {column} has only {listed(sorted(set(places)))}. It needs train and test.")
    return places


def _families(labelled: Labelled, together: str | None) -> Sequence[str]:
    """Rows of one family stay on one side of every split."""
    if together != "composition":
        return labelled.table[together] if together else labelled.columns["id"]
    return list(map(formula_key, _formulas(labelled)))


def _formulas(labelled: Labelled) -> list[str]:
    if not all(labelled.columns.get("formula", [""])):
        raise InputError(f"{labelled.table.name} lacks formulas to split by. Name a full column with --formula-column.")
    return labelled.columns["formula"]


def _held_out(labelled: Labelled, rule: str) -> list[int]:
    """The rows with COLUMN=VALUE, or those whose formula has an element."""
    column, is_of_column, value = rule.partition("=")
    if is_of_column:
        cells = labelled.table[column]
        if value not in cells:
            raise InputError(f"No row has the {column} {quoted(value)}. {suggestion(value, set(cells))}")
        return [row for row, cell in enumerate(cells) if cell == value]
    amounts = list(map(amounts_of, formulas := _formulas(labelled)))
    if not all(amounts):
        row = amounts.index({})
        cause = f"{quoted(formulas[row])} cannot be read, so nobody can tell whether it has {rule}"
        raise InputError(f"{labelled.table.at(row)}: {cause}. Correct it, or hold out by a column, as COLUMN=VALUE.")
    if not (rows := [row for row, own in enumerate(amounts) if rule in own]):
        raise InputError(f"No formula has the element {quoted(rule)}. Give --hold-out a symbol, or COLUMN=VALUE.")
    return rows


def described(places: Sequence[str], request: Request) -> str:
    """The split as it came out, for the dataset's card."""
    counts = Counter(places)
    if request.split_column:
        how = f"As the table's column {request.split_column} has it"
    elif request.hold_out:
        rules = (rule.replace("=", " ", 1) if "=" in rule else f"the element {rule}" for rule in request.hold_out)
        how = f"The test rows are those with {' or '.join(rules)}"
    else:
        how = f"At random, with the seed {request.seed}"
    parts = [f"{counts[x]:,} {x} rows ({counts[x] / len(places):.0%})" for x in (TRAIN, VAL, TEST) if counts[x]]
    if sizes := [count for place, count in counts.items() if is_fold(place)]:
        spread = " to ".join(f"{size:,}" for size in dict.fromkeys((min(sizes), max(sizes))))
        parts.insert(0, f"{len(sizes)} folds of {spread} rows")
    together = f" Rows of one {request.keep_together} stay together." if request.keep_together else ""
    return f"{how}: {', '.join(parts)}.{together}"


def overlap(labelled: Labelled, places: Sequence[str]) -> Iterator[str]:
    if not (formulas := labelled.columns.get("formula")):
        yield "The overlap of compositions is not measured, since no column has formulas. --formula-column names one."
        return
    keys, sides = {formula: formula_key(formula) for formula in set(formulas)}, defaultdict(set)
    for formula, place in zip(formulas, places, strict=True):
        sides[keys[formula]].add(place)
    shared = sum(len(sides[keys[formula]]) > 1 for formula in formulas if formula)
    remedy = " --keep-together composition avoids that." if shared else ""
    yield f"Overlap: {shared:,} of {len(formulas):,} rows share their composition with another split or fold.{remedy}"
    unreadable = {formula for formula, key in keys.items() if key == formula and not amounts_of(formula)}
    if unread := [formula for formula in formulas if formula in unreadable]:
        yield (
            f"{len(unread):,} formulas cannot be read, so each is compared as text, and more may overlap: "
            f"{listed(map(quoted, dict.fromkeys(unread)), most=5)}."
        )
