"""What the dataset already holds: its compositions, and its property values by site."""

import re
from typing import Any

from scoring.data.dataset import Dataset
from scoring.errors import UnavailableError
from scoring.kinds.inverse_design.perovskite import Sites, find_sites
from scoring.readers.formulas import formula_key
from scoring.readers.structures import parse_structure


class KnownMaterials:
    """An index by formula, made once. A structure is parsed only when a candidate has its composition."""

    def __init__(self, data: Dataset) -> None:
        self._entries = data.saved("ABX3 entries by formula", lambda: _index(data))

    def is_novel(self, sites: Sites) -> bool:
        return formula_key(sites.formula) not in self._entries

    def values(self, sites: Sites, column: str) -> list[float]:
        """The labels of the entries with the same element on each site. With A and B swapped it is another material."""
        return [
            entry["labels"][column]
            for entry in self._entries.get(formula_key(sites.formula), ())
            if find_sites(parse_structure(entry["cif"], entry["id"])) == sites
        ]


def _index(data: Dataset) -> dict[str, list[dict[str, Any]]]:
    """Every composition, and the entries of those with three elements in the ratio 1:1:3."""
    index: dict[str, list[dict[str, Any]]] = {}
    for name in data.split_names():
        split = data.split(name)
        if split.formulas is None or split.structures is None:
            columns = f"{data.layout.formula_column} and {data.layout.structure_column}"
            raise UnavailableError(f"Inverse design needs the columns {columns} in the {name} data. Add them.")
        for row, key in enumerate(map(formula_key, split.formulas)):
            entries = index.setdefault(key, [])
            if sorted(re.findall("[0-9]+", key)) == ["1", "1", "3"]:
                labels = {column: float(values[row]) for column, values in split.labels.items()}
                entries.append({"id": split.ids[row], "cif": split.structures[row], "labels": labels})
    return index
