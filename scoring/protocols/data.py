"""Where a protocol says that its data is, and what the data's columns are."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from scoring.files import inside

SPLITS = ("train", "val", "test")
DATA_SUFFIXES = (".csv", ".extxyz")  # of the files under `data_dir`


@dataclass(frozen=True)
class Location:
    """A file on the web, pinned by SHA-256 or by git blob id. `member` names a file inside a zip."""

    url: str
    sha256: str | None = None
    git_blob: str | None = None
    member: str | None = None

    @property
    def pin(self) -> str:
        return f"{self.sha256 or self.git_blob}{':' + self.member if self.member else ''}"


@dataclass(frozen=True)
class Folds:
    """A column of fold numbers that a source lacks, drawn as scikit-learn's shuffled KFold draws it."""

    column: str
    count: int
    seed: int
    digest: str  # of the folds that must come out
    stratify: str | None = None  # a column of classes, for StratifiedKFold


@dataclass(frozen=True)
class Source:
    """One piece of data: pinned files on the web, or a `path` in the repository.

    Several locations are one source when the `digest` of their parsed `columns` is the same.
    """

    name: str
    locations: tuple[Location, ...] = ()
    columns: tuple[str, ...] = ()
    digest: str | None = None
    path: str | None = None
    format: str = "table"
    folds: Folds | None = None
    secret: str | None = None  # the checksum of the file with the labels; `path` then has the rows without them


@dataclass(frozen=True)
class StructureFile:
    """The structures of a task's items, for those who train on them."""

    location: Location
    format: str
    label: str | None = None  # the key or column that repeats the task's label, by which the file is checked
    id_key: str = "id"  # of extended XYZ
    settings: tuple[str, ...] = ()  # further keys of its frames, which become columns


@dataclass(frozen=True)
class Property:
    """A label of the data."""

    id: str  # in metrics and outputs, as in mae_ID and pred_ID
    type: str = ""  # number, class or text; by default what the task's kind expects
    name: str = ""  # in words
    unit: str = ""
    column: str = ""  # its heading in the data, where that is not the id

    @property
    def title(self) -> str:
        return self.name or self.id

    @property
    def heading(self) -> str:
        return self.column or self.id


@dataclass(frozen=True)
class Layout:
    """The data of a protocol, or of one of its tasks."""

    data_dir: str | None = None
    sources: Mapping[str, Source] = field(default_factory=dict)
    id_column: str = "material_id"
    formula_column: str = "formula"
    structure_column: str = "cif"


def local_split(root: Path, layout: Layout, name: str) -> Path:
    """The file of this name under `data_dir`, or where it would be."""
    paths = [inside(root, f"{layout.data_dir}/{name}{suffix}") for suffix in DATA_SUFFIXES]
    return next((path for path in paths if path.is_file()), paths[0])
