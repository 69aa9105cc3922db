"""Receipts: what verification found, and what it was found from."""

import json
import os
import platform
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from builder.records.write import write_json
from builder.verification.binding import Binding
from builder.verification.findings import BoardFacts, Coverage, Findings, Overlap, ReferenceScore, Refused, Scored
from builder.verification.format1 import upgraded
from scoring import __version__
from scoring.errors import MatboardError
from scoring.files import digest, digest_of_floats

FORMAT = 2
# The shapes of findings, each by a key that none before it has.
SHAPES: dict[str, type] = {
    "metrics": Scored,
    "facts": BoardFacts,
    "sizes": Overlap,
    "value": ReferenceScore,
    "covered": Coverage,
    "problems": Refused,
}


@dataclass(frozen=True)
class Replaced:
    """Outputs that a row had before."""

    metrics: Mapping[str, float | None]
    scored_on: str
    replaced_on: str  # empty until the new outputs' receipt is committed


@dataclass(frozen=True)
class Receipt:
    bound: Binding
    findings: Findings
    files: Mapping[str, str] = field(default_factory=dict)  # the SHA-256 of every file that was examined
    models: Mapping[str, str] = field(default_factory=dict)  # the SHA-256 of every model that ran
    libraries: Mapping[str, str] = field(default_factory=dict)  # the version of each that did physics
    made: Mapping[str, str] = field(default_factory=dict)
    replaced: tuple[Replaced, ...] = ()  # oldest first
    format: int = FORMAT


# A receipt, or why there is none: InputError makes a row invalid, and any other error leaves it pending.
Outcome = Receipt | MatboardError


def made_here() -> dict[str, str]:
    """When and where a receipt is being made."""
    where = f"a local {platform.system()} machine ({platform.machine()})"
    if os.environ.get("GITHUB_ACTIONS") == "true":
        where = f"GitHub Actions, run {os.environ.get('GITHUB_RUN_ID')} of {os.environ.get('GITHUB_REPOSITORY')}"
    return {"date": datetime.now(UTC).date().isoformat(), "where": where, "matboard": __version__}


def as_json(value: object) -> Any:
    """Plain values, as they would be read back from a file."""
    return msgspec.json.decode(msgspec.json.encode(value, enc_hook=_from_numpy))


def _from_numpy(value: object) -> Any:
    if not isinstance(value, np.generic | np.ndarray):
        raise TypeError(f"a {type(value).__name__} cannot be stored in a receipt")
    return value.tolist()


def from_json(content: dict[str, Any]) -> Receipt:
    content = upgraded(content) if content["format"] == 1 else content
    shape = next(shape for key, shape in SHAPES.items() if key in content["findings"])
    texts = {
        key: msgspec.convert(content.get(key, {}), dict[str, str]) for key in ("files", "models", "libraries", "made")
    }
    findings: Findings = msgspec.convert(content["findings"], shape)
    bound = msgspec.convert(content["bound"], Binding)
    replaced = msgspec.convert(content.get("replaced", []), tuple[Replaced, ...])
    return Receipt(bound, findings, replaced=replaced, format=content["format"], **texts)


def write_receipt(path: Path, receipt: Receipt) -> None:
    content = {"format": FORMAT} | as_json(receipt)
    write_json(path, content | {"seal": digest(content)})


def read_receipt(path: Path) -> Receipt | None:
    """None if there is no receipt, or if it is damaged or was edited.

    The seal catches accidents only. Anyone can compute it, which is why `check` and `sync` score again.
    """
    try:
        sealed = json.loads(text := path.read_bytes(), parse_int=float)
        if sealed.pop("seal") != digest_of_floats(sealed) or sealed["format"] not in (1, FORMAT):
            return None
        return from_json(msgspec.json.decode(text))
    except (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError, StopIteration):
        return None
