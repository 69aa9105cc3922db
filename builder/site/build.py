"""Building the site into a folder."""

import logging
import os
import shutil
from collections import Counter
from pathlib import Path

from builder.ranking.states import State
from builder.site.draft import read_draft
from builder.site.model import Site
from builder.site.theme import running_mkdocs, with_view, write_files
from builder.text import CONTROLS
from scoring.errors import InputError, listed
from scoring.files import replacing_folder
from scoring.kinds.base import Options
from scoring.progress import counted

log = logging.getLogger(__name__)
MARKER = ".matboard-site"  # it lists the files that were built


def build_site(root: Path, out: Path, *, fetch: bool, options: Options | None = None, at: str | None = None) -> str:
    """Replace `out` with the site, all at once, and return a summary. Nothing else in the repository changes."""
    out = out.resolve()
    if out.exists() and not (out / MARKER).exists() and (out.is_file() or any(out.iterdir())):
        raise InputError(f"{out} holds something other than a built site. Remove it, or choose another --out.")
    with replacing_folder(out) as new:
        draft = read_draft(root, fetch=fetch, options=options, at=at)
        with running_mkdocs(draft.frames(), new, draft.site.date):
            pages = {path: draft.render(page) for path, page in counted("Pages", draft.pages.items())}
            files = {path: make() for path, make in counted("Downloads", draft.downloads.items())}
        for path, page in pages.items():
            files[path] = with_view((new / path).read_bytes().decode(), page).encode()
        write_files(new, files)
        _carry_over(out, new)
    report_unranked(draft.site)
    return summary(draft.site)


def _carry_over(old: Path, new: Path) -> None:
    """Mark `new` as built, and copy into it what someone else put into `old`, such as .git or CNAME."""
    built = _files_under(new)
    (new / MARKER).write_text("".join(f"{name}\n" for name in sorted(built)), encoding="utf-8")
    if not (old / MARKER).exists():
        return
    others = _files_under(old) - {MARKER, *(old / MARKER).read_text(encoding="utf-8").splitlines()}
    if not (old / MARKER).stat().st_size:  # an earlier release listed nothing, so its folders are taken as built
        others = {name for name in others if not (new / name.partition("/")[0]).exists()}
    if taken := sorted(others & built):
        raise InputError(f"{old} has files of yours where the site needs its own: {listed(taken)}. Move them away.")
    for name in others:
        (new / name).parent.mkdir(parents=True, exist_ok=True)
        if name.endswith("/"):
            (new / name).mkdir(exist_ok=True)
        else:
            shutil.copy2(old / name, new / name, follow_symlinks=False)


def _files_under(folder: Path) -> set[str]:
    """Links count as files. Empty folders, which git needs, are there too, with a closing slash."""
    found = set()
    for parent, folders, files in os.walk(folder):
        prefix = "" if Path(parent) == folder else f"{Path(parent).relative_to(folder).as_posix()}/"
        links = [name for name in folders if Path(parent, name).is_symlink()]
        found |= {prefix + name for name in (*files, *links)} if folders or files else {prefix}
    return found - {""}


def report_unranked(site: Site) -> None:
    for row in (row for board in site.boards for row in board.rows if row.state is State.PENDING):
        log.info("Pending %s: %s", row.entry.key, CONTROLS.sub(" ", row.reasons[0]))
    for record in site.repository.records:
        if record.problems:
            log.warning("%s is shown as invalid. Run 'matboard validate' for its problems.", record.path)


def summary(site: Site) -> str:
    states = Counter(row.state for board in site.boards for row in board.rows)
    return ", ".join(f"{count} {state}" for state, count in states.most_common()) or "no rows yet"
