"""Validation levels follow the evidence, not the claim."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from builder.ranking.states import State
from builder.records.model import LEVELS, Record, is_remote
from builder.verification.findings import Coverage
from builder.verification.receipts import Outcome, Receipt
from scoring.errors import InputError, KindError, UnavailableError


@dataclass(frozen=True)
class Level:
    name: str = LEVELS[0]
    basis: str = "declared"  # checked; claimed, if it cannot be checked yet; declared, if it never can be
    note: str = ""
    problem: str = ""  # why the record's own level is not supported


def supported_level(record: Record, potential_states: Sequence[State], dft: Outcome | None) -> Level:
    """`potential_states` are the states of the record's rows on tasks that use a potential."""
    claimed = record.validation_level
    fallback = Level()
    if {State.VERIFIED, State.MISMATCH} & set(potential_states):
        fallback = Level("mlip_validated", "checked", "The candidates were judged with the protocol's potential.")
    elif {State.PENDING, State.REPORTED} & set(potential_states):
        fallback = Level("mlip_validated", "claimed", "The protocol's potential has not been run on the candidates.")

    if claimed == "mlip_validated":
        if fallback.name == claimed:
            return fallback
        need = "a task that is scored with a potential"
    elif claimed == "dft_validated":
        if isinstance(dft, UnavailableError | KindError):
            return Level(claimed, "claimed", f"The evidence has not been read: {dft}")
        coverage = dft.findings if isinstance(dft, Receipt) and isinstance(dft.findings, Coverage) else None
        if coverage and coverage.covered:
            note = f"Converged DFT outputs cover {len(coverage.covered)} of {coverage.candidates} candidates."
            return Level(claimed, "checked", " ".join([note, *coverage.problems[:3]]))
        faults = coverage.problems if coverage else dft.problems if isinstance(dft, InputError) else []
        need = "converged VASP or Quantum ESPRESSO outputs for the submitted structures under 'evidence'"
        need += f" ({' '.join(faults[:3])})" if faults else ""
    elif claimed == "experimentally_validated":
        if any(isinstance(entry, str) and is_remote(entry) for entry in record.evidence):
            return Level(claimed, "declared", "The record cites a source, which Matboard does not read.")
        need = "the address or DOI link of a source under 'evidence'"
    else:
        return Level(claimed)
    problem = f"{record.path}, validation_level: {claimed} needs {need}. Add that, or write {fallback.name}."
    return replace(fallback, note=f"The record claims {claimed}, which its evidence does not support.", problem=problem)
