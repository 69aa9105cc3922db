"""What can be found wrong with a record without scoring it."""

from collections.abc import Iterator

from builder.ranking.levels import supported_level
from builder.ranking.rows import RUN_FOLDERS
from builder.ranking.states import State
from builder.records.model import NO_PROTOCOL, Record, is_remote
from builder.verification.artifacts import files_in, local_path
from builder.verification.inventory import Inventory
from builder.verification.outcomes import read_or_compute
from builder.verification.store import ReceiptStore
from scoring import limits
from scoring.errors import MatboardError, quoted
from scoring.kinds import find_kind
from scoring.kinds.abilities import uses_potential
from scoring.kinds.base import Options
from scoring.kinds.outputs import find_runs
from scoring.readers.documents import SUFFIXES


def record_faults(record: Record, inventory: Inventory) -> Iterator[str]:
    """Faults beyond those of the record's text: files that are missing or too large, and an unsupported level."""
    if record.problems or record.protocol == NO_PROTOCOL:
        return
    entries = inventory.repository.entries(record)
    locations = [(f"artifacts.{e.task.id}", record.artifacts[e.task.id], e.task) for e in entries if e.is_scorable]
    for field, location, task in [*locations, *(("evidence", location, None) for location in record.evidence)]:
        if not isinstance(location, str) or is_remote(location):
            continue
        try:
            folder = local_path(inventory.repository.root, location)
            for name, path in files_in(folder).items():
                if path.stat().st_size > limits.REPOSITORY_FILE_BYTES:
                    yield f"{record.path}, {field}: {oversized(name)}"
            if task and len(find_runs(find_kind(task.kind), folder)) == 1 and (record.n_runs or 1) > 1:
                yield f"{record.path}, {field}: n_runs is {record.n_runs}, and the folder holds one run. {RUN_FOLDERS}"
        except MatboardError as error:
            yield f"{record.path}, {field}: {error}"
    yield from level_faults(record, inventory)


def level_faults(record: Record, inventory: Inventory) -> list[str]:
    states = [
        State.PENDING
        for entry in inventory.repository.entries(record)
        if uses_potential(find_kind(entry.task.kind), entry.task)
    ]
    evidence = inventory.evidence(record)
    outcomes = read_or_compute([evidence], ReceiptStore(inventory.repository), Options()) if evidence else {}
    level = supported_level(record, states, outcomes[evidence.key] if evidence else None)
    return [level.problem] if level.problem else []


def id_fault(identifier: str) -> str | None:
    """For a new record. One that a board has already keeps its id."""
    if identifier.lower().endswith(SUFFIXES):
        return f"The id {quoted(identifier)} ends as a record's file does, and would name a folder. Choose another."
    return None


def oversized(name: str) -> str:
    return (
        f"{name} is over {limits.REPOSITORY_FILE_BYTES // limits.MB} MB, the limit for a file in the repository. "
        "Publish the outputs elsewhere, and give their address."
    )
