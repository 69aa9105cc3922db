"""The cells of a row's best candidates. They may be a third party's, so they come from the outputs at each build."""

from contextlib import suppress
from dataclasses import replace

from builder.ranking.boards import Board
from builder.ranking.rows import Row
from builder.records.model import is_remote
from builder.verification.remote import require_local_copies
from builder.verification.subjects import outputs_folder
from scoring.errors import MatboardError
from scoring.kinds import find_kind
from scoring.kinds.abilities import ShowsBestCandidates
from scoring.kinds.outputs import find_runs
from scoring.protocols.model import Task


def shows_best(task: Task) -> bool:
    return isinstance(find_kind(task.kind), ShowsBestCandidates)


def with_cells(board: Board, *, fetch: bool) -> Board:
    return replace(board, ranked=[_with_cells(row, fetch) for row in board.ranked]) if shows_best(board.task) else board


def _with_cells(row: Row, fetch: bool) -> Row:
    kind, artifact = find_kind(row.entry.task.kind), row.record.artifacts[row.entry.task.id]
    assert row.receipt and row.scored and isinstance(kind, ShowsBestCandidates)
    with suppress(MatboardError):  # the page then says that the outputs were out of reach
        if is_remote(artifact) and not fetch:
            require_local_copies(artifact)
        with outputs_folder(row.entry, fetch=fetch) as folder:
            runs, verdicts = find_runs(kind, folder), {}
            for run, own in row.scored.verdicts.items():
                cells = kind.cells(runs[run], {verdict.id for verdict in own}) if run in runs else {}
                verdicts[run] = [replace(verdict, cell=cells.get(verdict.id)) for verdict in own]
        return replace(row, receipt=replace(row.receipt, findings=replace(row.scored, verdicts=verdicts)))
    return row
