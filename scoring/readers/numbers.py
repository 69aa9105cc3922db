"""Numbers as people and spreadsheets write them. What can be read in two ways is refused, never guessed."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

PLAIN = re.compile(r"[+-]?(\d+(\.\d*)?|\.\d+)([eE][+-]?\d+)?", re.ASCII)
NOT_FINITE = re.compile(r"[+-]?(nan|inf|infinity)", re.IGNORECASE)
# One mark and three digits after it, as in 1,428: a decimal mark or a thousands separator.
TWO_READINGS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}", re.ASCII)
GROUPED = {
    ".": re.compile(r"[+-]?[1-9]\d{0,2}([, '’]\d{3})+(\.\d*)?", re.ASCII),
    ",": re.compile(r"[+-]?[1-9]\d{0,2}([. '’]\d{3})+(,\d*)?", re.ASCII),
}
WRAPPED = re.compile(r"(?:tensor|array|np\.\w+)\(\[*([^\s,()[\]]+)\]*(?:, \w+=.*)?\)|\[+ ?([^\s,[\]]+)\]+|b('[^']+')")
MISSING = ("", "nan", "na", "n/a", "null", "none")
TYPOGRAPHY = str.maketrans({"\u2212": "-", "\u2013": "-", "\u00a0": " ", "\u202f": " ", "\u2009": " "})


def unwrapped(cell: str) -> str:
    """The value in what `str` makes of one from torch or NumPy: tensor(1.5), np.float32(1.5), [1.5] or b'id'."""
    match = WRAPPED.fullmatch(cell) if len(cell) < 200 else None
    return next(filter(None, match.groups()), cell).strip("'") if match else cell


def plain_numbers(cells: Sequence[str]) -> np.ndarray | None:
    """The quick way, for a column in which every cell is written like -1.5e3."""
    try:
        return None if re.search("[^-+.0-9eE]", "".join(cells)) else np.fromiter(map(float, cells), float, len(cells))
    except ValueError:
        return None


def decimal_mark(cells: Sequence[str], delimiter: str) -> str:
    """The decimal mark of a column: the one that most of its unambiguous cells use."""
    marked = [unwrapped(cell).translate(TYPOGRAPHY) for cell in cells if "," in cell or "." in cell]
    if not any("," in cell for cell in marked):
        return "."
    clear = [cell for cell in marked if not TWO_READINGS.fullmatch(cell)]
    if not clear:
        return "," if delimiter == ";" else "."
    commas = sum(cell.rfind(",") > cell.rfind(".") for cell in clear)
    return "," if 2 * commas > len(clear) else "."


def parse_number(cell: str, mark: str) -> float:
    """The value of a cell, which may be NaN or infinite. The text of a ValueError completes a sentence on the cell."""
    text = unwrapped(cell).translate(TYPOGRAPHY)
    if not text or NOT_FINITE.fullmatch(text):
        return float(text or math.nan)
    other = "," if mark == "." else "."
    if other in text and TWO_READINGS.fullmatch(text):
        raise ValueError("could have a decimal mark or a thousands separator. Write all numbers like 1234.5")
    if GROUPED[mark].fullmatch(text):
        text = re.sub(f"[{other} '’]", "", text)
    if not PLAIN.fullmatch(text.replace(",", ".")):
        raise ValueError("is not a number. Write it like 1234.5, without a unit")
    if other in text:
        raise ValueError(f"has {other!r} as its decimal mark where other rows have {mark!r}. Use one mark throughout")
    return float(text.replace(",", "."))


def is_number(cell: str) -> bool:
    """Whether it is a finite number by either decimal mark. A blank, a range and <1E-10 are none."""
    for mark in ".,":
        with suppress(ValueError):
            return math.isfinite(parse_number(cell, mark))
    return False
