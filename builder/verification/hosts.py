"""Which files an address stands for: a GitHub folder, a Zenodo record, a Hugging Face folder, or just one."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote, unquote, urlsplit

from scoring.errors import InputError, UnavailableError

GITHUB_API = "https://api.github.com"
GITHUB_FILES = "https://raw.githubusercontent.com"
ZENODO = "https://zenodo.org"
HUGGING_FACE = "https://huggingface.co"
HUGGING_FACE_PAGE = 1_000  # entries in one answer

GITHUB_PAGE = re.compile(r"github\.com/([\w.-]+/[\w.-]+)/(tree|blob)/([^/]+)/?(.*)")
ZENODO_PAGE = re.compile(r"(?:zenodo\.org/records?/|doi\.org/10\.5281/zenodo\.)(\d+)")
HUGGING_FACE_VIEW = re.compile(r"huggingface\.co/(datasets/)?([\w.-]+/[\w.-]+)/(tree|blob)/([^/]+)/?(.*)")

ReadJson = Callable[[str], Any]


@dataclass(frozen=True)
class RemoteFile:
    url: str
    path: str  # relative to the outputs folder
    sha256: str | None = None
    git_blob: str | None = None
    md5: str | None = None
    key: str | None = None


def list_files(url: str, read_json: ReadJson) -> list[RemoteFile]:
    parts = urlsplit(url)
    page = parts.netloc.lower().removeprefix("www.") + unquote(parts.path).rstrip("/")
    try:
        if match := GITHUB_PAGE.fullmatch(page):
            files = _github(read_json, *match.groups())
        elif match := ZENODO_PAGE.fullmatch(page):
            files = _zenodo(read_json, match[1])
        elif match := HUGGING_FACE_VIEW.fullmatch(page):
            files = _hugging_face(read_json, *match.groups(""))
        else:
            files = [_single(url)]
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise UnavailableError(f"The host of {url} did not answer with a list of files. Try again later.") from error
    if not files:
        raise UnavailableError(f"{url} holds no public files. Check the address, and who may read it.")
    return files


def _single(url: str) -> RemoteFile:
    return RemoteFile(url, unquote(urlsplit(url).path).rstrip("/").rpartition("/")[2] or "file")


def _github(read_json: ReadJson, repository: str, view: str, commit: str, folder: str) -> list[RemoteFile]:
    if not re.fullmatch("[0-9a-f]{40}", commit):
        raise InputError(
            f"The GitHub address names {commit!r}, which can move. Press 'y' on that page for the address at a commit."
        )
    base = f"{GITHUB_FILES}/{repository}/{commit}"
    if view == "blob":
        return [_single(f"{base}/{quote(folder)}")]
    tree = read_json(f"{GITHUB_API}/repos/{repository}/git/trees/{commit}?recursive=1")
    if tree["truncated"]:
        raise InputError(f"{repository} has too many files for GitHub to list. Link an archive of the outputs.")
    prefix = f"{folder}/" if folder else ""
    return [
        RemoteFile(f"{base}/{quote(entry['path'])}", entry["path"].removeprefix(prefix), git_blob=entry["sha"])
        for entry in tree["tree"]
        if entry["type"] == "blob" and entry["path"].startswith(prefix)
    ]


def _zenodo(read_json: ReadJson, number: str) -> list[RemoteFile]:
    return [
        RemoteFile(entry["links"]["self"], entry["key"], md5=entry["checksum"].removeprefix("md5:"))
        for entry in read_json(f"{ZENODO}/api/records/{number}")["files"]
    ]


def _hugging_face(
    read_json: ReadJson, section: str, repository: str, view: str, revision: str, folder: str
) -> list[RemoteFile]:
    base = f"{HUGGING_FACE}/{section}{repository}/resolve/{quote(revision)}"
    if view == "blob":
        return [_single(f"{base}/{quote(folder)}")]
    tree = f"{HUGGING_FACE}/api/{section or 'models/'}{repository}/tree/{quote(revision)}/{quote(folder)}"
    entries = read_json(f"{tree.rstrip('/')}?recursive=true")
    if len(entries) >= HUGGING_FACE_PAGE:
        raise InputError(f"The folder has {HUGGING_FACE_PAGE:,} files or more. Link an archive of the outputs.")
    return [
        RemoteFile(
            f"{base}/{quote(entry['path'])}",
            entry["path"].removeprefix(f"{folder}/"),
            sha256=entry["lfs"]["oid"] if entry.get("lfs") else None,
            git_blob=None if entry.get("lfs") else entry["oid"],
        )
        for entry in entries
        if entry["type"] == "file"
    ]
