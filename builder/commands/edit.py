"""`matboard edit`"""

from argparse import Namespace

from builder.commands import given_facts
from builder.records.repository import read_repository, writable_root
from builder.submitting.describing import describe, one_record, rewrite
from scoring.errors import UsageError
from scoring.readers.documents import read_document


def run(arguments: Namespace) -> int:
    repository = read_repository(writable_root(arguments.root))
    record, facts = one_record(repository, arguments.id), given_facts(arguments)
    if not facts:
        raise UsageError("Say what to change, as in: matboard edit ID --description 'A better sentence.'")
    document = read_document(repository.root / record.path, record.path)
    document.setdefault("results", {})
    describe(document, facts, {})
    rewrite(repository, record, document)
    print(f"Changed {record.path}. Its outputs and receipts stay. Commit it, and open a pull request.")
    return 0
