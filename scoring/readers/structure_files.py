"""The files in which datasets publish their structures, apart from their labels."""

import io
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import msgspec

from scoring.progress import counted
from scoring.protocols.data import StructureFile
from scoring.readers.cells import Cell, JarvisDict, PymatgenDict

# Python writes these, and JSON lacks them. What stands before and behind tells them from NaNO3.
NOT_JSON = re.compile(rb"(?<=[ ,:\[])(?:NaN|-?Infinity)(?=[,\]}])")


@dataclass(frozen=True, slots=True)
class Crystal:
    id: str | None  # None in a file that is in the order of the sorted ids
    cell: Cell
    label: Any = None
    settings: Mapping[str, Any] = field(default_factory=dict)


class _Split(msgspec.Struct):
    columns: list[str]
    data: list[list[msgspec.Raw]]


def _pandas_split(content: bytes, file: StructureFile) -> list[Crystal]:
    """`DataFrame.to_json(orient="split")`, with pymatgen's dicts in the column `structure`."""
    table, decoder = msgspec.json.decode(content, type=_Split), msgspec.json.Decoder(PymatgenDict)
    structure, label = table.columns.index("structure"), table.columns.index(file.label) if file.label else None
    return [
        Crystal(None, decoder.decode(row[structure]).cell(), None if label is None else msgspec.json.decode(row[label]))
        for row in counted("Structures", table.data)
    ]


def _jarvis_dft(content: bytes, file: StructureFile) -> list[Crystal]:
    """A list of records, each with `jid`, `atoms` and its properties."""
    fields: list[Any] = [("jid", str), ("atoms", JarvisDict), ("label", Any, None)]
    decoder = msgspec.json.Decoder(msgspec.defstruct("Record", fields, rename={"label": file.label or "no label"}))
    raw = msgspec.json.decode(NOT_JSON.sub(b"null", content), type=list[msgspec.Raw])
    records: list[Any] = [decoder.decode(record) for record in counted("Structures", raw)]
    return [Crystal(record.jid, record.atoms.cell(), record.label) for record in records]


def _extxyz(content: bytes, file: StructureFile) -> list[Crystal]:
    from ase.io import read

    return [
        Crystal(
            str(atoms.info[file.id_key]),
            Cell.of_atoms(atoms),
            atoms.info.get(file.label),
            {key: atoms.info.get(key) for key in file.settings},
        )
        for atoms in read(io.StringIO(content.decode()), ":", format="extxyz")
    ]


READERS: dict[str, Callable[[bytes, StructureFile], list[Crystal]]] = {
    "pandas_split": _pandas_split,
    "jarvis_dft": _jarvis_dft,
    "extxyz": _extxyz,
}
