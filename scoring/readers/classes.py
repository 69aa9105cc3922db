"""Classes as programs and spreadsheets spell them."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from scoring.readers.numbers import MISSING, PLAIN, unwrapped

PAIRS = (("false", "true"), ("no", "yes"), ("f", "t"), ("0", "1"))
TRUTH = {word: str(value) for pair in PAIRS for value, word in enumerate(pair)}


def _plain(text: str) -> str:
    """Without its case, and without what a float column does to a whole number (1.0, or 1.000e+00)."""
    if re.fullmatch(r"[-+]?\d+[.,]\d*(e[-+]?\d{1,2})?", text, re.ASCII | re.IGNORECASE):
        number = float(text.replace(",", "."))
        return str(int(number)) if number.is_integer() else text
    return text.casefold()


def _are_truths(words: set[str]) -> bool:
    """Two splits may spell them in two ways. The phases T, 1 and 0 are three classes."""
    pairs = [pair for pair in PAIRS if not words.isdisjoint(pair)]
    has_two_for_one = len(words) > len({TRUTH.get(word) for word in words})
    return words <= TRUTH.keys() and (not has_two_for_one or all(map(words.issuperset, pairs)))


def missing_classes(cells: Iterable[str]) -> set[str]:
    """Those that say that there is none. Na may be sodium, and None a kind of order, unless all else is a number."""
    distinct = set(cells)
    doubtful = {cell for cell in distinct if cell.lower() in MISSING or cell in ("#N/A", "<NA>", "?")}
    if all(_plain(cell) in TRUTH or PLAIN.fullmatch(cell) for cell in distinct - doubtful):
        return doubtful
    return doubtful - {"Na", "None", "none", "NONE"}


@dataclass(frozen=True)
class Classes:
    """The classes of a label, numbered from 0. Where one of two `is_positive`, it is number 1."""

    names: list[str]
    has_positive: bool
    is_truth: bool  # true and false, which have many spellings

    @classmethod
    def of(cls, labels: Iterable[str], positive: str | None = None) -> "Classes":
        """Labels that differ in case alone, such as Co and CO, are different classes. Raises ValueError."""
        spellings = sorted(set(labels))
        is_truth = _are_truths(set(map(_plain, spellings)))
        if is_truth:
            by_value = {TRUTH[_plain(name)]: name for name in spellings}
            spellings = [by_value.get("0", "False"), by_value.get("1", "True")]
        classes = cls(spellings, is_truth, is_truth)
        if positive is None:
            return classes
        if len(spellings) != 2 or (number := classes.number(positive)) < 0:
            raise ValueError(f"'positive' must be one of two classes, and the labels have {', '.join(spellings[:8])}")
        return cls([spellings[1 - number], spellings[number]], True, is_truth)

    def number(self, cell: str) -> int:
        """-1 for a cell that is none of the classes, or could be several."""
        if cell in self.names:
            return self.names.index(cell)
        cell = unwrapped(cell)
        key = (lambda text: TRUTH.get(_plain(text))) if self.is_truth else _plain
        matches = [number for number, name in enumerate(self.names) if key(name) == key(cell)]
        return matches[0] if len(matches) == 1 else -1

    def numbers(self, cells: Sequence[str] | np.ndarray) -> np.ndarray:
        known = {cell: self.number(cell) for cell in set(cells)}
        return np.array([known[cell] for cell in cells], int)
