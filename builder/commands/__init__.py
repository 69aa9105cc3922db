"""One module for each command. `builder.cli` imports only the one that runs."""

import os
from argparse import Namespace

from scoring.kinds.base import Options


def scoring_options(arguments: Namespace) -> Options:
    """The options among a command's flags. A scheduler that does not answer shows here, before any work."""
    given = vars(arguments)
    options = Options(given.get("mlip_python"), jobs=given.get("jobs"), scheduler=given.get("scheduler"))
    if options.scheduler or options.jobs is not None or os.environ.get("MATBOARD_JOBS"):
        options.workers.size()
    return options
