"""The built-in methods, by name."""

from pathlib import Path

from runners import designs, discovery, generation, latents, meidnet, predictions
from runners.base import Runner
from scoring.errors import InputError, UsageError, quoted, suggestion

RUNNERS = {
    runner.record_id: runner
    for module in (predictions, designs, latents, discovery, generation)
    for runner in module.RUNNERS
}


def find_runner(name: str, checkpoint: Path | None = None) -> Runner:
    if (name == "meidnet") != (checkpoint is not None):
        raise UsageError("--method meidnet and --checkpoint F go together. Give both, or neither.")
    if checkpoint:
        return meidnet.own_checkpoint(checkpoint)
    if name == "meidnet-2k":
        return meidnet.published_checkpoint()
    if name not in RUNNERS:
        raise InputError(f"There is no method {quoted(name)}. {suggestion(name, [*RUNNERS, 'meidnet', 'meidnet-2k'])}")
    return RUNNERS[name]
