"""A board as it stands, in a clone or on its site."""

import json
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec

from builder.boards import load_boards
from builder.ranking.intervals import score_interval
from builder.ranking.leaders import Result, Training
from builder.ranking.states import State
from builder.records.repository import Repository, board_key, read_repository, writable_root
from builder.site.downloads import board_json
from builder.verification.findings import Scored
from scoring.catalogue.lookup import find_protocol, surrounding_root
from scoring.data.download import download
from scoring.errors import InputError, blaming_input, quoted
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


class BoardInClone(PublishedBoard):
    def __init__(self, repository: Repository, dataset: str, task: str) -> None:
        protocol = repository.catalogue.find(dataset)
        (self._board,) = load_boards(repository, [board_key(protocol, protocol.task(task))], findings=False)
        self.document = board_json(self._board)

    @property
    def protocol(self) -> Protocol:
        return self._board.protocol

    def results(self) -> list[Result]:
        return [row.result for row in self._board.rows if row.result]

    def fingerprints(self) -> dict[str, frozenset[str]]:
        return {row.record.id: frozenset(row.fingerprints) for row in self._board.rows}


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
        )

    @cached_property
    def _scored(self) -> dict[str, Scored]:
        keys = [row["id"] for row in self.document["rows"] if row["state"] in (State.VERIFIED, State.MISMATCH)]
        return {
            key: msgspec.convert(self._fetched(f"{self._key}/{key}")["receipt"]["findings"], Scored) for key in keys
        }

    def _fetched(self, name: str) -> Json:
        with tempfile.TemporaryDirectory() as scratch:
            download(url := f"{self._site}/api/{name}.json", path := Path(scratch, "answer.json"))
            with blaming_input(lambda _: f"{url} is not JSON. Give the address of a Matboard site's home page."):
                return json.loads(path.read_bytes())


def _fingerprints(scored: Scored) -> frozenset[str]:
    return frozenset(filter(None, scored.fingerprints.values()))


def published_boards(dataset: str, tasks: Sequence[str], root: Path | None, site: str | None) -> list[PublishedBoard]:
    if site:
        return [BoardOnSite(site, dataset, task, root) for task in tasks]
    if not root and not surrounding_root():
        raise InputError("An installed Matboard has no records. Pass site=URL of the board's site, or root=a clone.")
    repository = read_repository(writable_root(root))
    return [BoardInClone(repository, dataset, task) for task in tasks]
