"""Building the site: boards become a plain tree of Markdown, JSON and assets, which MkDocs then renders."""

import importlib.util
import json
import logging
import os
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from contextlib import nullcontext
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import yaml
from ase.data import chemical_symbols, covalent_radii
from ase.data.colors import jmol_colors

from builder.contributing.git import checked_out
from builder.records import load as record_files
from builder.records.history import History
from builder.records.repository import read_repository
from builder.site import edition as editions
from builder.site.downloads import downloads
from builder.site.manual import manual, pruned
from builder.site.model import Site, gather
from builder.site.pages import contribute_page, pages
from builder.text import in_html
from builder.verification.verifier import Verifier
from scoring.errors import InputError, raise_problems
from scoring.files import bundled, replacing_folder
from scoring.kinds.base import Options
from scoring.protocols import load as protocol_files
from scoring.readers.documents import read_document

log = logging.getLogger(__name__)
MARKER = ".matboard-site"


def build_site(root: Path, out: Path, *, fetch: bool, options: Options | None = None, at: str | None = None) -> str:
    """Replace `out` with the site, all at once, and return a summary. Nothing else in the repository changes."""
    out = out.resolve()
    if out.exists() and not (out / MARKER).exists() and (out.is_file() or any(out.iterdir())):
        raise InputError(f"{out} holds something other than a built site. Remove it, or choose another --out.")
    with tempfile.TemporaryDirectory() as scratch, replacing_folder(out) as new:
        site = write_tree(root, Path(scratch), fetch=fetch, options=options, at=at)
        # The sitemap's dates would otherwise be those of the build.
        epoch = int(datetime.fromisoformat(site.edition.date or site.updated).replace(tzinfo=UTC).timestamp())
        environment = os.environ | {"NO_MKDOCS_2_WARNING": "1", "SOURCE_DATE_EPOCH": str(min(max(epoch, 0), 2**32 - 1))}
        command = [sys.executable, "-m", "mkdocs", "build", "--quiet", "--site-dir", str(new)]
        result = subprocess.run(command, cwd=scratch, env=environment, capture_output=True, text=True, check=False)
        if result.returncode:
            raise InputError("MkDocs failed. Check mkdocs.yml and docs/.", *result.stderr.strip().splitlines()[-5:])
        (new / MARKER).touch()
    for record in site.repository.records:
        if record.problems:
            log.warning("%s is shown as invalid. Run 'matboard validate' for its problems.", record.path)
    states = Counter(row.state for board in site.boards for row in board.rows)
    return ", ".join(f"{count} {state}" for state, count in states.most_common()) or "no rows yet"


def write_tree(root: Path, tree: Path, *, fetch: bool, options: Options | None = None, at: str | None = None) -> Site:
    """Write mkdocs.yml and its content/ folder into `tree`. A repository's files take the place of Matboard's own.

    With `at`, the content is that commit's. The templates stay today's, since they must fit today's code.
    """
    edition = editions.at(root, at) if at else editions.working_tree(root)
    with checked_out(root, edition.commit) if at else nullcontext(root) as source:
        repository = replace(read_repository(source), history=History(root, edition.commit if at else None))
        raise_problems(repository.maintainers_problems())
        if at and not repository.catalogue.cards:
            raise InputError(f"There are no protocols in {edition}. Name a later commit.")
        config = _config(source)
        site = gather(Verifier(repository, fetch=fetch, options=options), config, edition)
        content = tree / "content"
        docs, left_out = manual(site, _files(source / "docs"), contribute_page(site, root))
    for name, data in docs.items():
        _write(content / "docs" / name, data)
    config["nav"] = pruned(config.get("nav", []), left_out)
    _write_assets(root, content)
    for path, text in (*pages(site, root), *downloads(site)):
        _write(content / path, text.encode())
    _write(tree / "mkdocs.yml", yaml.safe_dump(_completed(config, site), sort_keys=False).encode())
    return site


def _config(root: Path) -> dict[str, Any]:
    path = root / "mkdocs.yml"
    config = read_document(path if path.exists() else bundled(path.name), path.name)
    if address := os.environ.get("MATBOARD_SITE_URL"):
        config.setdefault("site_url", address)
    return config


def _files(folder: Path) -> dict[str, Path]:
    return {x.relative_to(folder).as_posix(): x for x in folder.rglob("*") if x.is_file() and not x.is_symlink()}


def _write_assets(root: Path, content: Path) -> None:
    for name, file in (_files(bundled("site_src/assets")) | _files(root / "site_src/assets")).items():
        _write(content / "assets" / name, file.read_bytes())
    for schema in (protocol_files.SCHEMA, record_files.SCHEMA):
        _write(content / "schemas" / schema.name, schema.read_bytes())
    plotly = importlib.util.find_spec("plotly")
    assert plotly and plotly.origin
    shutil.copyfile(Path(plotly.origin).parent / "package_data/plotly.min.js", content / "assets/plotly.min.js")
    elements = {
        symbol: {"radius": radius, "colour": (255 * colour).round().tolist()}
        for symbol, radius, colour in zip(chemical_symbols, covalent_radii, jmol_colors, strict=False)
    }
    _write(content / "assets/elements.json", json.dumps(elements).encode())


def _write(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)


def _completed(config: dict[str, Any], site: Site) -> dict[str, Any]:
    """Boards and methods stay out of the navigation, which every page repeats. The catalogue leads to them."""
    cards = site.repository.catalogue.cards.values()
    datasets = [{in_html(card.name): f"datasets/{card.id}/index.md"} for card in cards]
    nav = [
        {"Boards": "index.md"},
        {"Findings": "findings/index.md"},
        {"Datasets": [{"All datasets": "datasets/index.md"}, *datasets]},
        {"Methods": "all-methods/index.md"},
        {"Compare": "compare/index.md"},
    ]
    return config | {
        "docs_dir": "content",
        "use_directory_urls": True,
        "nav": nav + config.get("nav", []),
        "copyright": f"{config.get('copyright', '')} {_built_from(site)}".strip(),
        "extra_css": ["assets/matboard.css", *config.get("extra_css", [])],
        "extra_javascript": [{"path": "assets/main.js", "type": "module"}, *config.get("extra_javascript", [])],
    }


def _built_from(site: Site) -> str:
    """The footer of every page."""
    if not (site.edition.commit and site.repository_url):
        return f"Built from {site.edition}."
    return f'Built from <a href="{in_html(site.repository_url)}/tree/{site.edition.commit}">{site.edition}</a>.'
