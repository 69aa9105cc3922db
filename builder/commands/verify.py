"""`matboard verify`"""

from argparse import Namespace

from builder.commands import scoring_options
from builder.publishing.renewal import drift, renew
from builder.records.repository import read_repository, writable_root
from builder.verification.verifier import Verifier
from scoring.errors import raise_problems


def run(arguments: Namespace) -> int:
    repository = read_repository(writable_root(arguments.root))
    raise_problems(repository.catalogue.problems)
    verifier = Verifier(repository, fetch=True, options=scoring_options(arguments))
    records = [record for name in arguments.ids for record in repository.find(name)]
    subjects = [s for record in records for s in verifier.record_subjects(record)] if records else verifier.subjects()
    part, parts = arguments.shard
    subjects = list(subjects)[part - 1 :: parts]

    if arguments.drift:
        scored = verifier.rescore_all(subject for subject in subjects if verifier.committed_receipt(subject))
        changes = [f"- `{subject.key}`: {change}" for subject in scored for change in drift(verifier, subject)]
        print("\n".join(changes) or "No drift: every receipt was reproduced.")
        return 1 if changes else 0

    due = [subject for subject in subjects if arguments.all or records or verifier.is_due(subject)]
    states = [renew(verifier, subject) for subject in verifier.rescore_all(due)]
    broken = [problem for record in records or repository.records for problem in record.problems]
    for problem in broken:
        print(f"invalid   {problem}")
    if not records:
        for orphan in verifier.orphans():
            orphan.unlink()
    if not states and not broken:
        print("Nothing to score: no public outputs." if records else "Nothing to score: every receipt holds.")
    if broken or {"mismatch", "invalid", "failed"} & set(states):
        return 1
    return 3 if records and {"pending", "kept"} & set(states) else 0
