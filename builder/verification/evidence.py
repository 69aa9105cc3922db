"""DFT evidence: which of a record's candidates have a converged calculation among its public files."""

from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from builder.records.model import Artifact, Record
from builder.records.repository import Entry
from builder.verification import artifacts
from builder.verification.binding import Binding
from builder.verification.findings import Coverage
from builder.verification.receipts import Receipt
from builder.verification.subjects import Subject, outputs_folder
from scoring.errors import InputError, shorten
from scoring.files import digest
from scoring.kinds import find_kind
from scoring.kinds.abilities import HasCandidates
from scoring.kinds.base import Options
from scoring.kinds.outputs import find_runs, report_names

REVISION = 2


def is_citation(artifact: Artifact) -> bool:
    """A DOI is cited and never fetched, unless it is that of a Zenodo record."""
    is_doi = isinstance(artifact, str) and urlsplit(artifact).netloc.lower() in ("doi.org", "dx.doi.org")
    return is_doi and "10.5281/zenodo" not in artifact


@dataclass(frozen=True)
class DftEvidence(Subject):
    record: Record
    entries: list[Entry]  # those that have outputs

    @property
    def key(self) -> str:
        return f"{self.record.key}/_evidence"

    def _locations(self) -> list[Artifact]:
        return [location for location in self.record.evidence if not is_citation(location)]

    def binding(self) -> Binding:
        root = self.data.protocol.root
        outputs = [
            artifacts.identity(root, self.record.artifacts[entry.task.id], report_names(find_kind(entry.task.kind)))
            for entry in self.entries
        ]
        evidence = [artifacts.identity(root, location) for location in self._locations()]
        return Binding(kind=f"evidence {REVISION}", outputs=digest(outputs), evidence=digest(evidence))

    def compute(self, options: Options) -> Receipt:
        from scoring.readers.dft import read_calculation

        problems: list[str] = []
        candidates = self._candidates(problems)
        covered: set[str] = set()
        files: dict[str, str] = {}
        for index, location in enumerate(self._locations()):
            try:
                with artifacts.opened(self.data.protocol.root, location, fetch=self.data.fetch) as folder:
                    files |= {f"{index}/{name}": checksum for name, checksum in artifacts.checksums(folder).items()}
                    for name, path in artifacts.files_in(folder).items():
                        try:
                            if calculation := read_calculation(path, name):
                                covered |= calculation.matching(candidates)
                        except InputError as error:
                            problems += error.problems
            except InputError as error:
                problems += error.problems
        return Receipt(self.binding(), Coverage(len(candidates), sorted(covered), shorten(problems)), files)

    def _candidates(self, problems: list[str]) -> dict[str, Any]:
        candidates: dict[str, Any] = {}
        for entry in self.entries:
            if not isinstance(kind := find_kind(entry.task.kind), HasCandidates):
                continue
            try:
                with outputs_folder(entry, fetch=self.data.fetch) as folder:
                    for run, path in find_runs(kind, folder).items():
                        structures = kind.structures(path)
                        candidates |= {f"{run}/{key}".removeprefix("/"): item for key, item in structures.items()}
            except InputError as error:
                problems += error.problems
        return candidates
