"""Building the site into a folder."""

import logging
from collections import Counter
from pathlib import Path

from builder.site.draft import read_draft
from builder.site.model import Site
from builder.site.theme import running_mkdocs, with_view, write_files
from builder.text import CONTROLS
from scoring.errors import InputError
from scoring.files import replacing_folder
from scoring.kinds.base import Options
from scoring.progress import counted

log = logging.getLogger(__name__)
MARKER = ".matboard-site"


def build_site(root: Path, out: Path, *, fetch: bool, options: Options | None = None, at: str | None = None) -> str:
    """Replace `out` with the site, all at once, and return a summary. Nothing else in the repository changes."""
    out = out.resolve()
    if out.exists() and not (out / MARKER).exists() and (out.is_file() or any(out.iterdir())):
        raise InputError(f"{out} holds something other than a built site. Remove it, or choose another --out.")
    with replacing_folder(out) as new:
        draft = read_draft(root, fetch=fetch, options=options, at=at)
        with running_mkdocs(draft.tree(whole=False), new, draft.site.date):
            pages = {path: draft.render(page) for path, page in counted("Pages", draft.pages.items())}
            files = {path: make().encode() for path, make in counted("Downloads", draft.downloads.items())}
        for path, page in pages.items():
            files[path] = with_view((new / path).read_bytes().decode(), page).encode()
        write_files(new, files | {MARKER: b""})
    report_unranked(draft.site)
    return summary(draft.site)


def write_tree(root: Path, tree: Path, *, fetch: bool, at: str | None = None) -> Site:
    """Write the site as plain files, from which MkDocs or Zensical alone makes the same pages."""
    draft = read_draft(root, fetch=fetch, at=at)
    write_files(tree, draft.tree(whole=True))
    return draft.site


def report_unranked(site: Site) -> None:
    for row in (row for board in site.boards for row in board.rows if row.state == "pending"):
        log.info("Pending %s: %s", row.entry.key, CONTROLS.sub(" ", row.reasons[0]))
    for record in site.repository.records:
        if record.problems:
            log.warning("%s is shown as invalid. Run 'matboard validate' for its problems.", record.path)


def summary(site: Site) -> str:
    states = Counter(row.state for board in site.boards for row in board.rows)
    return ", ".join(f"{count} {state}" for state, count in states.most_common()) or "no rows yet"
