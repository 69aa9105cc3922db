"""`matboard validate`"""

import sys
from argparse import Namespace

from builder.records.repository import Repository, read_repository, writable_root
from builder.submitting.validation import record_faults
from builder.verification.inventory import Inventory
from scoring.readers.documents import documents_under


def run(arguments: Namespace) -> int:
    repository = read_repository(writable_root(arguments.root))
    inventory = Inventory(repository, fetch=False)
    problems = [*repository.problems(), *_unread(repository)]
    problems += [fault for record in repository.records for fault in record_faults(record, inventory)]
    for problem in problems:
        print(f"error: {problem}", file=sys.stderr)
    counts = f"Protocols: {len(repository.catalogue.protocols)}. Records: {len(repository.records)}."
    print(f"Checked {repository.root}.\n{counts} Problems: {len(problems)}.")
    return 1 if problems else 0


def _unread(repository: Repository) -> list[str]:
    """Records that lie where MEIDNet keeps them, and that the board therefore lacks."""
    remedy = "Move it to records/, or run 'matboard import meidnet .'"
    return [
        f"{path.relative_to(repository.root).as_posix()} is not read. {remedy}"
        for path in documents_under(repository.root / "benchmarks/submissions", "*/*")
        if not repository.get(path.parent.name, path.stem)
    ]
