"""Turning a labelled table into a dataset of a board: its data, its protocol and a baseline row."""

import csv
import io
import re
import secrets
import tempfile
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from itertools import zip_longest
from pathlib import Path
from typing import Any

from builder.records.repository import read_repository
from builder.records.write import write_yaml
from builder.starter.journal import add_files, undo_unfinished
from builder.starter.splitting import Columns, Request, divided, read_columns
from builder.submitting.recording import slug
from builder.submitting.running import run_method
from scoring.errors import InputError, raise_problems
from scoring.files import inside, sha256, write_text
from scoring.kinds.base import Options
from scoring.readers.formulas import formula_key

METRICS = {"property_prediction": ("mae", "rmse", "r2"), "classification": ("balanced_accuracy", "accuracy", "mcc")}
BASELINES = {"property_prediction": "train-mean", "classification": "commonest-class"}


def add_dataset(root: Path, request: Request) -> list[str]:
    """All is made and tried in a scratch folder first, so bad input changes nothing. Returns lines for the user."""
    identifier = request.id or slug(request.name or request.table.name.partition(".")[0])
    folders = [f"{parent}/{identifier}" for parent in ("data", "records", "protocols")]
    secret = request.secret and request.secret.resolve() / f"{identifier}-v1-test.csv"
    undo_unfinished(journal := root / ".new-dataset.partial")
    is_taken = any(inside(root, folder).exists() for folder in folders) or (secret and secret.exists())
    if is_taken or identifier in read_repository(root).catalogue.cards:
        raise InputError(f"There is a dataset, a folder or a file of labels called {identifier}. Choose another --id.")
    if secret and any(path.is_relative_to(root) for path in (secret, request.table.resolve())):
        raise InputError("The table and the --secret folder hold the test labels. Keep both outside the repository.")
    columns, families = read_columns(request)
    places = divided(families, request)

    with tempfile.TemporaryDirectory() as scratch:
        draft = Path(scratch).resolve()
        sources = _write_data(draft, folders[0], columns, places, request)
        write_yaml(draft / folders[2] / f"{identifier}-v1.yaml", _protocol(identifier, len(places), sources, request))
        repository = read_repository(draft)
        raise_problems(repository.catalogue.problems)
        protocol = repository.catalogue.find(identifier)
        for kind in dict.fromkeys(task.kind for task in protocol.tasks.values()):
            raise_problems(run_method(repository, protocol, BASELINES[kind], Options())[1])
        files = [path for folder in folders for path in sorted((draft / folder).rglob("*")) if path.is_file()]
        labels = {secret: draft / "secret.csv"} if secret else {}
        add_files(journal, labels | {root / path.relative_to(draft): path for path in files})
    lines = [f"Wrote {', '.join(folders)}, with the tasks {', '.join(protocol.tasks)} and a baseline for each."]
    lines += [f"The test labels are in {secret}. Keep a copy: they cannot be made again."] if secret else []
    return [*lines, *_overlap(columns, places), "Next: matboard verify, and matboard serve"]


def _write_data(draft: Path, folder: str, columns: Columns, places: list[str], request: Request) -> dict[str, Any]:
    """Returns the protocol's `sources`, which only secret labels need."""
    train, test = ([row for row, place in enumerate(places) if (place == "test") == side] for side in (False, True))
    folds = {"fold": places} if request.folds else {}
    _write_csv(draft / folder / ("train.csv" if test else "all.csv"), columns | folds, train)
    if not request.secret:
        if test:
            _write_csv(draft / folder / "test.csv", columns, test)
        return {}
    _write_csv(draft / folder / "test.csv", {k: v for k, v in columns.items() if k not in request.labels}, test)
    salt = [secrets.token_hex(16) if row == test[0] else "" for row in range(len(places))]
    _write_csv(draft / "secret.csv", columns | {"salt": salt}, test)  # or guesses could be tried against the checksum
    return {"test": {"path": f"{folder}/test.csv", "secret": sha256(draft / "secret.csv")}}


def _write_csv(path: Path, columns: Columns, rows: Sequence[int]) -> None:
    text = io.StringIO()
    lines = ([cells[row] for cells in columns.values()] for row in rows)
    csv.writer(text, lineterminator="\n").writerows([list(columns), *lines])
    write_text(path, text.getvalue())


def _protocol(identifier: str, rows: int, sources: dict[str, Any], request: Request) -> dict[str, Any]:
    parts = [f"{request.held_out:.0%} of the rows are held out for testing"] if request.held_out else []
    parts += [f"{request.folds} folds for cross-validation"] if request.folds else []
    parts += [f"rows of one {request.keep_together} stay together"] if request.keep_together else []
    card = {
        "format": 1,
        "id": identifier,
        "name": request.name or identifier,
        "description": request.description,
        "rows": rows,
        "split": f"At random, with the seed {request.seed}: {'; '.join(parts)}.",
        "doi": request.doi,
        "licence": request.licence,
        "bibtex": request.bibtex and request.bibtex.read_text(encoding="utf-8-sig", errors="replace"),
    }
    body: dict[str, Any] = {
        "version": f"{identifier}-v1",
        "data_dir": f"data/{identifier}",
        "id_column": "id",
        "sources": sources,
    }
    body = {key: value for key, value in body.items() if value} | {"tasks": list(_tasks(request))}
    return {key: value for key, value in card.items() if value} | {"protocol": body}


def _tasks(request: Request) -> Iterator[dict[str, Any]]:
    for number, (column, unit) in enumerate(zip_longest(request.labels, request.unit), 1):
        key = re.sub(r"\W+", "_", column, flags=re.ASCII).strip("_") or f"property_{number}"
        kind = "classification" if column in request.classes else "property_prediction"
        groups = {"groups": list(request.breakdown)} if request.breakdown else {}
        task = {
            "id": key,
            "kind": kind,
            "name": column,
            "properties": {key: {"name": column, "column": column} | ({"unit": unit} if unit else {})},
            "metrics": [*(f"{name}_{key}" for name in METRICS[kind]), "n_evaluated"],
            "settings": groups,
        }
        folded = task | {"split": "all", "settings": {"folds": "fold"} | groups}
        if request.held_out:
            yield task
            folded |= {"id": f"{key}_cv", "name": f"{column}, cross-validated", "split": "train"}
        if request.folds:
            yield folded


def _overlap(columns: Columns, places: Collection[str]) -> Iterator[str]:
    if "formula" not in columns:
        yield "The overlap of compositions is not measured, since no column has formulas. --formula-column names one."
        return
    keys, sides = list(map(formula_key, columns["formula"])), defaultdict(set)
    for key, place in zip(keys, places, strict=True):
        sides[key].add(place)
    shared = sum(len(sides[key]) > 1 for key in keys)
    remedy = " --keep-together composition avoids that." if shared else ""
    yield f"Overlap: {shared:,} of {len(keys):,} rows share their composition with another split or fold.{remedy}"
