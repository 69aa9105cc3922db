"""Building this repository's site beside MkDocs alone, and `serve` after an edit: `python benchmarks/site_build.py`."""

import json
import os
import shutil
import statistics
import subprocess
import sys
import time
from urllib.request import urlopen

from common import compare, empty_cache, measured, seconds, timed

from builder.site.build import write_tree
from builder.site.draft import read_draft
from builder.site.theme import write_files
from scoring.files import bundled

ROUNDS = 5
RECORD, PAGE = "records/matbench/coGN.json", "boards/matbench-v0.1/mp_gap/"


def build_and_mkdocs(root, scratch):
    """The median seconds of a build, of MkDocs on the whole pages, and of MkDocs on the frames alone."""
    write_tree(root, scratch / "whole", fetch=False)
    write_files(scratch / "frames", read_draft(root, fetch=False).tree(whole=False))
    commands = {root: "matboard", scratch / "whole": "mkdocs", scratch / "frames": "mkdocs"}
    times = {folder: [] for folder in commands}
    for _ in range(ROUNDS):  # in turns, each into an empty folder
        for folder, program in commands.items():
            shutil.rmtree(folder / "site", ignore_errors=True)
            times[folder].append(measured(sys.executable, "-m", program, "build", folder=folder).seconds)
    return [statistics.median(own) for own in times.values()]


def edits_while_serving(root):
    """The median seconds from renaming a method until its board shows that, and until every frame does."""
    command = [sys.executable, "-m", "matboard", "serve", "--port", "0"]
    record, times = json.loads((root / RECORD).read_bytes()), []
    with subprocess.Popen(command, cwd=root, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as server:
        address = server.stdout.readline().split()[1]
        for number in range(ROUNDS):
            record["method"]["name"] = name = f"Renamed {number}"
            with timed("frames"):
                with timed("board"):
                    (root / RECORD).write_text(json.dumps(record))
                    while name not in urlopen(address + PAGE).read().decode():
                        time.sleep(0.1)
                next(line for line in server.stderr if line.startswith("Rebuilt"))
            times.append((seconds["board"], seconds["frames"]))
        server.terminate()
    return [statistics.median(own) for own in zip(*times, strict=True)]


def main(scratch):
    subprocess.run(["git", "clone", "--quiet", bundled("records").parent, root := scratch / "board"], check=True)
    build, whole, frames = build_and_mkdocs(root, scratch)
    compare("The whole build, against MkDocs alone making the same pages", build, whole)
    compare("The whole build, against the part that MkDocs still does", build, frames)
    print(f"The site is {sum(path.stat().st_size for path in (root / 'site').rglob('*')) / 2**20:.0f} MB")
    board, everything = edits_while_serving(root)
    compare("serve, until the board shows an edit, against a build", board, build)
    compare("serve, until titles and search show it too", everything, build)


if __name__ == "__main__":
    os.environ["NO_MKDOCS_2_WARNING"] = "1"
    with empty_cache() as folder:
        main(folder)
