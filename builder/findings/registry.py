"""The findings that every board is searched for."""

from collections.abc import Iterable
from dataclasses import replace

from builder.findings.base import FindingSubject, ItemFinding
from builder.findings.by_element import ByElement
from builder.findings.from_scores import detectable_gain, records
from builder.findings.hard_items import HardItems
from builder.findings.median_of_three import MedianOfThree
from builder.findings.unlike_the_others import UnlikeTheOthers
from builder.ranking.boards import Board, Finding
from builder.ranking.leaders import for_parts
from builder.ranking.rows import Row
from builder.verification.findings import BoardFacts
from builder.verification.inventory import Inventory
from builder.verification.outcomes import Outcomes
from builder.verification.receipts import Receipt

SCORE_FINDINGS = {"detectable_gain": detectable_gain, "records": records}
ITEM_FINDINGS: tuple[ItemFinding, ...] = (MedianOfThree(), HardItems(), UnlikeTheOthers(), ByElement())
LAPSED = "This is not known for the board's present rows: their outputs or the labels were out of reach."


def finding_subjects(inventory: Inventory, boards: Iterable[Board]) -> list[FindingSubject]:
    """Boards with secret labels have none: a count over items could give a label away."""
    return [
        FindingSubject(
            board.task,
            inventory.data(board.protocol, board.task),
            finding,
            [inventory.row_scores(row.entry) for row in rows],
            [for_parts(row.result, board.task.headline, board.baseline_score) for row in rows if row.result],
        )
        for board in boards
        if not board.task.is_secret
        for finding in ITEM_FINDINGS
        if (rows := finding.rows(board))
    ]


def with_findings(board: Board, inventory: Inventory, outcomes: Outcomes) -> Board:
    findings = {name: found for name, find in SCORE_FINDINGS.items() if (found := find(board))}
    for subject in finding_subjects(inventory, [board]):
        finding, outcome = subject.finding, outcomes[subject.key]
        if isinstance(outcome, Receipt) and isinstance(outcome.findings, BoardFacts):
            findings[finding.name] = finding.stated(outcome.findings.facts, board)
        else:
            findings[finding.name] = Finding(finding.title, LAPSED)

    def flagged(row: Row) -> Row:
        flags = [finding.flags[row.record.id] for finding in findings.values() if row.record.id in finding.flags]
        return replace(row, flags=(*row.flags, *flags)) if flags else row

    return replace(board, findings=findings, ranked=list(map(flagged, board.ranked)))
