"""How much the splits of a dataset have in common."""

import math
import re
from collections.abc import Mapping
from contextlib import suppress
from itertools import combinations
from typing import Any

from scoring.data.dataset import Split

PART = re.compile(r"([A-Z][a-z]?)([1-9][0-9]{0,5})?")


def formula_elements(formula: str) -> list[str]:
    return [element for element, amount in _amounts(formula).items() if amount]


def _amounts(formula: str) -> dict[str, float]:
    amounts: dict[str, float] = {}
    if PART.sub("", formula).strip():  # pymatgen is many times slower, so it gets only brackets and fractions
        from pymatgen.core import Composition

        with suppress(ValueError, KeyError):
            amounts = Composition(formula).get_el_amt_dict()
    else:
        for element, count in PART.findall(formula):
            amounts[element] = amounts.get(element, 0) + int(count or 1)
    return amounts


def formula_key(formula: str) -> str:
    """One spelling for all formulas of a composition, such as 'Ba1 O3 Ti1'. Other text stands for itself."""
    amounts = _amounts(formula)
    whole = list(map(int, amounts.values()))
    divisor = math.gcd(*whole) if whole == list(amounts.values()) else 1
    return " ".join([f"{element}{amounts[element] / divisor:g}" for element in sorted(amounts)]) or formula


def composition_keys(split: Split) -> dict[str, str | None]:
    return (
        dict(zip(split.ids, map(formula_key, split.formulas), strict=True))
        if split.formulas
        else dict.fromkeys(split.ids)
    )


def split_overlap(compared: str, splits: Mapping[str, Mapping[str, str | None]]) -> dict[str, Any]:
    """The size of each split, and how many of its items share an id, or the `compared` key, with an earlier split."""
    overlaps = []
    for (earlier_name, earlier), (name, split) in combinations(splits.items(), 2):
        known = set(earlier.values())
        shared = None if None in {*known, *split.values()} else sum(key in known for key in split.values())
        overlaps.append(
            {"split": name, "with": earlier_name, "ids": len(split.keys() & earlier.keys()), compared: shared}
        )
    return {"sizes": {name: len(split) for name, split in splits.items()}, "overlaps": overlaps}
