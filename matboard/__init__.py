"""Matboard's Python API. Only the names here are promised; docs/reference.md describes them."""

from matboard import _shadowing  # noqa: F401 (it must run before the packages that it checks are imported)

# isort: split
from os import PathLike
from pathlib import Path

from matboard._kind_check import check_kind
from runners.bench.benchmark import BenchmarkConfig
from scoring import __version__, plots
from scoring.data.dataset import Dataset
from scoring.errors import InputError, MatboardError, UnavailableError
from scoring.kinds.abilities import HasBaseline, HasBestPossible, HasCandidates, HasCompanions, HasOwnSplits, HasRulings
from scoring.kinds.base import Option, Options, Scores, TaskKind, Verdict
from scoring.kinds.items import ItemSettings, mean_scores, read_items
from scoring.protocols.catalogue import find_protocol as _find_protocol
from scoring.protocols.model import Metric, Task
from scoring.score import score_run as _score_run
from scoring.uncertainty import Count, Sample

__all__ = [
    "BenchmarkConfig",
    "Count",
    "Dataset",
    "HasBaseline",
    "HasBestPossible",
    "HasCandidates",
    "HasCompanions",
    "HasOwnSplits",
    "HasRulings",
    "InputError",
    "ItemSettings",
    "MatboardError",
    "Metric",
    "Option",
    "Options",
    "Sample",
    "Scores",
    "Task",
    "TaskKind",
    "UnavailableError",
    "Verdict",
    "__version__",
    "check_kind",
    "mean_scores",
    "plots",
    "read_items",
    "score",
]


def score(
    dataset: str,
    task: str,
    path: str | PathLike[str],
    *,
    root: str | PathLike[str] | None = None,
    options: Options | None = None,
) -> Scores:
    """Score one output file as `matboard score` does. `dataset` is a dataset's id or a protocol version."""
    protocol = _find_protocol(dataset, Path(root) if root else None)
    found = protocol.task(task)
    return _score_run(found, Dataset(protocol, found), Path(path), options or Options())
