"""The reader for NumPy's .npz files."""

import math
from collections.abc import Collection
from pathlib import Path
from zipfile import ZipFile, ZipInfo

import numpy as np

from scoring import limits
from scoring.errors import blaming_input, quoted, raise_problems, suggestion
from scoring.readers.text import check_file, open_zip


def read_arrays(path: Path, allowed: Collection[str]) -> dict[str, np.ndarray]:
    """The arrays by name. An array of Python objects is a pickle, and is refused."""
    check_file(path, limits.ARRAY_BYTES, path.name)
    arrays, problems = {}, []
    with (
        blaming_input(lambda error: f"{path.name} is not a sound .npz file ({error}). Write it with numpy.savez."),
        open_zip(path, path.name, limits.ARRAY_BYTES) as archive,
    ):
        for member in archive.infolist():
            if (key := member.filename.removesuffix(".npy")) == "allow_pickle":  # older NumPy saves the argument
                continue
            if key not in allowed:
                problems.append(f"{path.name}: unknown array {quoted(key)}. {suggestion(key, allowed)}")
            elif (array := _array(archive, member)) is None:
                problems.append(f"{path.name}: {key} is a pickle of Python objects. Save it with dtype=str or float.")
            else:
                arrays[key] = array
    raise_problems(problems)
    return arrays


def _array(archive: ZipFile, member: ZipInfo) -> np.ndarray | None:
    with archive.open(member) as file:
        is_first_version = np.lib.format.read_magic(file) == (1, 0)
        read_header = np.lib.format.read_array_header_1_0 if is_first_version else np.lib.format.read_array_header_2_0
        shape, _, dtype = read_header(file)
        if dtype.hasobject:
            return None
        if math.prod(shape) * max(dtype.itemsize, 1) > member.file_size:  # NumPy would allocate this before reading
            raise ValueError("an array is shorter than its header says")
        file.seek(0)
        return np.lib.format.read_array(file, allow_pickle=False)
