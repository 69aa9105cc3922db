"""The findings that every board is searched for."""

from collections.abc import Iterable
from dataclasses import replace

from builder.findings.base import FindingSubject, ItemFinding
from builder.findings.by_element import ByElement
from builder.findings.hard_items import HardItems
from builder.ranking.boards import Board, Finding
from builder.ranking.leaders import for_parts
from builder.verification.findings import BoardFacts
from builder.verification.inventory import Inventory
from builder.verification.outcomes import Outcomes
from builder.verification.receipts import Receipt

ITEM_FINDINGS: tuple[ItemFinding, ...] = (HardItems(), ByElement())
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
    findings = {}
    for subject in finding_subjects(inventory, [board]):
        finding, outcome = subject.finding, outcomes[subject.key]
        if isinstance(outcome, Receipt) and isinstance(outcome.findings, BoardFacts):
            findings[finding.name] = finding.stated(outcome.findings.facts, board)
        else:
            findings[finding.name] = Finding(finding.title, LAPSED)
    return replace(board, findings=findings)
