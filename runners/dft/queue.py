"""The DFT queue. The run log is the queue and each job's folder is its state, so a restart loses nothing."""

import json
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from runners.dft.espresso import Espresso
from scoring.errors import InputError, UnavailableError
from scoring.files import write_text
from scoring.jobs import THIS_PROCESS, Workers
from scoring.kinds.pareto_discovery.run_log import Submission, read_run_log
from scoring.physics.dft_properties import STATUS
from scoring.physics.symmetry import symmetrised
from scoring.readers.structures import read_structure


def work(
    run_log: Path, espresso: Espresso, kappa: dict[str, Any] | None, *, retry: bool, workers: Workers = THIS_PROCESS
) -> Iterator[dict[str, Any]]:
    """Do each open job, also those that arrive meanwhile, and yield every job's status. `kappa` has its settings."""
    handled: set[str] = set()
    while waiting := [line for line in read_run_log(run_log) if line.cif and line.id not in handled]:
        handled |= {line.id for line in waiting}
        for line, status in zip(waiting, workers.map(partial(_job, espresso, kappa, retry), waiting), strict=True):
            yield {"id": line.id} | status


def _job(espresso: Espresso, kappa: dict[str, Any] | None, retry: bool, line: Submission) -> dict[str, Any]:
    import fcntl  # which Windows lacks

    assert line.cif and line.dft
    line.dft.mkdir(parents=True, exist_ok=True)
    with (line.dft / ".lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)  # a killed worker's lock goes with it
        except BlockingIOError:
            return {"state": "running elsewhere"}
        with suppress(OSError, ValueError, KeyError):
            status = json.loads((line.dft / STATUS).read_bytes())
            if (status["state"] == "done" and ("kappa" in status or not kappa)) or (
                status["state"] == "failed" and not retry
            ):
                return status
        status = {"format": 1, "state": "done"}
        try:
            _, status["eps_inf"] = espresso.permittivity(symmetrised(read_structure(line.cif, line.cif.name)), line.dft)
            if kappa:
                status["kappa"] = espresso.conductivity(line.dft, kappa)
        except UnavailableError as error:  # the machine's fault, so the job stays open
            return {"state": "queued", "reason": str(error)}
        except InputError as error:
            status |= {"state": "failed", "reason": str(error)}
        write_text(line.dft / STATUS, json.dumps(status, indent=1) + "\n")
        return status
