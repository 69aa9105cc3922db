"""Matboard's Python API. Only the names here are promised; docs/reference.md describes them."""

from matboard import _shadowing  # noqa: F401 (it must run before the packages that it checks are imported)

# isort: split
from matboard._boards import Preview, leaderboard, preview
from matboard._comparing import compare, predictions
from matboard._crystals import crystals
from matboard._kind_check import check_kind
from matboard._outputs import score, submit
from matboard._tasks import LoadedTask, load
from runners.bench.benchmark import BenchmarkConfig
from scoring import __version__, plots
from scoring.data.dataset import Dataset
from scoring.errors import InputError, MatboardError, UnavailableError
from scoring.kinds.abilities import HasBaseline, HasBestPossible, HasCandidates, HasCompanions, HasOwnSplits, HasRulings
from scoring.kinds.base import Option, Options, Scores, TaskKind, Verdict
from scoring.kinds.items import ItemSettings, mean_scores, read_items
from scoring.protocols.model import Metric, Task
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
    "LoadedTask",
    "MatboardError",
    "Metric",
    "Option",
    "Options",
    "Preview",
    "Sample",
    "Scores",
    "Task",
    "TaskKind",
    "UnavailableError",
    "Verdict",
    "__version__",
    "check_kind",
    "compare",
    "crystals",
    "leaderboard",
    "load",
    "mean_scores",
    "plots",
    "predictions",
    "preview",
    "read_items",
    "score",
    "submit",
]
