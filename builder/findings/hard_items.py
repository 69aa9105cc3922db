"""How much of the error comes from items that all the best rows miss."""

from collections.abc import Sequence

import numpy as np

from builder.findings.base import Facts, ItemFinding, Items, ranks_by_absolute_error
from builder.ranking.boards import Board, Finding
from builder.ranking.rows import Row

ROWS = 5
FAR = 10  # times the best row's mean absolute error


class HardItems(ItemFinding):
    name = "hard_items"
    title = "Items that all miss"

    def rows(self, board: Board) -> Sequence[Row]:
        has_enough = ranks_by_absolute_error(board.task) and len(board.models) >= ROWS
        return board.models[:ROWS] if has_enough else []

    def facts(self, items: Items) -> Facts:
        errors = np.array([runs.mean(axis=0) - items.labels for runs in items.predictions.values()])
        best = np.abs(next(iter(items.predictions.values())) - items.labels).mean(axis=0)
        far = FAR * best.mean()
        is_hard = (errors > far).all(axis=0) | (errors < -far).all(axis=0)
        share = best[is_hard].sum() / best.sum() if is_hard.any() else 0.0
        return {"count": is_hard.sum(), "items": len(best), "share_of_error": share}

    def stated(self, facts: Facts, board: Board) -> Finding:
        missed = "missed by all of the best five rows, in one direction and by over ten times the best mean error"
        count, share = facts["count"], facts["share_of_error"]
        if not count:
            return Finding(self.title, f"No test item is {missed}.", 0, facts)
        verb, pronoun = ("is", "It makes") if count == 1 else ("are", "They make")
        part = f"{share:.0%}" if share >= 0.01 else "under 1%"
        sentence = f"{count:,} of the {facts['items']:,} test items {verb} {missed}. {pronoun} {part} of that error."
        return Finding(self.title, sentence, count, facts)
