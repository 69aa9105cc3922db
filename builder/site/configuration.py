"""A site's settings. A board that shares its repository with another site has files and folders of its own."""

import os
from pathlib import Path
from typing import Any

from scoring.errors import InputError, raise_problems
from scoring.files import bundled
from scoring.readers.documents import read_document
from scoring.readers.schemas import schema_problems

USUAL, OWN = "mkdocs.yml", "matboard.yml"
OWN_DOCS, OWN_SITE = "board-docs", "board-site"
TEXTS = ("site_name", "site_description", "site_url", "copyright")
SCALAR = {"type": ["string", "number"], "description": "text"}
SCHEMA = {
    "properties": {
        **dict.fromkeys(TEXTS, SCALAR),
        **{key: {"type": "array"} for key in ("nav", "extra_css", "extra_javascript")},
        "extra": {
            "type": "object",
            "properties": {"repository": {"type": "string"}, "home_title": SCALAR, "home_text": SCALAR},
        },
    }
}


def docs_folder(root: Path) -> str:
    return OWN_DOCS if (root / OWN).exists() else "docs"


def site_folder(root: Path) -> str:
    return OWN_SITE if (root / OWN).exists() else "site"


def read_config(root: Path) -> dict[str, Any]:
    """In MkDocs' format."""
    path = next((path for path in (root / OWN, root / USUAL) if path.exists()), bundled(USUAL))
    try:
        config = read_document(path, path.name)
    except InputError as error:
        if path.name == OWN:
            raise
        raise InputError(*error.problems, f"If that file is another site's, 'matboard init .' adds {OWN}.") from error
    raise_problems(schema_problems(config, SCHEMA, path.name))
    config |= {key: str(config[key]) for key in TEXTS if key in config}
    if address := os.environ.get("MATBOARD_SITE_URL"):
        config.setdefault("site_url", address)
    return config
