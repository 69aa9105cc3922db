"""The note that a benchmark leaves beside each model's predictions."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from scoring.files import sha256

NOTE = "finished.json"


def read_note(predictions: Path) -> dict[str, Any]:
    """Empty unless it is about this very file."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        note = json.loads(predictions.with_name(NOTE).read_bytes())
        if note["predictions"] == sha256(predictions):
            return note
    return {}


def known_facts(predictions: Path) -> dict[str, Any]:
    """As keys of a record's `method`."""
    note = read_note(predictions)
    facts = {"parameters": note.get("n_params"), "checkpoint_sha256": note.get("weights")}
    return {key: value for key, value in facts.items() if value}
