"""What is asked of a new dataset."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from scoring.errors import UsageError

USUAL_TEST_FRACTION = 0.2


@dataclass(frozen=True)
class Request:
    """The flags of `matboard new-dataset`."""

    table: Path
    sheet: str | None = None
    headings: Sequence[str] = ()
    target: Sequence[str] = ()
    classes: Sequence[str] = ()
    unit: Sequence[str] = ()
    positive: str | None = None
    drop_missing: bool = False
    breakdown: Sequence[str] = ()
    id_column: str | None = None
    formula_column: str | None = None
    structure_column: str | None = None
    split_column: str | None = None
    hold_out: Sequence[str] = ()
    folds: int | None = None
    test_fraction: float | None = None
    keep_together: str | None = None
    secret: Path | None = None
    closes: str | None = None
    submissions: int | None = None
    seed: int = 0
    id: str | None = None
    name: str | None = None
    description: str = ""
    doi: str = ""
    licence: str = ""
    bibtex: Path | None = None

    def __post_init__(self) -> None:
        if not self.labels or len(self.unit) > len(self.target):
            raise UsageError(
                "Name a column to predict with --target or --classes, and at most one --unit for each target."
            )
        if not (self.folds is None or 2 <= self.folds <= 100) or not 0 <= (self.test_fraction or 0) < 1:
            raise UsageError("--folds takes a number from 2 to 100, and --test-fraction one from 0 to under 1.")
        if sum([bool(self.split_column), bool(self.hold_out), self.test_fraction is not None]) > 1:
            raise UsageError("--split-column, --hold-out and --test-fraction each choose the test rows. Give one.")
        if self.split_column and (self.folds or self.keep_together):
            raise UsageError("--split-column keeps the table's own split. Leave out --folds and --keep-together.")
        if self.test_fraction == 0 and (self.secret or not self.folds):
            raise UsageError("--test-fraction 0 leaves nothing to test on. It goes with --folds, and without --secret.")
        if self.positive is not None and not self.classes:
            raise UsageError("--positive names a class. Give its column with --classes.")

    @property
    def labels(self) -> list[str]:
        return [*self.target, *self.classes]

    @property
    def random_share(self) -> float:
        """Of the rows that are held out at random. With folds alone there are none."""
        if self.test_fraction is not None:
            return self.test_fraction
        return 0.0 if self.hold_out or (self.folds and not self.secret) else USUAL_TEST_FRACTION
