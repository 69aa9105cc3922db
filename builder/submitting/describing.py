"""What a record says of its method and its submitter. `submit`, `edit` and the Python API all write it here."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from builder.records.load import method_keys
from builder.records.model import Record
from builder.records.repository import Repository
from builder.records.write import write_json
from builder.submitting.recording import checked, new_document
from runners.bench.facts import known_facts
from scoring.errors import InputError, listed, quoted
from scoring.kinds import find_kind
from scoring.kinds.abilities import uses_potential
from scoring.protocols.model import Protocol, Task
from scoring.readers.documents import read_document

log = logging.getLogger(__name__)

# Where each fact goes in a record, by the name of its flag.
PLACES = {
    **{key: ("method", key) for key in ("name", "type", "description", "parameters", "training_data", "licence")},
    **{key: ("method", key) for key in ("test_in_training", "zero_shot", "input")},
    **{key: ("method", "links", key) for key in ("paper", "code", "weights")},
    **{key: ("submitter", key) for key in ("affiliation", "github")},
    **{key: (key,) for key in ("validation_level", "evidence", "notes")},
    "method_id": ("method", "id"),
    "submitter": ("submitter", "name"),
}


def opened(repository: Repository, protocol: Protocol, identifier: str, tasks: Sequence[Task], replace: bool) -> dict:
    """The record that outputs for these tasks go into: the one with this id, or a new one."""
    if existing := repository.get(protocol.card.id, identifier):
        if existing.source:
            cause = f"{existing.path} has this id, and holds what {existing.source.name} published."
            raise InputError(f"{cause} Give your outputs a record of their own with --id.")
        if existing.protocol != protocol.version or existing.path != f"records/{existing.dataset}/{identifier}.json":
            raise InputError(f"{existing.path} has this id, for another version or as YAML. Choose another with --id.")
        if not replace and (repeated := [task.id for task in tasks if task.id in existing.task_ids]):
            raise InputError(f"{existing.path} already has {listed(repeated)}. Pass --replace, or choose another --id.")
        document = read_document(repository.root / existing.path, existing.path)
        document.pop("n_runs", None)  # the tasks may now differ in it, and verification counts the runs anyway
        log.info("Adding to %s.", existing.path)
    else:
        document = new_document(identifier, protocol) | {"status": "community_submitted", "method": {}}
    has_potential = any(uses_potential(find_kind(task.kind), task) for task in tasks)
    if has_potential and document.get("validation_level", "generated") == "generated":
        document["validation_level"] = "mlip_validated"
    return document


def describe(
    document: dict[str, Any], facts: Mapping[str, Any], options: Mapping[str, Any], task_ids: Sequence[str]
) -> None:
    """Write the facts that are not None into the record, with the options of its task kinds.

    What was seen in training is said of `task_ids` alone.
    """
    declare_training(document, task_ids, facts.get("test_in_training"))
    places = PLACES | {key: ("method", key) if key in method_keys() else ("method", "options", key) for key in options}
    for name, value in {**facts, **options}.items():
        if name in places and name != "test_in_training" and value is not None:
            *parents, key = places[name]
            part = document
            for parent in parents:
                part = part.setdefault(parent, {})
            part[key] = value


def declare_training(document: dict[str, Any], task_ids: Sequence[str], answer: bool | None) -> None:
    """Every other task keeps its answer, and a new one inherits none. An answer that all share is the method's."""
    if not isinstance(answer, bool | None):
        raise InputError(f"test_in_training is {quoted(answer)}. Give True or False.")
    shared, own = document.setdefault("method", {}).pop("test_in_training", None), document.pop("test_in_training", {})
    answers = {key: own.get(key, shared) for key in (*document.get("results", ()), *document.get("artifacts", ()))}
    answers |= {key: answers.get(key) if answer is None else answer for key in task_ids}
    if len(set(answers.values())) > 1:
        document["test_in_training"] = {key: seen for key, seen in answers.items() if seen is not None}
    elif (shared := next(iter(answers.values()), None)) is not None:
        document["method"]["test_in_training"] = shared


def add_benchmark_facts(document: dict[str, Any], outputs: Iterable[Path]) -> None:
    """What `matboard bench` noted beside its predictions, as far as all the runs agree on it."""
    first, *others = [known_facts(path) for path in outputs] or [{}]
    shared = {key: value for key, value in first.items() if all(other.get(key) == value for other in others)}
    document.setdefault("method", {}).update(shared)


def one_record(repository: Repository, name: str) -> Record:
    record, *others = repository.find(name)
    if others:
        raise InputError(f"Several records have this id. Name one: {listed(x.key for x in (record, *others))}.")
    if not record.path.endswith(".json"):
        raise InputError(f"{record.path} is YAML, whose comments would be lost. Change it in an editor.")
    return record


def rewrite(repository: Repository, record: Record, document: dict[str, Any]) -> None:
    checked(repository, document)
    write_json(repository.root / record.path, document)
