"""One model's predictions: made in batches, saved as a submission, and reused by a later run."""

import json
import logging
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from runners.bench.config import Config
from runners.bench.facts import NOTE, read_note
from runners.bench.spellings import ModelEntry
from scoring.errors import InputError, UnavailableError
from scoring.files import digest, sha256, write_text
from scoring.physics.potentials import Potential
from scoring.physics.process import ProcessFailed, StructureFailed, release
from scoring.progress import progress
from scoring.readers.frames import Frame, checked_value, format_extxyz, parse_extxyz

log = logging.getLogger(__name__)


def predict(
    config: Config, entry: ModelEntry, frames: Sequence[Frame], data_checksum: str, folder: Path
) -> tuple[list[Frame], dict[str, Any]]:
    """A predicted frame for each of `frames`, and the note with the model's size and speed."""
    path = folder / "predictions.extxyz"
    weights = entry.potential["weights"]
    if weights and entry.potential["name"] != "xnn" and not Path(weights).is_file():
        raise UnavailableError(f"The checkpoint {weights} could not be found. Check its path.")
    potential = Potential({**entry.potential, "device": config.device, "seed": config.seed}, entry.python)
    key = digest([entry.potential, entry.python, potential.checksum, data_checksum, config.seed])
    if (finished := read_note(path)).get("key") == key:
        log.info("%s is finished already.", entry.label)
    else:
        log.info("Running %s on %d frames.", entry.label, len(frames))
        try:
            _evaluate(potential, entry.label, frames[:1], 1)  # so that loading the model is not timed
            started = time.monotonic()
            predicted = _evaluate(potential, entry.label, frames, int(config.data.batch_size))
            milliseconds = 1000 * (time.monotonic() - started) / sum(len(frame.atoms) for frame in frames)
            facts = {"weights": potential.checksum, "n_params": potential.parameter_count(), "time": milliseconds}
        finally:
            release()
        write_text(path, format_extxyz(predicted, geometry=False))
        finished = {"key": key, "predictions": sha256(path)} | facts
        write_text(folder / NOTE, json.dumps(finished, indent=1) + "\n")
    # Always from the file, so that the table is what a submission of that file would score.
    return parse_extxyz(path.read_bytes(), path.name), finished


def _evaluate(potential: Potential, label: str, frames: Sequence[Frame], batch_size: int) -> list[Frame]:
    predicted = []
    with progress(label, len(frames)) as advance:
        for start in range(0, len(frames), batch_size):
            batch = frames[start : start + batch_size]
            try:
                results = potential.evaluate([frame.atoms for frame in batch])
            except (StructureFailed, ProcessFailed) as error:
                remedy = "If memory ran out, lower data.batch_size."
                raise InputError(f"It failed on the batch from {batch[0].where}: {error.args[0]}. {remedy}") from error
            for frame, result in zip(batch, results, strict=True):
                targets = [target for target in result if target != "stress" or frame.atoms.pbc.all()]
                values = {
                    target: checked_value(target, result[target], len(frame.atoms), frame.where) for target in targets
                }
                predicted.append(Frame(frame.id, frame.atoms, values))
            advance(len(batch))
    return predicted
