"""Keeping a new dataset's test labels secret."""

import logging
from contextlib import suppress
from pathlib import Path

import numpy as np

from builder.git import git
from builder.starter.labelled import Labelled
from builder.starter.request import Request
from scoring.errors import InputError
from scoring.readers.ids import natural_order

log = logging.getLogger(__name__)
FEWEST_ROWS = 8
TELLING = 0.6  # of how much the labels of two rows usually differ


def require_outside(root: Path, request: Request) -> None:
    """A board may be one folder of a larger repository."""
    assert request.secret
    top = root
    with suppress(InputError):
        top = Path(git(root, "rev-parse", "--show-toplevel")).resolve()
    if any(path.resolve().is_relative_to(folder) for path in (request.secret, request.table) for folder in (root, top)):
        raise InputError(
            f"The table and the --secret folder hold the test labels. Keep both outside the repository, {top}."
        )


def warn_of_telling_ids(labelled: Labelled, request: Request) -> None:
    """Whether rows with neighbouring ids have labels more alike than any two rows have."""
    if not labelled.id_heading:
        return
    ids = labelled.columns["id"]
    order = sorted(range(len(ids)), key=lambda row: natural_order(ids[row]))
    for key, cells in labelled.labels.items():
        labels = np.array([cells[row] for row in order if cells[row]], float if key in request.target else str)
        if len(labels) >= FEWEST_ROWS:
            shuffled = np.random.RandomState(0).permutation(np.tile(labels, 1 + 1000 // len(labels)))
            if _mean_step(labels) < TELLING * _mean_step(shuffled):
                log.warning(
                    "The ids in %s give %s away: rows with neighbouring ids have similar labels. Remove that column "
                    "from the table and make the dataset again, and it gets random ids.",
                    labelled.id_heading,
                    key,
                )


def _mean_step(labels: np.ndarray) -> float:
    return float(np.mean(np.abs(np.diff(labels)) if labels.dtype.kind == "f" else labels[1:] != labels[:-1]))
