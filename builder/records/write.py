"""Writing the JSON and YAML files that are kept in git."""

import json
from pathlib import Path
from typing import Any

import yaml

from scoring.files import write_text


def write_json(path: Path, value: object) -> None:
    write_text(path, _format(value, "") + "\n")


def write_yaml(path: Path, value: object) -> None:
    write_text(path, as_yaml(value))


def as_yaml(value: object) -> str:
    """Through JSON, so that nothing is written as an alias."""
    plain = json.loads(json.dumps(value))
    return yaml.safe_dump(plain, sort_keys=False, allow_unicode=True, default_flow_style=None, width=116)


def _format(value: Any, indent: str) -> str:
    """A key to a line, for readable diffs. Lists of numbers and what lies deep down stay on one line."""
    inner = indent + " "
    if isinstance(value, dict) and value and len(indent) < 4:
        lines = [f"{inner}{json.dumps(key, ensure_ascii=False)}: {_format(item, inner)}" for key, item in value.items()]
        return "{\n" + ",\n".join(lines) + f"\n{indent}}}"
    if isinstance(value, list) and value and isinstance(value[0], dict) and len(indent) < 4:
        return "[\n" + ",\n".join(inner + _format(item, inner + "  ") for item in value) + f"\n{indent}]"
    return json.dumps(value, ensure_ascii=False, allow_nan=False)
