"""Writing the repository of a new board."""

import filecmp
import json
import os
import re
import shutil
import tempfile
from importlib.metadata import PackageNotFoundError, distribution
from pathlib import Path

from builder.records.repository import read_repository
from builder.records.write import write_json
from builder.starter.demo import demo_splits
from builder.submitting.running import run_method
from scoring.errors import InputError
from scoring.files import bundled, copy_file, write_text
from scoring.kinds.base import Options
from scoring.readers.documents import documents_under

HERE = Path(__file__).parent
BASELINES = ("train-mean", "composition-knn")
HOME = """site_description: A leaderboard.
extra:
  home_title: {}
  # home_text: The first paragraph of your home page, in Markdown.
  # repository: Its address, if that is not the git remote's.\
"""
NO_REQUIREMENT = "# Say here where pip gets Matboard, as in: matboard @ git+https://HOST/OWNER/REPOSITORY@COMMIT"


def installed_requirement() -> str | None:
    """How pip would install this very Matboard on another machine, if it came from a public address."""
    try:
        origin = json.loads(distribution("matboard").read_text("direct_url.json") or "{}")
    except PackageNotFoundError:
        return None
    if not origin.get("url", "").startswith("https://"):
        return None
    vcs = origin.get("vcs_info")
    return f"matboard @ {vcs['vcs']}+{origin['url']}@{vcs['commit_id']}" if vcs else f"matboard @ {origin['url']}"


def write_starter(folder: Path, name: str, requirement: str | None) -> list[str]:
    """Add a board's files to `folder`, once all are ready. Return those that it had, with other content."""
    for place in (folder, *(folder / part for part in ("protocols", "records", "data", ".github"))):
        if place.is_file():
            raise InputError(f"{place} is a file, where a board needs a folder. Rename it, or name another folder.")
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch).resolve()
        shutil.copytree(bundled(".github"), root / ".github", ignore=shutil.ignore_patterns("tests.yml", "*sevennet*"))
        for file in (".gitattributes", ".gitignore"):
            shutil.copyfile(bundled(file), root / file)
        config = bundled("mkdocs.yml").read_text(encoding="utf-8")
        config = re.sub("(?m)^site_name: .*", lambda _: f"site_name: {json.dumps(name, ensure_ascii=False)}", config)
        config = re.sub(
            "(?m)^site_description: .*", lambda _: HOME.format(json.dumps(name, ensure_ascii=False)), config
        )
        texts = {
            "mkdocs.yml": config,
            "README.md": f"# {name}\n\n{(HERE / 'README.md').read_text(encoding='utf-8')}",
            ".github/requirements.txt": f"{requirement or NO_REQUIREMENT}\n",
            "protocols/demo/demo-v1.yaml": (HERE / "demo-v1.yaml").read_text(encoding="utf-8"),
        } | {f"data/demo/{split}.csv": text for split, text in demo_splits().items()}
        for path, text in texts.items():
            write_text(root / path, text)

        template = json.loads(bundled("records/_template.json").read_bytes()) | {
            "dataset": "demo",
            "protocol": "demo-v1",
            "results": {"property_prediction": {"mae_mixing_energy": None}},
            "artifacts": {"property_prediction": "records/demo/my-method/property_prediction"},
        }
        write_json(root / "records/_template.json", template)
        repository = read_repository(root)
        for method in BASELINES:
            run_method(repository, repository.catalogue.find("demo"), method, Options())
        return _add_missing(root, folder)


def _add_missing(source: Path, folder: Path) -> list[str]:
    """A board that has protocols already gets no demo. The protocol comes last, so a rerun completes a killed run."""
    has_protocols, kept = any(documents_under(folder / "protocols")), []
    paths = [path.relative_to(source) for path in source.rglob("*") if path.is_file()]
    for path in sorted(paths, key=lambda path: (path.is_relative_to("protocols"), path)):
        if has_protocols and "demo" in path.parts:
            continue
        if not os.path.lexists(folder / path):
            copy_file(source / path, folder / path)
        elif not ((folder / path).is_file() and filecmp.cmp(source / path, folder / path, shallow=False)):
            kept.append(path.as_posix())
    return kept
