"""A column of crystals that become pymatgen structures one at a time. 130,000 of those at once take gigabytes."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.extensions import ExtensionArray, ExtensionDtype, take
from pandas.api.indexers import check_array_indexer
from pymatgen.core import Structure

from scoring.progress import counted
from scoring.readers.cells import Cell


class StructureDtype(ExtensionDtype):
    name, type, na_value = "structure", Structure, None

    @classmethod
    def construct_array_type(cls) -> Any:
        return StructureArray


class StructureArray(ExtensionArray):
    """pandas' interface for a column of one's own. Each read gives a new structure."""

    dtype = StructureDtype()

    def __init__(self, cells: Sequence[Cell | Structure | None] | np.ndarray) -> None:
        self._cells = _objects(cells)

    def __len__(self) -> int:
        return len(self._cells)

    def __getitem__(self, index: Any) -> Any:
        if pd.api.types.is_integer(index):
            cell = self._cells[index]
            return cell.structure() if isinstance(cell, Cell) else cell
        return StructureArray(self._cells[check_array_indexer(self, index)])

    def __setitem__(self, index: Any, value: Any) -> None:
        self._cells[index] = value if pd.api.types.is_integer(index) else _objects(value)

    def __iter__(self) -> Iterator[Structure]:
        return (self[row] for row in counted("Structures", range(len(self))))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return _objects(self)

    def map(self, mapper: Callable[[Structure], Any], na_action: str | None = None) -> Any:
        return pd.Series(_objects([None if x is None else mapper(x) for x in self])).infer_objects().to_numpy()

    def isna(self) -> np.ndarray:
        return np.array([cell is None for cell in self._cells], bool)

    def take(self, indices: Any, *, allow_fill: bool = False, fill_value: Any = None) -> "StructureArray":
        taken = take(self._cells, indices, allow_fill=allow_fill)
        return StructureArray([cell if isinstance(cell, Cell | Structure) else fill_value for cell in taken])

    def copy(self) -> "StructureArray":
        return StructureArray(self._cells)

    @property
    def nbytes(self) -> int:
        return self._cells.nbytes

    def _formatter(self, boxed: bool = False) -> Callable[[Any], str]:
        return lambda structure: "None" if structure is None else f"Structure({structure.formula})"

    @classmethod
    def _from_sequence(cls, scalars: Any, *, dtype: Any = None, copy: bool = False) -> "StructureArray":
        if not all(isinstance(scalar, Structure | None) for scalar in scalars):
            raise TypeError("Not all of these are structures.")
        return cls(scalars)

    @classmethod
    def _concat_same_type(cls, to_concat: Sequence["StructureArray"]) -> "StructureArray":
        return cls(np.concatenate([array._cells for array in to_concat]))


def _objects(items: Any) -> np.ndarray:
    """NumPy would otherwise unpack each structure into its sites."""
    return np.fromiter(items, object, len(items))
