"""A board as it stands, in a clone or on its site."""

import json
import re
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec

from builder.boards import load_boards
from builder.ranking.intervals import score_interval
from builder.ranking.leaders import Exclusion, Result, Training
from builder.ranking.states import State
from builder.records.model import Method, PinnedFile, Record, is_remote
from builder.records.repository import Entry, Repository, board_key, read_repository, writable_root
from builder.site import edition, latex
from builder.site.downloads import board_json
from builder.site.draft import read_config
from builder.site.model import gather
from builder.verification.findings import Scored
from builder.verification.subjects import RowScores
from scoring.catalogue.lookup import find_protocol, surrounding_root
from scoring.data.dataset import Dataset
from scoring.data.download import download
from scoring.data.sources import obtain
from scoring.errors import InputError, UnavailableError, blaming_input, listed, quoted
from scoring.kinds.base import Options, Scores
from scoring.kinds.splits import has_test_split
from scoring.protocols.model import Protocol, Task

Json = dict[str, Any]


class PublishedBoard(ABC):
    document: Json  # as the JSON API has it

    @property
    @abstractmethod
    def protocol(self) -> Protocol: ...

    @property
    def task(self) -> Task:
        return self.protocol.task(self.document["task"])

    @property
    def baseline(self) -> float | None:
        return self.document.get("baseline")

    @abstractmethod
    def results(self) -> list[Result]:
        """What the board was ranked from."""

    @abstractmethod
    def fingerprints(self) -> dict[str, frozenset[str]]:
        """Those of each row's runs, by its id, whether it is ranked or not."""

    @abstractmethod
    def bibtex(self) -> str:
        """The entries of the board and of its source."""

    @abstractmethod
    def _entry(self, row: str) -> Entry:
        """With the place of the row's outputs."""

    @cached_property
    def data(self) -> Dataset:
        return Dataset(self.protocol, self.task)

    @cached_property
    def rows(self) -> dict[str, Json]:
        return {row["id"]: row for row in self.document["rows"]}

    def find(self, name: str) -> str | None:
        """The id of the row with this id, or else of the only one with this name."""
        named = [key for key, row in self.rows.items() if name.casefold() in (key.casefold(), row["name"].casefold())]
        if name not in self.rows and len(named) > 1:
            raise InputError(f"Several rows are called {quoted(name)}. Give one's id: {listed(named)}.")
        return name if name in self.rows else next(iter(named), None)

    def score_runs(self, row: str, options: Options) -> dict[str, Scores]:
        """A row's outputs, fetched and scored again for their items."""
        if self.task.is_secret:
            raise InputError(f"The labels of {self.task.id} are secret, so its rows show no items and no parts.")
        if not (entry := self._entry(row)).is_scorable:
            raise UnavailableError(f"{row} has no public outputs for {self.task.id}.")
        with tempfile.TemporaryDirectory() as downloads:
            return RowScores(self.task, self.data, entry, Path(downloads)).score_runs(options)


class BoardInClone(PublishedBoard):
    def __init__(self, repository: Repository, dataset: str, task: str) -> None:
        protocol = repository.catalogue.find(dataset)
        (self._board,) = load_boards(repository, [board_key(protocol, protocol.task(task))], findings=False)
        self._repository, self.document = repository, board_json(self._board)

    @property
    def protocol(self) -> Protocol:
        return self._board.protocol

    def results(self) -> list[Result]:
        return [row.result for row in self._board.rows if row.result]

    def fingerprints(self) -> dict[str, frozenset[str]]:
        return {row.record.id: frozenset(row.fingerprints) for row in self._board.rows}

    def bibtex(self) -> str:
        root = self._repository.root
        return latex.bibtex(self._board, gather(self._repository, [], read_config(root), edition.working_tree(root)))

    def _entry(self, row: str) -> Entry:
        return next(each.entry for each in self._board.rows if each.record.id == row)


class BoardOnSite(PublishedBoard):
    """The site may have been built by an earlier release, whose JSON lacks the later keys."""

    def __init__(self, site: str, dataset: str, task: str, root: Path | None) -> None:
        self._site, self._root = site.rstrip("/"), root
        boards = self._fetched("index")["boards"]
        board = next((x for x in boards if dataset in (x["dataset"], x["protocol"]) and x["task"] == task), None)
        if not board:
            raise InputError(f"{site} has no board for {quoted(task)} of {quoted(dataset)}. See its catalogue.")
        self._key = f"{board['protocol']}/{task}"
        self.document = self._fetched(self._key)

    @cached_property
    def protocol(self) -> Protocol:
        return find_protocol(self.document["protocol"], self._root)

    def results(self) -> list[Result]:
        def awaits_scoring(row: Json) -> bool:
            is_claimed = row["metrics"].get(self.task.headline.id) is not None
            return row.get("awaits_scoring", row["state"] == State.PENDING and is_claimed)

        return [self._result(row) for row in self.document["rows"] if row["rank"] or awaits_scoring(row)]

    def fingerprints(self) -> dict[str, frozenset[str]]:
        return {key: _fingerprints(scored) for key, scored in self._scored.items()}

    def bibtex(self) -> str:
        return self._downloaded(f"api/{self._key}.bib").decode()

    def _entry(self, row: str) -> Entry:
        outputs = self._fetched(f"{self._key}/{row}").get("outputs")
        if not outputs and self.rows[row]["state"] != State.REPORTED:
            raise UnavailableError(f"{self._site} does not say where the outputs of {row} are. Pass root=a clone.")
        if isinstance(outputs, list):
            outputs = tuple(map(self._located, msgspec.convert(outputs, list[PinnedFile])))
        artifacts, method = {self.task.id: outputs} if outputs else {}, Method(row, self.rows[row]["name"])
        if isinstance(outputs, str) and not is_remote(outputs):
            raise InputError(f"{self._site} names a folder of this machine as outputs. It is no Matboard site.")
        record = Record("", row, self.protocol.card.id, self.protocol.version, method, artifacts=artifacts)
        return Entry(record, self.protocol, self.task)

    def _located(self, file: PinnedFile) -> PinnedFile:
        """The site's own files are fetched here, since the user named it. Other hosts must be public ones."""
        if is_remote(file.url):
            return file
        if not re.fullmatch("[0-9a-f]{64}", file.sha256 or ""):
            raise InputError(f"{self._site} gives no checksum for {quoted(file.url)}. It is no Matboard site.")
        file = replace(file, url=f"{self._site}/{file.url}")
        obtain([file.location], fetch=True)
        return file

    def _result(self, row: Json) -> Result:
        headline, scored = self.task.headline.id, self._scored.get(row["id"])
        is_imported, is_tested = bool(row.get("source")), has_test_split(self.task)
        return Result(
            row["id"],
            row["name"],
            row["metrics"][headline],
            Training.of(row["test_in_training"], is_imported=is_imported, has_test_split=is_tested),
            score_interval(scored, headline) if scored else None,
            _fingerprints(scored) if scored else frozenset(),
            is_copy=bool(row.get("copy_of")),
            is_pending=not row["rank"],
            choice=Exclusion(row["choice"]) if row.get("choice") else None,
        )

    @cached_property
    def _scored(self) -> dict[str, Scored]:
        keys = [row["id"] for row in self.document["rows"] if row["state"] in (State.VERIFIED, State.MISMATCH)]
        return {
            key: msgspec.convert(self._fetched(f"{self._key}/{key}")["receipt"]["findings"], Scored) for key in keys
        }

    def _fetched(self, name: str) -> Json:
        content = self._downloaded(path := f"api/{name}.json")
        with blaming_input(lambda _: f"{self._site}/{path} is not JSON. Give the address of the site's home page."):
            return json.loads(content)

    def _downloaded(self, path: str) -> bytes:
        with tempfile.TemporaryDirectory() as scratch:
            download(f"{self._site}/{path}", answer := Path(scratch, "answer"))
            return answer.read_bytes()


def _fingerprints(scored: Scored) -> frozenset[str]:
    return frozenset(filter(None, scored.fingerprints.values()))


def published_boards(dataset: str, tasks: Sequence[str], root: Path | None, site: str | None) -> list[PublishedBoard]:
    if site:
        return [BoardOnSite(site, dataset, task, root) for task in tasks]
    if not root and not surrounding_root():
        raise InputError("An installed Matboard has no records. Pass site=URL of the board's site, or root=a clone.")
    repository = read_repository(writable_root(root))
    return [BoardInClone(repository, dataset, task) for task in tasks]
