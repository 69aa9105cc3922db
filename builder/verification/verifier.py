"""Finding the receipt that holds for a subject, or making one."""

import logging
import math
import shutil
import tempfile
import weakref
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path

from builder.records.model import Record
from builder.records.repository import Entry, Repository
from builder.verification import receipts
from builder.verification.evidence import DftEvidence
from builder.verification.receipts import Receipt, read_receipt, write_receipt
from builder.verification.subjects import Baseline, BestPossible, RowScores, SplitOverlap, Subject
from scoring import __version__
from scoring.data.dataset import Dataset
from scoring.errors import MatboardError, UnavailableError
from scoring.files import cache_folder, digest, inside
from scoring.kinds import blaming_kind, find_kind
from scoring.kinds.abilities import HasBaseline, HasBestPossible
from scoring.kinds.base import Options
from scoring.protocols.model import Protocol, Task

log = logging.getLogger(__name__)

# A receipt, or why there is none: InputError makes a row invalid, and any other error leaves it pending.
Outcome = Receipt | MatboardError
MOST_IN_A_JOB = 50


class Verifier:
    def __init__(self, repository: Repository, *, fetch: bool, options: Options | None = None) -> None:
        self.repository = repository
        self.fetch = fetch
        self.options = options or Options()
        self.is_frugal = False  # if set, what needs a download or a potential stays pending
        self._data: dict[tuple[str, str], Dataset] = {}
        self._rescored: dict[str, Outcome] = {}
        self._committed: dict[str, Receipt | None] = {}
        self._downloads = Path(tempfile.mkdtemp())
        weakref.finalize(self, shutil.rmtree, self._downloads, ignore_errors=True)

    # What there is to verify

    def data(self, protocol: Protocol, task: Task) -> Dataset:
        if (key := (protocol.version, task.id)) not in self._data:
            self._data[key] = Dataset(protocol, task, fetch=self.fetch)
        return self._data[key]

    def row_scores(self, entry: Entry) -> RowScores:
        return RowScores(entry.task, self.data(entry.protocol, entry.task), entry, self._downloads)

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

    def record_subjects(self, record: Record) -> Iterator[Subject]:
        yield from (self.row_scores(entry) for entry in self.repository.entries(record) if entry.is_scorable)
        if evidence := self.evidence(record):
            yield evidence

    def subjects(self) -> list[Subject]:
        found: list[Subject | None] = [s for record in self.repository.records for s in self.record_subjects(record)]
        for protocol in self.repository.catalogue.protocols.values():
            for task in protocol.tasks.values():
                found += [
                    self.overlap(protocol, task),
                    self.best_possible(protocol, task),
                    self.baseline(protocol, task),
                ]
        return list({subject.key: subject for subject in found if subject}.values())

    # Receipts in the repository

    def path(self, subject: Subject) -> Path:
        """Never through a link, by which a pull request could bring receipts from outside their folder."""
        return inside(self.repository.root, f"{receipts.FOLDER}/{subject.key}.json")

    def committed_receipt(self, subject: Subject) -> Receipt | None:
        """The receipt in the repository, if it is about the subject as it is now. It may be an earlier release's."""
        if subject.key not in self._committed:
            self._committed[subject.key] = _if_it_holds(self._stored_receipt(subject), subject)
        return self._committed[subject.key]

    def _stored_receipt(self, subject: Subject) -> Receipt | None:
        with suppress(MatboardError):
            return read_receipt(self.path(subject))
        return None

    def is_due(self, subject: Subject) -> bool:
        receipt = self.committed_receipt(subject)
        return receipt is None or subject.is_outdated(receipt)

    def commit_receipt(self, subject: Subject, receipt: Receipt) -> None:
        """Write a receipt to the repository. One that it reproduces stays as it is, with its date."""
        committed = self.committed_receipt(subject)
        if not (committed and receipt.reproduces(committed)):
            receipt = replace(receipt, made=receipts.made_here()).following(self._stored_receipt(subject))
            self._committed[subject.key] = receipt
            write_receipt(self.path(subject), receipt)

    def orphans(self) -> list[Path]:
        """Receipts of nothing. Those of a record or a protocol that is merely broken are not among them."""
        if self.repository.catalogue.problems:
            return []
        folder = self.repository.root / receipts.FOLDER
        expected = {self.path(subject) for subject in self.subjects()}
        spared = {folder / record.key for record in self.repository.records if record.problems}
        return [path for path in sorted(folder.rglob("*.json")) if path not in expected and path.parent not in spared]

    # Scoring

    def rescore(self, subject: Subject) -> Outcome:
        """Examine a subject, whatever receipts there are, once in the life of this verifier."""
        if subject.key not in self._rescored:
            self._note(subject, _examine(self.options, subject))
        return self._rescored[subject.key]

    def rescore_all(self, subjects: Iterable[Subject]) -> Iterator[Subject]:
        """Rescore many subjects side by side, and yield each when it is done. Those with a potential come last."""
        waiting = {subject.key: subject for subject in subjects}
        plain = [s for s in waiting.values() if s.key not in self._rescored and not s.uses_potential()]
        jobs = _jobs(plain, self.options.workers.size() if plain[1:] else 1)
        outcomes = self.options.workers.map(partial(_examine_each, self.options), jobs)
        for subject, outcome in zip(chain(*jobs), chain.from_iterable(outcomes), strict=True):
            # A cluster's worker may lack the data or see other files, which must not count against a record.
            if not self.options.scheduler or _if_it_holds(outcome, subject):
                del waiting[subject.key]
                self._note(subject, outcome, f" ({len(waiting)} to go)" if waiting else "")
                yield subject
        for subject in waiting.values():
            self.rescore(subject)
            yield subject

    def _note(self, subject: Subject, outcome: Outcome, progress: str = "") -> None:
        self._rescored[subject.key] = outcome
        if isinstance(outcome, Receipt):
            log.info("Scored %s%s", subject.key, progress)

    # What a build shows

    def best_known(self, subject: Subject) -> Outcome:
        """A receipt that is committed, cached or made now. Failing that, an earlier release's, or why there is none."""
        outcome = self._rescored.get(subject.key) or self._current_receipt(subject)
        if not outcome and self.is_frugal and subject.is_costly():
            outcome = UnavailableError("It was not scored for this report.")
        outcome = outcome or self._rescore_into_cache(subject)
        if not isinstance(outcome, Receipt):
            return self.committed_receipt(subject) or outcome
        return (
            outcome if outcome is self.committed_receipt(subject) else outcome.following(self._stored_receipt(subject))
        )

    def catch_up(self) -> None:
        """Score side by side what `best_known` would score one by one. The repository is not touched."""
        due = [subject for subject in self.subjects() if not self._current_receipt(subject)]
        for subject in due:
            try:
                with blaming_kind(subject.task.kind):
                    subject.require_reach(self.options)
            except MatboardError as error:
                self._rescored.setdefault(subject.key, error)
        for subject in self.rescore_all(x for x in due if not isinstance(self._rescored.get(x.key), MatboardError)):
            self._rescore_into_cache(subject)

    def _current_receipt(self, subject: Subject) -> Receipt | None:
        if not self.is_due(subject):
            return self.committed_receipt(subject)
        with suppress(MatboardError):
            return _if_it_holds(read_receipt(_cache_path(subject)), subject)
        return None

    def _rescore_into_cache(self, subject: Subject) -> Outcome:
        if isinstance(outcome := self.rescore(subject), Receipt):
            with suppress(OSError):  # the cache only saves time, and may be read-only
                write_receipt(_cache_path(subject), outcome)
        return outcome


def _jobs(subjects: Sequence[Subject], workers: int) -> list[list[Subject]]:
    """The rows of a board share their labels and resamples, so they stay together unless a worker would be idle."""
    boards = defaultdict(list)
    for subject in subjects:
        boards[subject.data.protocol.version, subject.task.id].append(subject)
    size = min(math.ceil(len(subjects) / workers), MOST_IN_A_JOB)
    return [board[start : start + size] for board in boards.values() for start in range(0, len(board), size)]


def _examine_each(options: Options, subjects: Sequence[Subject]) -> list[Outcome]:
    return [_examine(options, subject) for subject in subjects]


def _examine(options: Options, subject: Subject) -> Outcome:
    """A fault of the kind or of the machine is this subject's outcome, and must not take the site down."""
    try:
        with blaming_kind(subject.task.kind), subject.data.recording() as read:
            receipt = subject.examine(options)
            bound = replace(receipt.bound, data={**receipt.bound.data, **dict(sorted(read.items()))})
            return receipts.from_json(receipts.as_json(replace(receipt, bound=bound)))  # as its file would give it
    except MatboardError as error:
        return error


def _if_it_holds(outcome: Outcome | None, subject: Subject) -> Receipt | None:
    with suppress(MatboardError):
        return outcome if isinstance(outcome, Receipt) and subject.has_inputs_of(outcome) else None
    return None


def _cache_path(subject: Subject) -> Path:
    """Outside the repository, so that no pull request can bring entries of its own."""
    key = digest([__version__, receipts.FORMAT, subject.key, vars(subject.binding())])
    return cache_folder() / "receipts" / f"{key}.json"
