"""Matching the ids of an output file to those that a task expects."""

import math
import re
from collections.abc import Callable, Container, Sequence
from contextlib import suppress
from decimal import Decimal

from scoring.errors import listed, quoted
from scoring.readers.numbers import PLAIN, unwrapped


def known_spelling(text: str, known: Container[str]) -> str:
    """Undo what a float column or `str` does to an id (3961.0, 1e+05, tensor(7)), unless it is really written so."""
    if text in known or (text := unwrapped(text)) in known:
        return text
    if re.fullmatch(r"\d{1,20}([.,]\d{0,30}|([.,]\d{1,30})?[eE]\+\d\d)", text, re.ASCII):
        number = Decimal(text.replace(",", "."))
        is_grouped = re.fullmatch(r"\d{1,3}[.,]000", text)  # 12,000 may be twelve thousand
        if number == int(number) and not (is_grouped and str(int(number * 1000)) in known):
            return str(int(number))
    return text


def _hint(unknown: Sequence[str], missing: Sequence[str], expected: int) -> str:
    """Why ids are missing, if that can be told."""

    def bare(text: str) -> str:
        return re.sub(r"(?<!\d)0+|[\W_]|\.[a-z]{2,6}$", "", text.casefold())

    def words(ids: Sequence[str]) -> set[str]:
        return {re.sub(r"\d", "", bare(text)) for text in ids[:100]}

    # A prefix is a spelling only if it was changed on most ids alike. c4_Ti among c3_O and c5_O is another item.
    has_other_prefix = 2 * len(missing) > expected and len(words(unknown)) == len(words(missing)) == 1
    for reduced in (bare, lambda text: re.sub(r"\D", "", bare(text))) if has_other_prefix else (bare,):
        spelt = {reduced(identifier): identifier for identifier in missing[:100_000]}
        pairs = [(text, spelt[key]) for text in unknown[:100] if (key := reduced(text)) and key in spelt]
        if pairs and len(pairs) >= 0.9 * len(unknown[:100]):
            return f" They seem to be spelt another way: {quoted(pairs[0][0])} for {quoted(pairs[0][1])}."
    return " Was another split used?" if 2 * len(missing) > expected and unknown else ""


def match_ids(
    given: Sequence[str], expected: Sequence[str], name: str, at: Callable[[int], str], problems: list[str]
) -> list[int]:
    """The row of each expected id. Missing, repeated and unknown ids join `problems`, placed by `at(row)`."""
    rows = dict(zip(given, range(len(given)), strict=True))
    if len(given) == len(expected):
        with suppress(KeyError):  # the usual case, and the quick one
            return list(map(rows.__getitem__, expected))
    known = set(expected)
    rows = {}
    faults = []
    for row, text in enumerate(given):
        identifier = known_spelling(text, known)
        if identifier not in known:
            faults.append(f"{at(row)}: the id {quoted(text)} is not in the split. Correct it or remove the row.")
        elif identifier in rows:
            faults.append(f"{at(row)}: the id {quoted(text)} is repeated from {at(rows[identifier])}. Keep one.")
        else:
            rows[identifier] = row
    if missing := [identifier for identifier in expected if identifier not in rows]:
        hint = _hint([text for text in given if known_spelling(text, known) not in known], missing, len(expected))
        problems.append(
            f"{name}: {len(missing):,} of the {len(expected):,} ids are missing: {listed(missing)}. "
            f"Give a row for each.{hint}"
        )
    problems.extend(faults)
    return [rows[identifier] for identifier in expected if identifier in rows]


def natural_order(text: str) -> tuple[float, str, str]:
    """A key that sorts 77 before 300, -5 before 0.5, and run2 before run10."""
    number = float(text) if PLAIN.fullmatch(text) else math.inf
    return number, re.sub("[0-9]+", lambda digits: digits[0].zfill(20), text), text
