"""Unpacking a stranger's archive: plain files only, inside the folder, within the limits."""

import lzma
import shutil
import stat
import tarfile
import zipfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import IO

from scoring import limits
from scoring.errors import InputError, quoted, raise_if_machine_fault
from scoring.files import inside
from scoring.readers.tensors import is_from_torch
from scoring.readers.text import ARCHIVE_ERRORS, too_large

# A member's name, its size, and how to open it; None for a folder.
Member = tuple[str, int, Callable[[], IO[bytes] | None] | None]


def is_archive(path: Path) -> bool:
    """Workbooks and the files of NumPy and torch are zips too, but each is one output."""
    try:
        if not zipfile.is_zipfile(path):
            return tarfile.is_tarfile(path)
        with zipfile.ZipFile(path) as archive:
            names = archive.namelist()
    except ARCHIVE_ERRORS as error:
        raise_if_machine_fault(error)
        return False  # the reader of the file will say what is wrong with it
    return (
        "xl/workbook.xml" not in names and not is_from_torch(names) and not all(name.endswith(".npy") for name in names)
    )


def unpack(archive: Path, folder: Path) -> None:
    folder.mkdir()
    total = 0
    try:
        for count, (name, size, open_member) in enumerate(_members(archive), start=1):
            total += size
            if count > limits.FILES:
                raise InputError(f"{archive.name} holds more than {limits.FILES:,} files. Pack only the outputs.")
            if size > limits.file_bytes(name) or total > limits.REMOTE_BYTES:
                limit = limits.file_bytes(name) if size > limits.file_bytes(name) else limits.REMOTE_BYTES
                raise too_large(f"{archive.name}, unpacked,", limit)
            path = inside(folder, name)
            if open_member and (source := open_member()):
                path.parent.mkdir(parents=True, exist_ok=True)
                with source, path.open("xb") as target:
                    shutil.copyfileobj(source, target)
    except (*ARCHIVE_ERRORS, tarfile.TarError, lzma.LZMAError) as error:
        raise_if_machine_fault(error)
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"{archive.name} cannot be unpacked ({cause}). Pack it again as a plain zip.") from error


def _members(path: Path) -> Iterator[Member]:
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            for info in archive.infolist():
                if stat.S_ISLNK(info.external_attr >> 16):
                    raise _not_plain(info.filename)
                yield info.filename, info.file_size, None if info.is_dir() else partial(archive.open, info)
        return
    with tarfile.open(path) as tar:
        for member in tar:
            if not (member.isfile() or member.isdir()):
                raise _not_plain(member.name)
            yield member.name, member.size, None if member.isdir() else partial(tar.extractfile, member)


def _not_plain(name: str) -> InputError:
    return InputError(f"{quoted(name)} in the archive is a link or a device. Pack plain files only.")
