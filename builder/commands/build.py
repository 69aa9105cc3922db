"""`matboard build`"""

from argparse import Namespace

from builder.commands import scoring_options
from builder.records.locking import locked
from builder.records.repository import writable_root
from builder.site.build import build_site
from builder.site.configuration import site_folder
from scoring.catalogue.lookup import default_root


def run(arguments: Namespace) -> int:
    root = default_root(arguments.root) if arguments.out else writable_root(arguments.root)
    out = arguments.out or root / site_folder(root)
    with locked(root):
        summary = build_site(root, out, fetch=arguments.fetch, options=scoring_options(arguments), at=arguments.at)
    print(f"Built {out}: {summary}.")
    return 0
