"""`matboard score`"""

import json
import logging
from argparse import Namespace
from dataclasses import replace
from pathlib import Path

from builder.commands import scoring_options
from builder.kind_flags import flag, given_options, require_fitting_output
from scoring.data.dataset import Dataset
from scoring.errors import InputError, UsageError
from scoring.files import inside, write_text
from scoring.kinds import blaming_kind, find_kind, installed_kinds
from scoring.kinds.outputs import is_output
from scoring.protocols.catalogue import find_protocol
from scoring.score import score_run

log = logging.getLogger(__name__)


def run(arguments: Namespace) -> int:
    protocol = find_protocol(arguments.dataset, arguments.root)
    task = protocol.task(arguments.task)
    kind = find_kind(task.kind)
    require_fitting_output(arguments, task)
    path: Path = arguments.outputs
    own = given_options(arguments)
    # A fact about the method does no harm on another task. Any other option would be thought to have been used.
    usable = {o.name for each in installed_kinds() for o in each.own_options if o.is_recorded or each is kind}
    if unused := sorted(own.keys() - usable):
        raise UsageError(f"The task {task.id} has no use for {flag(unused[0])}. Leave it out.")
    if not is_output(kind, path):
        raise InputError(f"{path} is {'not an output of this task' if path.exists() else 'missing'}. Check the path.")
    with blaming_kind(task.kind):
        scores = score_run(task, Dataset(protocol, task), path, replace(scoring_options(arguments), own=own))
    for warning in scores.warnings:
        log.warning("%s", warning)
    print(json.dumps(scores.metrics, indent=1))
    try:
        for name, text in scores.reports.items():
            write_text(inside(path.parent, name), text)
    except (OSError, InputError) as error:
        log.warning("The reports could not be written beside %s: %s", path.name, error)
    return 0
