"""Judging generated crystals."""

from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from matboard._tasks import Folder
from scoring.errors import InputError
from scoring.kinds.base import Options
from scoring.readers.crystal_sets import FORMATS, Listed, list_crystals, list_objects

if TYPE_CHECKING:
    from builder.crystals import JudgedCrystals


def crystals(
    path_or_structures: Any,
    reference: Any = None,
    relax: bool = False,
    *,
    dataset: str | None = None,
    root: Folder = None,
    options: Options | None = None,
) -> "JudgedCrystals":
    """Judge crystals as `matboard crystals` does. The result has `table`, `metrics`, `intervals` and `write`.

    Both sets are a path, or pymatgen's structures, ASE's atoms or texts of CIFs: one, a list, or a mapping by id.
    """
    from builder.crystals import judge_crystals

    return judge_crystals(
        _listed(path_or_structures),
        None if reference is None else _listed(reference),
        relax=relax,
        dataset=dataset,
        root=Path(root) if root else None,
        options=options or Options(),
    )


def _listed(given: Any) -> list[Listed]:
    if hasattr(given, "pbc") or (isinstance(given, str) and "\n" in given):
        return list_objects([given])
    if isinstance(given, str | PathLike):
        return list_crystals(Path(given))
    if hasattr(given, "columns") or not hasattr(given, "__iter__"):
        raise InputError(f"A {type(given).__name__} is no set of crystals. Give a list, a column or a path. {FORMATS}")
    return list_objects(given)
