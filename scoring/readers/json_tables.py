"""Tables that are saved as JSON, as pandas and matminer write them."""

import json
import re
from collections.abc import Iterator
from itertools import chain
from typing import Any

from scoring.errors import blaming_input
from scoring.readers.workbooks import Row

START = re.compile(r"""\s*(\[\s*)?\{\s*"[^"]*"\s*:""")


def json_rows(text: str, name: str) -> Iterator[Row] | None:
    """The header and the entries of a list of records, of JSON Lines, or of the orients split, table and columns."""
    if not START.match(text):
        return None
    remedy = "Write it with DataFrame.to_json(orient='records')."
    with blaming_input(lambda error: f"{name} is no table in JSON ({str(error)[:100]}). {remedy}"):
        is_lines = text.lstrip().startswith("{") and re.search(r"\}[ \t]*\n+\{", text)
        content = [json.loads(line) for line in text.split("\n") if line.strip()] if is_lines else json.loads(text)
        headings, entries = _table(content)
        return enumerate(chain([list(map(str, headings))], [list(map(_text, entry)) for entry in entries]), start=1)


def _table(content: Any) -> tuple[list[Any], list[list[Any]]]:
    if isinstance(content, dict) and {"columns", "data"} <= content.keys():
        if "index" not in content or "index" in content["columns"]:
            return content["columns"], content["data"]
        entries = [[*cells, key] for key, cells in zip(content["index"], content["data"], strict=True)]
        return [*content["columns"], "index"], entries
    if isinstance(content, dict) and {"schema", "data"} <= content.keys():
        content = content["data"]
    if isinstance(content, list):
        headings = list(dict.fromkeys(key for record in content for key in record))
        return headings, [[record.get(key) for key in headings] for record in content]
    if all(isinstance(cells, list) for cells in content.values()):
        return list(content), [list(cells) for cells in zip(*content.values(), strict=True)]
    rows = dict.fromkeys(row for cells in content.values() for row in cells)
    return [*content, "index"], [[*(cells.get(row) for cells in content.values()), row] for row in rows]


def _text(value: Any) -> str:
    if isinstance(value, dict | list):
        return json.dumps(value)
    return "" if value is None else str(value)
