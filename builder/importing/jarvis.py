"""Importing a checkout of JARVIS-Leaderboard: its tasks of predicting one property or class."""

import json
import re
from collections import Counter
from pathlib import Path
from typing import Any

from builder.importing.importer import Contribution, Importer, plain_text
from scoring import limits
from scoring.errors import InputError, blaming_input, listed
from scoring.protocols.data import SPLITS
from scoring.readers.jarvis import CLASS_SUFFIX, contribution_files, task_of
from scoring.readers.text import decompress, read_bytes

KINDS = {"SinglePropertyPrediction": "property_prediction", "SinglePropertyClass": "classification"}
METRICS = {"property_prediction": ["mae", "rmse", "r2"], "classification": ["accuracy", "balanced_accuracy", "mcc"]}
CARD = {
    "format": 1,
    "id": "jarvis",
    "name": "JARVIS-Leaderboard",
    "description": "Prediction of single properties, each on a fixed split.",
    "source": "https://github.com/usnistgov/jarvis_leaderboard",
    "citation": "Choudhary et al., npj Comput. Mater. 10, 93 (2024).",
    "licence": "NIST's terms of use",
}


def import_tree(importer: Importer) -> None:
    package = importer.tree / "jarvis_leaderboard" if (importer.tree / "jarvis_leaderboard").is_dir() else importer.tree
    if not (package / "benchmarks/AI").is_dir():
        raise InputError(f"{importer.tree} has no benchmarks/AI. Name a checkout of JARVIS-Leaderboard.")
    tasks = []
    for category, kind in KINDS.items():
        for labels in sorted(package.glob(f"benchmarks/AI/{category}/*.json.zip")):
            try:
                tasks.append(_task(importer, labels, kind))
            except InputError as error:
                importer.skip(labels, error)
    protocol = importer.add_tasks(CARD | {"protocol": {"version": "jarvis-v1", "id_column": "id", "tasks": tasks}})

    contributions = []
    for folder in sorted(package.glob("contributions/*/")):
        if others := [path.name for path in sorted(folder.glob("*.csv.zip")) if not task_of(path)]:
            importer.skip(folder, f"these are not of a single property or class: {listed(others, most=2)}.")
        try:
            if files := contribution_files(folder):
                contributions.append(Contribution(folder, folder.name, _describe(folder), files))
        except InputError as error:
            importer.skip(folder, error)
    names = Counter(contribution.method["name"] for contribution in contributions)
    for contribution in (x for x in contributions if names[x.method["name"]] > 1):
        contribution.method["name"] = f"{contribution.name} ({contribution.method['name']})"
    importer.add_records(protocol, contributions, "JARVIS-Leaderboard")


def _json(path: Path) -> dict[str, Any]:
    with blaming_input(lambda error: f"{path.name} is not a JSON object ({error})."):
        return dict(json.loads(decompress(read_bytes(path, limits.FILE_BYTES, path.name), path.name)))


def _task(importer: Importer, labels: Path, kind: str) -> dict[str, Any]:
    stem, content = labels.name.removesuffix(".json.zip"), _json(labels)
    splits = [name for name in SPLITS if content.get(name)]
    if "test" not in splits or not re.fullmatch(r"[A-Za-z0-9][\w.-]{0,90}[A-Za-z0-9]", stem, re.ASCII):
        raise InputError("it has no test split, or its name cannot be a task's id.")
    return {
        "id": stem + CLASS_SUFFIX * (kind == "classification"),
        "kind": kind,
        "name": stem,
        "properties": {"value": {}},
        "metrics": [f"{name}_value" for name in METRICS[kind]] + ["n_evaluated"],
        "sources": {"labels": importer.source("jarvis", labels) | {"format": "jarvis", "splits": splits}},
    }


def _describe(folder: Path) -> dict[str, Any]:
    metadata = _json(folder / "metadata.json") if (folder / "metadata.json").exists() else {}
    addresses = re.findall(r"https?://[^\s;,'\"]+", f"{metadata.get('project_url')} {metadata.get('git_url')}")
    links = {"code" if "github.com/" in address else "paper": address for address in reversed(addresses)}
    name = plain_text(metadata.get("model_name")) or folder.name
    return {"name": name, "authors": plain_text(metadata.get("team_name")), "links": links}
