"""The manual's links into the repository, which the site must send to the repository's host."""

import re
from pathlib import Path

LINK = re.compile(r"\[([^]]+)\]\(\.\./(README\.md|\.github/[^)]+|records/[^)]+)\)")
ISSUE_FORMS = ".github/ISSUE_TEMPLATE/"


def manual_file(path: Path, repository_url: str) -> bytes:
    def link(match: re.Match[str]) -> str:
        words, path = match.groups()
        if not repository_url:
            return words
        if path.startswith(ISSUE_FORMS):
            return f"[{words}]({repository_url}/issues/new?template={path.removeprefix(ISSUE_FORMS)})"
        return f"[{words}]({repository_url}{'' if path == 'README.md' else f'/blob/HEAD/{path}'})"

    if path.suffix != ".md":
        return path.read_bytes()
    return LINK.sub(link, path.read_text(encoding="utf-8-sig", errors="replace")).encode()
