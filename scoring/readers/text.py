"""From a file to its text: size limits, compression and encodings."""

import bz2
import codecs
import gzip
import io
import zipfile
import zlib
from pathlib import Path, PurePosixPath

from scoring import limits
from scoring.errors import InputError, listed, raise_if_machine_fault

# What zipfile and gzip raise for a damaged, encrypted or exotic archive.
ARCHIVE_ERRORS = (OSError, EOFError, zlib.error, zipfile.BadZipFile, RuntimeError, ValueError)
BYTE_ORDER_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",  # before UTF-16's, which it starts with
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8-sig",
}


def too_large(name: str, limit: int) -> InputError:
    return InputError(f"{name} is larger than the limit of {limit / limits.MB:g} MB. Leave out what is not scored.")


def read_bytes(path: Path, limit: int, name: str) -> bytes:
    """The bytes of a file, called `name` in messages. Pickles are refused, since loading one runs code."""
    if not path.is_file():
        raise InputError(f"{name} is {'not a file' if path.exists() else 'missing'}. Check the path.")
    if path.stat().st_size > limit:
        raise too_large(name, limit)
    content = path.read_bytes()
    if content[:1] == b"\x80" and content[1:2] in (b"\x02", b"\x03", b"\x04", b"\x05"):
        raise InputError(f"{name} is a pickle, which could run code when loaded. Save it in the documented format.")
    return content


def is_clutter(name: str) -> bool:
    """Whether a file in a folder or an archive is hidden, as those that operating systems leave behind are."""
    return any(part.startswith((".", "__MACOSX")) for part in PurePosixPath(name).parts)


def open_zip(content: bytes, name: str) -> zipfile.ZipFile:
    """Open an archive whose unpacked size and number of files are within the limits."""
    archive = zipfile.ZipFile(io.BytesIO(content))
    members = archive.infolist()
    if len(members) > limits.FILES:
        raise InputError(f"{name} holds more than {limits.FILES:,} files. Leave out what is not scored.")
    if sum(member.file_size for member in members) > limits.FILE_BYTES:
        raise too_large(f"{name}, unpacked,", limits.FILE_BYTES)
    return archive


def is_workbook(content: bytes) -> bool:
    return content.startswith(b"PK") and b"xl/workbook.xml" in content


def decompress(content: bytes, name: str, member: str | None = None) -> bytes:
    """Undo gzip or bzip2, or take `member` or the only file out of a zip. The content decides, not the file's name."""
    try:
        if (is_gzip := content.startswith(b"\x1f\x8b")) or (content[:3], content[4:10]) == (b"BZh", b"1AY&SY"):
            with gzip.open(io.BytesIO(content)) if is_gzip else bz2.open(io.BytesIO(content)) as file:
                content = file.read(limits.FILE_BYTES + 1)
            if len(content) > limits.FILE_BYTES:
                raise too_large(f"{name}, unpacked,", limits.FILE_BYTES)
        elif content.startswith(b"PK\x03\x04"):
            archive = open_zip(content, name)
            files = [file for file in archive.namelist() if not file.endswith("/") and not is_clutter(file)]
            if "xl/workbook.xml" in files:
                return content
            if member not in files and (member or len(files) != 1):
                raise InputError(f"{name} holds {listed(files) or 'nothing'}. It must hold {member or 'one file'}.")
            content = archive.read(member or files[0])
    except ARCHIVE_ERRORS as error:
        raise_if_machine_fault(error)
        raise InputError(f"{name} cannot be unpacked ({error}). Pack it again, without a password.") from error
    return content


def decode(content: bytes, name: str) -> str:
    """Text in UTF-8, UTF-16, UTF-32 or Windows-1252, with every line ending turned into a line feed."""
    encodings = [encoding for mark, encoding in BYTE_ORDER_MARKS.items() if content.startswith(mark)][:1]
    if not encodings and b"\0" in content[:2]:
        encodings = ["utf-16-be" if content[0] == 0 else "utf-16-le"]
    for encoding in encodings or ["utf-8", "cp1252"]:
        try:
            text = content.decode(encoding)
        except UnicodeDecodeError:
            continue
        if "\0" not in text:
            text = text.lstrip("\ufeff").rstrip("\x1a")
            return text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    raise InputError(f"{name} is not text in a known encoding. Save it as UTF-8 text.")
