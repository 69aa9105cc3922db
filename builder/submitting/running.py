"""Running a built-in method, and recording what it produced."""

import os
import platform
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from builder.records.model import Record
from builder.records.repository import Repository
from builder.submitting.recording import checked, new_document, record_outputs
from runners.base import Assignment
from runners.registry import find_runner
from scoring.data.dataset import Dataset
from scoring.errors import InputError, listed
from scoring.kinds import find_kind
from scoring.kinds.abilities import uses_potential
from scoring.kinds.base import Options
from scoring.kinds.outputs import find_runs
from scoring.protocols.model import Protocol
from scoring.readers.documents import read_document


def run_method(
    repository: Repository,
    protocol: Protocol,
    method: str,
    options: Options,
    *,
    task_ids: Sequence[str] = (),
    checkpoint: Path | None = None,
    identifier: str | None = None,
) -> tuple[Record, list[str]]:
    """The record, and why any task could not be scored."""
    runner = find_runner(method, checkpoint)
    tasks = [protocol.task(name) for name in task_ids or protocol.tasks]
    if not (tasks := [task for task in tasks if task.kind in runner.producers and runner.accepts(task)]):
        raise InputError(f"{method} does not do {listed(task_ids or protocol.tasks)}. Choose another method or task.")

    is_default = protocol == repository.catalogue.versions(protocol.card.id)[0]
    suffix = "" if is_default else "-" + protocol.version.removeprefix(f"{protocol.card.id}-")
    document = new_document(identifier or runner.record_id + suffix, protocol)
    command = f"matboard run {protocol.version} --method {method}"
    if record := repository.get(protocol.card.id, document["id"]):
        if str(record.reproduce.get("command")).split()[:5] != command.split():
            raise InputError(f"{record.path} exists, and this command did not write it. Choose another id with --id.")
        # Tasks that are not run again keep their results, and what someone added by hand stays.
        document = read_document(repository.root / record.path, record.path, keep_empty=True) | document
    data = Dataset(protocol)
    document["method"] = ({} if identifier else {"id": runner.record_id}) | runner.describe(data)
    checked(repository, document | {"results": {task.id: {} for task in tasks}})

    started = time.monotonic()
    with tempfile.TemporaryDirectory() as scratch:
        for task in tasks:
            for seed in runner.seeds:
                folder = Path(scratch, task.id, f"run-{seed}" if len(runner.seeds) > 1 else "")
                folder.mkdir(parents=True)
                runner.producers[task.kind](Assignment(task, Dataset(protocol, task).public(), folder, seed))
        command += "".join(f" --task {name}" for name in task_ids)
        command += f" --checkpoint {checkpoint.name}" if checkpoint else ""
        command += f" --id {identifier}" if identifier else ""
        recorded = [*tasks, *map(protocol.task, document.get("results", ()))]
        has_potential = any(uses_potential(find_kind(task.kind), task) for task in recorded)
        hardware = f"{os.cpu_count()} {platform.machine()} CPU cores"
        document |= {
            "n_runs": len(runner.seeds),
            "validation_level": "mlip_validated" if has_potential else "generated",
            "reproduce": {
                "command": command,
                "hardware": hardware,
                "wall_time_s": round(time.monotonic() - started, 1),
            },
        }
        outputs = {task.id: find_runs(find_kind(task.kind), Path(scratch, task.id)) for task in tasks}
        return record_outputs(repository, document, outputs, options, replace=record is not None)
