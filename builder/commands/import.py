"""`matboard import`"""

from argparse import Namespace
from importlib import import_module

from builder.importing.importer import Importer
from builder.records.locking import locked
from builder.records.model import is_remote
from builder.records.repository import writable_root
from builder.starter.github import add_needed_extras
from builder.starter.ignoring import keep_in_git
from builder.starter.template import follow_new_dataset
from scoring.errors import InputError, listed


def run(arguments: Namespace) -> int:
    if arguments.url and not is_remote(arguments.url):
        raise InputError("--url takes the http(s) address under which the files of DIR can be downloaded.")
    importer = Importer(arguments.folder.resolve(), writable_root(arguments.root), arguments.url)
    with locked(importer.root):
        import_module(f"builder.importing.{arguments.layout}").import_tree(importer)
        if importer.new_tasks:
            follow_new_dataset(importer.root)
            add_needed_extras(importer.root)
            keep_in_git(importer.root)
    for line in importer.skipped:
        print(f"not taken  {line}")
    if importer.empty_tasks:
        print(f"These tasks have no row: {listed(importer.empty_tasks, most=100)}.")
    print(f"New tasks: {importer.new_tasks}. New rows: {importer.new_rows}. Not taken: {len(importer.skipped)}.")
    print("For their receipts, run: matboard verify")
    return 0
