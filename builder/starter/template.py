"""records/_template.json, from which a record can be written by hand."""

import json
from contextlib import suppress
from pathlib import Path

from builder.records.repository import DEMO, read_repository
from builder.records.write import write_json
from scoring.files import bundled
from scoring.protocols.model import Protocol

TEMPLATE = "records/_template.json"


def write_template(root: Path, protocol: Protocol, template: dict | None = None) -> None:
    task = next(iter(protocol.tasks.values()))
    own = {
        "dataset": protocol.card.id,
        "protocol": protocol.version,
        "results": {task.id: {task.headline.id: None}},
        "artifacts": {task.id: f"records/{protocol.card.id}/my-method/{task.id}"},
    }
    write_json(root / TEMPLATE, (template or json.loads(bundled(TEMPLATE).read_bytes())) | own)


def follow_new_dataset(root: Path) -> None:
    """A template that names the demo, or a dataset that is gone, names one of the board's own from now on."""
    own = {protocol.card.id: protocol for protocol, _ in reversed(read_repository(root).tasks())}
    own.pop(DEMO, None)
    with suppress(OSError, ValueError, LookupError, TypeError):  # it is the board's own file, and may hold anything
        template = json.loads((root / TEMPLATE).read_bytes())
        if own and template["dataset"] not in own:
            write_template(root, own[min(own)], template)
