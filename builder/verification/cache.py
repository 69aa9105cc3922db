"""Receipts that a build computed. They lie outside the repository, so that no pull request can bring its own."""

from contextlib import suppress
from pathlib import Path

from builder.verification.receipts import FORMAT, Receipt, read_receipt, write_receipt
from builder.verification.subjects import Subject
from scoring import __version__
from scoring.errors import MatboardError
from scoring.files import cache_folder, digest


def read_cached(subject: Subject) -> Receipt | None:
    with suppress(MatboardError):
        receipt = read_receipt(_path(subject))
        if receipt and subject.matches(receipt):
            return receipt
    return None


def write_cached(subject: Subject, receipt: Receipt) -> None:
    with suppress(OSError):  # the cache only saves time, and may be read-only
        write_receipt(_path(subject), receipt)


def _path(subject: Subject) -> Path:
    key = digest([__version__, FORMAT, subject.key, vars(subject.binding())])
    return cache_folder() / "receipts" / f"{key}.json"
