"""`matboard new-dataset`"""

from argparse import Namespace
from dataclasses import fields

from builder.records.repository import writable_root
from builder.starter.datasets import add_dataset
from builder.starter.splitting import Request


def run(arguments: Namespace) -> int:
    given = {field.name: value for field in fields(Request) if (value := getattr(arguments, field.name)) is not None}
    print("\n".join(add_dataset(writable_root(arguments.root), Request(**given))))
    return 0
