"""The tensors in a file of `torch.save`, as NumPy arrays. It needs no torch, and runs nothing that the file names.

torch's own `weights_only` would refuse the files of CDVAE and DiffCSP, which keep their settings beside the tensors.
"""

import io
import pickle
from collections import OrderedDict
from collections.abc import Iterable
from typing import Any
from zipfile import ZipFile

import numpy as np

TYPES = {"Double": "<f8", "Float": "<f4", "Half": "<f2", "Long": "<i8", "Int": "<i4", "Short": "<i2", "Byte": "u1"}
ASKED_OF_OBJECTS = ("__init__", "__setstate__", "__setitem__", "__call__", "extend", "append")  # by a pickle
STORAGES = {f"{name}Storage": code for name, code in TYPES.items()}


def is_from_torch(members: Iterable[str]) -> bool:
    return any(name.endswith("/data.pkl") for name in members)


def read_tensors(archive: ZipFile) -> dict[str, np.ndarray]:
    """Those of the saved dict, by their keys."""
    (member,) = (name for name in archive.namelist() if is_from_torch([name]))
    saved = _Unpickler(archive, member).load()
    return {key: x for key, x in saved.items() if isinstance(x, np.ndarray)} if isinstance(saved, dict) else {}


class _Unpickler(pickle.Unpickler):
    def __init__(self, archive: ZipFile, member: str) -> None:
        super().__init__(io.BytesIO(archive.read(member)))
        self._archive, self._folder = archive, member.removesuffix("data.pkl")
        self._storages: dict[str, bytes] = {}

    def find_class(self, module: str, name: str) -> Any:
        """Nothing is imported. What is returned is made anew each time, since a pickle can change its attributes."""
        if (module, name) == ("torch._utils", "_rebuild_tensor_v2"):
            return lambda *arguments: _tensor(*arguments[:4])
        if module == "torch" and name in STORAGES:
            return STORAGES[name]
        if (module, name) == ("collections", "OrderedDict"):
            return OrderedDict
        return type("Ignored", (), dict.fromkeys(ASKED_OF_OBJECTS, lambda *_, **__: None))

    def persistent_load(self, identifier: Any) -> np.ndarray | None:
        _, code, key, *_ = identifier
        if code not in STORAGES.values():
            return None
        if key not in self._storages:
            self._storages[key] = self._archive.read(f"{self._folder}data/{key}")
        return np.frombuffer(self._storages[key], code)


def _tensor(storage: Any, offset: int, shape: tuple[int, ...], strides: tuple[int, ...]) -> np.ndarray | None:
    """NumPy checks that the view lies within the storage."""
    if not isinstance(storage, np.ndarray):
        return None
    size = storage.itemsize
    tensor = np.ndarray(shape, storage.dtype, storage, offset * size, [stride * size for stride in strides])
    return tensor if tensor.size <= storage.size else None
