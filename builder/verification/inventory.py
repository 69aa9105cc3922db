"""What there is to verify in a repository. Listing it reads no outputs and no data."""

import shutil
import tempfile
import weakref
from collections.abc import Collection, Iterable
from pathlib import Path

from builder.records.contest import beyond_the_limit
from builder.records.model import Record
from builder.records.repository import Entry, Repository
from builder.verification.evidence import DftEvidence
from builder.verification.subjects import Baseline, BestPossible, RowScores, SplitOverlap, Subject
from scoring.data.dataset import Dataset
from scoring.kinds import find_kind
from scoring.kinds.abilities import HasBaseline, HasBestPossible
from scoring.protocols.model import Protocol, Task


class Inventory:
    """The subjects of one task share its data. They download what they lack only if `fetch` is set."""

    def __init__(self, repository: Repository, *, fetch: bool) -> None:
        self.repository = repository
        self._fetch = fetch
        self._data: dict[tuple[str, str], Dataset] = {}
        self._beyond_limit: dict[str, set[tuple[str, str]]] = {}
        self._downloads = Path(tempfile.mkdtemp())
        weakref.finalize(self, shutil.rmtree, self._downloads, ignore_errors=True)

    def subjects(self, boards: Collection[str] | None = None) -> list[Subject]:
        """All that ranking needs, for every board or for those with these keys."""
        subjects = [subject for record in self.repository.records for subject in self.of_record(record, boards)]
        for protocol, task in self.repository.tasks(boards):
            subjects += self.of_task(protocol, task)
        return _each_once(subjects)

    def of_record(self, record: Record, boards: Collection[str] | None = None) -> list[Subject]:
        entries = self.repository.entries(record, boards)
        subjects: list[Subject] = [self.row_scores(entry) for entry in entries if entry.is_scorable]
        if entries and (evidence := self.evidence(record)):
            subjects.append(evidence)
        return subjects

    def of_task(self, protocol: Protocol, task: Task) -> list[Subject]:
        subjects = [self.overlap(protocol, task), self.best_possible(protocol, task), self.baseline(protocol, task)]
        return [subject for subject in subjects if subject]

    def data(self, protocol: Protocol, task: Task) -> Dataset:
        if (key := (protocol.version, task.id)) not in self._data:
            self._data[key] = Dataset(protocol, task, fetch=self._fetch)
        return self._data[key]

    def row_scores(self, entry: Entry) -> RowScores:
        protocol, history = entry.protocol, self.repository.history
        if protocol.version not in self._beyond_limit:
            self._beyond_limit[protocol.version] = beyond_the_limit(history.root, protocol, history.commit or "HEAD")
        is_beyond_limit = (entry.record.id, entry.task.id) in self._beyond_limit[protocol.version]
        return RowScores(entry.task, self.data(protocol, entry.task), entry, self._downloads, is_beyond_limit)

    def evidence(self, record: Record) -> DftEvidence | None:
        entries = [entry for entry in self.repository.entries(record) if entry.is_scorable]
        if record.validation_level != "dft_validated" or not entries or not record.evidence:
            return None
        return DftEvidence(entries[0].task, self.data(entries[0].protocol, entries[0].task), record, entries)

    def overlap(self, protocol: Protocol, task: Task) -> SplitOverlap:
        def splits(task: Task) -> object:
            return task.layout, task.train_split, task.test_split, task.folds

        first = next(other for other in protocol.tasks.values() if splits(other) == splits(task))
        return SplitOverlap(first, self.data(protocol, first))

    def best_possible(self, protocol: Protocol, task: Task) -> BestPossible | None:
        kind = find_kind(task.kind)
        if isinstance(kind, HasBestPossible) and kind.has_best_possible(task) and not task.is_secret:
            return BestPossible(task, self.data(protocol, task), kind)
        return None

    def baseline(self, protocol: Protocol, task: Task) -> Baseline | None:
        kind = find_kind(task.kind)
        if isinstance(kind, HasBaseline) and kind.has_baseline(task):
            return Baseline(task, self.data(protocol, task), kind)
        return None


def _each_once(subjects: Iterable[Subject]) -> list[Subject]:
    return list({subject.key: subject for subject in subjects}.values())
