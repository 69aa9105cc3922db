"""From a "Benchmark submission" issue to a record. Nothing is fetched or scored here."""

import json
import re
from pathlib import Path
from typing import Any

from builder.records.model import Record, is_remote
from builder.records.repository import Repository
from builder.records.write import write_json
from builder.submitting.recording import checked, new_document, slug
from scoring.errors import InputError, raise_problems

# The labels of .github/ISSUE_TEMPLATE/benchmark_submission.yml.
LABELS = {
    "Dataset or protocol version": "dataset",
    "Task": "task",
    "Method name": "name",
    "Address of the outputs": "url",
    "Was the test split seen in training?": "test_in_training",
    "Training data": "training_data",
    "Paper": "paper",
    "Code": "code",
    "Scores": "scores",
    "Description": "description",
}


def _answers(body: str) -> dict[str, str]:
    """GitHub writes each field as a heading and its text. The first of a heading counts, so no answer can forge one."""
    _, *parts = re.split(f"^### ({'|'.join(map(re.escape, LABELS))})[ \t\r]*$", body, flags=re.MULTILINE)
    answers: dict[str, str] = {}
    for label, text in zip(parts[::2], parts[1::2], strict=True):
        answers.setdefault(LABELS[label], "" if text.strip() == "_No response_" else text.strip())
    return answers


def record_from_issue(repository: Repository, event: Path) -> Record:
    try:
        issue = json.loads(event.read_bytes())["issue"]
        answers, login = _answers(issue["body"] or ""), issue["user"]["login"]
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{event} is not the event of a GitHub issue. Give the file at GITHUB_EVENT_PATH.") from error
    required = [label for label, key in LABELS.items() if key in ("dataset", "task", "name", "url")]
    raise_problems(
        [f"The form's field {label!r} is empty. Fill it in." for label in required if not answers.get(LABELS[label])]
    )
    if not is_remote(answers["url"]):
        raise InputError("The address of the outputs must start with https://. Publish them, and give that address.")
    try:
        claims = json.loads(re.sub(r"^```\w*|```$", "", answers.get("scores", "")).strip() or "{}")
    except (ValueError, RecursionError) as error:
        raise InputError("The scores are not JSON. Paste what 'matboard score' prints, or leave them out.") from error

    protocol = repository.catalogue.find(answers["dataset"])
    task = protocol.task(answers["task"])
    document: dict[str, Any] = new_document(slug(answers["name"]), protocol) | {
        "submitter": {"github": login},
        "method": {key: answers.get(key) for key in ("name", "description", "training_data")}
        | {
            "test_in_training": {"Yes": True, "No": False}.get(answers.get("test_in_training", "")),
            "links": {key: answers.get(key) for key in ("paper", "code")},
        },
        "results": {task.id: claims},
        "artifacts": {task.id: answers["url"]},
        "status": "community_submitted",
    }
    if existing := repository.get(protocol.card.id, document["id"]):
        raise InputError(f"{existing.path} exists. Choose another method name, or change it by pull request.")
    record = checked(repository, document)
    write_json(repository.root / record.path, document)
    return record
