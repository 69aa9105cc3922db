"""MkDocs, which gives the pages their theme, navigation and search.

It would parse the HTML of every table three times, only to pass it on. So it gets each page's frame, and the view
between <mb-view> and </mb-view> is put in afterwards.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

from scoring.errors import InputError

COMMAND = ("mkdocs", "build", "--quiet")  # a test shows that ("zensical", "build") can take its place
VIEW = re.compile(r"<mb-view\b[^>]*>.*</mb-view>", re.DOTALL)
EMPTY_VIEW = re.compile(r"<mb-view\b[^>]*>\s*</mb-view>")


@contextmanager
def running_mkdocs(tree: Mapping[str, bytes], out: Path, date: str) -> Iterator[None]:
    """MkDocs builds `tree` into `out` while the block runs, and has finished when it ends."""
    # The sitemap's dates would otherwise be those of the build.
    epoch = int(datetime.fromisoformat(date).replace(tzinfo=UTC).timestamp())
    environment = os.environ | {"NO_MKDOCS_2_WARNING": "1", "SOURCE_DATE_EPOCH": str(min(max(epoch, 0), 2**32 - 1))}
    command = [sys.executable, "-m", *COMMAND]
    with tempfile.TemporaryDirectory() as scratch:
        write_files(Path(scratch), tree)
        with subprocess.Popen(command, cwd=scratch, env=environment, text=True, stderr=subprocess.PIPE) as process:
            yield
            _, errors = process.communicate()
        if process.returncode:
            raise InputError("MkDocs failed. Check mkdocs.yml and docs/.", *errors.strip().splitlines()[-5:])
        for path in Path(scratch, "site").iterdir():
            shutil.move(path, out)


def with_view(frame: str, page: str) -> str:
    """A frame as MkDocs built it, filled with the view of the whole page."""
    view = VIEW.search(page)
    return EMPTY_VIEW.sub(lambda _: view[0], frame, count=1) if view else frame


def write_files(folder: Path, files: Mapping[str, bytes]) -> None:
    for parent in {(folder / name).parent for name in files}:
        parent.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        (folder / name).write_bytes(content)
