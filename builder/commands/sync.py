"""`matboard sync`"""

from argparse import Namespace

from builder.commands import scoring_options
from builder.publishing.sync import sync
from builder.records.locking import locked
from builder.records.repository import writable_root


def run(arguments: Namespace) -> int:
    with locked(root := writable_root(arguments.root)):
        sync(root, scoring_options(arguments))
    return 0
