"""What only some kinds can do. A kind gains an ability by also deriving from its class."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

from scoring.data.dataset import Dataset
from scoring.kinds.base import Options, TaskKind
from scoring.metrics.regression import mean_absolute_error
from scoring.protocols.model import Protocol, Task


class PreparesSettings(ABC):
    @abstractmethod
    def prepare_settings(self, task: Task, include: Callable[[str], dict[str, Any]]) -> Mapping[str, Any]:
        """Check the settings beyond their types, and complete them. `include(stem)` reads a file under protocols/."""


class NamesSources(ABC):
    @abstractmethod
    def sources(self, task: Task) -> Sequence[str]:
        """The sources that the settings name, so that a protocol without one of them is refused when it is loaded."""


class HasCompanions(ABC):
    """Its output is more than one file."""

    report_names: ClassVar[tuple[str, ...]] = ()  # the files and folders in `Scores.reports`, which are no outputs

    @abstractmethod
    def companions(self, path: Path) -> Sequence[str]:
        """The other files of the output at `path`, relative to its folder."""

    def takes_folder(self, path: Path) -> bool:
        """Whether this folder is an output as a whole, whose files are then its companions."""
        return False


class HasCandidates(ABC):
    """Its output proposes crystals, for which a record may give DFT evidence."""

    evidence_name: ClassVar[str | None] = None  # a subfolder of the outputs that is also the record's evidence

    @abstractmethod
    def structures(self, path: Path) -> Mapping[str, Any]:
        """The submitted pymatgen structures by id."""


class ShowsBestCandidates(ABC):
    """Its verdicts are only the best of many. Their cells stay in the outputs, and out of receipts."""

    @abstractmethod
    def cells(self, path: Path, ids: Collection[str]) -> Mapping[str, Mapping[str, Any] | None]:
        """As `Verdict.cell`, by id."""


class RunsPotential:
    def uses_potential(self, task: Task) -> bool:
        """Whether scoring this task runs the outputs through an interatomic potential."""
        return True

    def require_potential(self, task: Task, data: Dataset, options: Options) -> None:
        """Raise UnavailableError if no outputs could be scored here, so that a build need not read them."""


class HasRulings(ABC):
    @abstractmethod
    def rulings(self, task: Task, data: Dataset) -> str:
        """A checksum of maintainers' rulings that scores depend on. They lapse receipts, but need no new version."""


class HasBestPossible(ABC):
    @abstractmethod
    def has_best_possible(self, task: Task) -> bool: ...

    @abstractmethod
    def best_possible(self, task: Task, data: Dataset, options: Options) -> tuple[float, str]:
        """The highest headline score that any outputs could reach, and a sentence on why."""


class HasBaseline(ABC):
    def has_baseline(self, task: Task) -> bool:
        return True

    @abstractmethod
    def baseline(self, task: Task, data: Dataset) -> tuple[float | None, str]:
        """The headline score of a trivial method, and words for it that can follow 'worse than'."""


class PredictsItems(ABC):
    """Its items are a label and a prediction for each test item, which `Scores.to_frame` gives."""

    @abstractmethod
    def ranked_property(self, task: Task) -> str | None:
        """The property that the headline is about."""

    def ranks_by_absolute_error(self, task: Task) -> bool:
        return False

    def headline_function(self, task: Task) -> Callable[..., Any] | None:
        """The headline from labels, predictions and weights, with classes as numbers. None if those do not give it."""
        return mean_absolute_error if self.ranks_by_absolute_error(task) else None


class SharesOutputs(ABC):
    @abstractmethod
    def served(self, protocol: Protocol, path: Path) -> dict[str, Path] | None:
        """If the file or folder says which tasks it is for, the output for each, by the task's id."""


class HasOwnSplits(ABC):
    """Its splits are not tables of labels."""

    def has_test_split(self, task: Task) -> bool:
        """If not, there is nothing that a method could have seen in training."""
        return True

    @abstractmethod
    def split_contents(self, task: Task, data: Dataset) -> tuple[str, dict[str, dict[str, str | None]]]:
        """For measuring overlap: what is compared, and for each split a key by id that equal items share."""

    @abstractmethod
    def exported(self, task: Task, data: Dataset) -> dict[str, bytes]:
        """The splits as files to train and test on, by name."""


def declared_sources(kind: TaskKind, task: Task) -> Sequence[str]:
    return kind.sources(task) if isinstance(kind, NamesSources) else ()


def uses_potential(kind: TaskKind, task: Task) -> bool:
    return isinstance(kind, RunsPotential) and kind.uses_potential(task)
