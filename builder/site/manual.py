"""The manual of a site: Matboard's pages that apply to its boards, and the repository's own."""

import re
from collections.abc import Collection, Mapping
from typing import Any

from builder.site.model import Site
from scoring.files import bundled

# The last line of a page that is not for every site. It names datasets and task kinds, or nothing.
ONLY_FOR = re.compile(r"<!-- Other boards show this page only if they have: (.*) -->")
REPOSITORY_LINK = re.compile(r"\[([^]]+)\]\(\.\./(README\.md|\.github/[^)]+|records/[^)]+)\)")
PAGE_LINK = re.compile(r"\[([^]]+)\]\(([\w-]+\.md)(?:#[^)]*)?\)")
ISSUE_FORMS = ".github/ISSUE_TEMPLATE/"
CONTRIBUTE = "contributing.md"


def manual(site: Site, own: Mapping[str, bytes], contribute: str | None) -> tuple[dict[str, bytes], set[str]]:
    """Each file's content by its path under docs/, and the names of Matboard's pages that are left out."""
    hosted = {name for board in site.boards for name in (board.protocol.card.id, board.task.kind)}
    texts, left_out = {}, set()
    for path in sorted(bundled("docs").glob("*.md")):
        texts[path.name] = path.read_text(encoding="utf-8")
        if (only := ONLY_FOR.search(texts[path.name])) and hosted.isdisjoint(only[1].split(", ")):
            left_out.add(path.name)
    texts |= {CONTRIBUTE: contribute} if contribute else {}
    left_out -= own.keys()
    texts |= {name: x.decode("utf-8-sig", "replace") for name, x in own.items() if name.endswith(".md")}
    pages = {name: _linked(text, site, left_out).encode() for name, text in texts.items() if name not in left_out}
    return {**own, **pages}, left_out


def _linked(text: str, site: Site, left_out: Collection[str]) -> str:
    """Links into the repository go to its host. One that would lead nowhere becomes plain text."""

    def to_repository(match: re.Match[str]) -> str:
        words, path = match.groups()
        if not site.repository_url:
            return words
        if path.startswith(ISSUE_FORMS):
            return f"[{words}]({site.repository_url}/issues/new?template={path.removeprefix(ISSUE_FORMS)})"
        return f"[{words}]({site.repository_url}{'' if path == 'README.md' else f'/blob/HEAD/{path}'})"

    text = PAGE_LINK.sub(lambda match: match[1] if match[2] in left_out else match[0], text)
    return REPOSITORY_LINK.sub(to_repository, text)


def pruned(nav: list[Any], left_out: Collection[str]) -> list[Any]:
    """MkDocs' navigation without the pages that are left out."""
    kept = []
    for entry in nav:
        title, target = next(iter(entry.items())) if isinstance(entry, dict) and entry else (None, entry)
        if isinstance(target, list):
            if section := pruned(target, left_out):
                kept.append({title: section})
        elif str(target).removeprefix("docs/") not in left_out:
            kept.append(entry)
    return kept
