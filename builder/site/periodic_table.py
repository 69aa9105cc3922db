"""Where each element stands in the periodic table."""

from collections.abc import Iterator

from ase.data import atomic_names, chemical_symbols

PERIOD_STARTS = (1, 3, 11, 19, 37, 55, 87, 119)
LAST = 103  # lawrencium


def elements() -> Iterator[tuple[str, str, int, int]]:
    """The symbol, the name, the row and the column of each. Lanthanides and actinides have the rows 9 and 10."""
    for number in range(1, LAST + 1):
        period = sum(start <= number for start in PERIOD_STARTS)
        from_left, from_right = number - PERIOD_STARTS[period - 1] + 1, 19 - (PERIOD_STARTS[period] - number)
        if period >= 6 and 3 <= from_left <= 17:
            row, column = period + 3, from_left
        elif from_left <= 2 and chemical_symbols[number] != "He":
            row, column = period, from_left
        else:
            row, column = period, from_right
        yield chemical_symbols[number], atomic_names[number], row, column
