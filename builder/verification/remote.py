"""Fetching outputs that are held elsewhere. The addresses come from strangers, so everything is capped."""

import hashlib
import json
import posixpath
import shutil
import time
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from builder.records.model import Artifact, PinnedFile
from builder.verification.archives import is_archive, unpack
from builder.verification.hosts import RemoteFile, list_files
from scoring import limits
from scoring.data.download import download
from scoring.data.sources import find_local, mirror_path, require_match
from scoring.errors import InputError, UnavailableError, blaming_input, quoted, suggestion
from scoring.files import inside
from scoring.protocols.data import Location
from scoring.readers.text import is_clutter


class _Fetcher:
    """Downloads that share one allowance of bytes and of time."""

    def __init__(self, scratch: Path, fetch: bool) -> None:
        self.scratch = scratch
        self.fetch = fetch
        self.bytes_left = limits.REMOTE_BYTES
        self.deadline = time.monotonic() + limits.DOWNLOAD_SECONDS

    def save(self, file: RemoteFile, path: Path) -> None:
        location = Location(file.url, file.sha256, file.git_blob)
        is_pinned = bool(file.sha256 or file.git_blob)
        local = find_local([location]) if is_pinned else None
        path.parent.mkdir(parents=True, exist_ok=True)
        if copy := local[1] if local else mirror_path(file.url):
            shutil.copyfile(copy, path)
        elif self.fetch:
            limit = min(self.bytes_left, limits.file_bytes(file.path))
            download(file.url, path, limit=limit, deadline=self.deadline, public_only=True)
        else:
            raise UnavailableError(f"{file.url} is held elsewhere, and --fetch was not given.")
        self.bytes_left -= path.stat().st_size
        if is_pinned:
            require_match(location, path)
        if file.md5 and hashlib.md5(path.read_bytes(), usedforsecurity=False).hexdigest() != file.md5:
            raise UnavailableError(f"{file.url} does not have the checksum that its host lists. Try again later.")

    def read_json(self, url: str) -> Any:
        self.save(RemoteFile(url, "listing"), path := self.scratch / "listing")
        return json.loads(path.read_bytes())


def fetch_artifact(artifact: Artifact, scratch: Path, *, fetch: bool) -> Path:
    """Fetch into `scratch`, unpack a lone archive, and return the folder that holds the files."""
    fetcher = _Fetcher(scratch, fetch)
    files = list_files(artifact, fetcher.read_json) if isinstance(artifact, str) else _pinned_files(artifact)
    if len(files) > limits.FILES:
        raise InputError(f"The address holds more than {limits.FILES:,} files. Link only the outputs' folder.")
    folder = scratch / "files"
    for file in files:
        path = inside(folder, file.path)
        if path.exists() or path == folder or any(parent.is_file() for parent in path.parents):
            raise InputError(f"Two files would be saved as {quoted(file.path)}. Give each its own 'path'.")
        fetcher.save(file, path)
        if file.key:
            _keep_lines(path, file.key)
    if len(files) == 1 and is_archive(path):
        unpack(path, folder := scratch / "unpacked")
    while len(children := [child for child in folder.glob("*") if not is_clutter(child.name)]) == 1:
        if not children[0].is_dir() or children[0].name.startswith("run-"):
            break
        folder = children[0]  # archives usually wrap their content in one folder
    return folder


def _keep_lines(path: Path, key: str) -> None:
    """Drop the JSON Lines that have another `key`. Those with none are common to all."""
    lines = path.read_bytes().splitlines()
    with blaming_input(lambda _: f"{path.name} is not JSON Lines, so 'key' can pick nothing from it. Leave it out."):
        keys = [json.loads(line).get("key") if line.strip() else None for line in lines]
    if key not in keys:
        raise InputError(
            f"{path.name} has no line with the key {quoted(key)}. {suggestion(key, map(str, filter(None, keys)))}"
        )
    path.write_bytes(b"\n".join(line for line, own in zip(lines, keys, strict=True) if own in (None, key)))


def _pinned_files(files: tuple[PinnedFile, ...]) -> list[RemoteFile]:
    """A file without a `path` is named by what follows the folder that all the addresses share."""
    try:
        paths = ["/" + unquote(urlsplit(file.url).path).strip("/") for file in files]
    except ValueError as error:
        raise InputError(f"An address is malformed ({error}). Copy it again from the browser.") from error
    shared = posixpath.commonpath([posixpath.dirname(path) for path in paths])
    return [
        RemoteFile(
            file.url,
            file.path or path.removeprefix(shared).strip("/") or "file",
            file.sha256,
            file.git_blob,
            key=file.key,
        )
        for file, path in zip(files, paths, strict=True)
    ]
