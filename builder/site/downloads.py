"""The JSON API and the CSV and LaTeX downloads. docs/reference.md promises their shape."""

import json
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from builder.ranking.boards import Board
from builder.ranking.rows import Row
from builder.site.model import Site
from builder.text import in_latex, label_as_latex
from builder.verification.receipts import as_json
from scoring.protocols.model import Metric
from scoring.readers.tables import format_table

FORMAT = 1


def downloads(site: Site) -> Iterator[tuple[str, str]]:
    """Each file's path and text."""
    yield "api/index.json", _json({"boards": [_heading(board) for board in site.boards]})
    for board in site.boards:
        metrics = [asdict(metric) for metric in board.task.metrics.values()]
        yield (
            f"api/{board.key}.json",
            _json(_heading(board) | {"metrics": metrics, "rows": list(map(_row, board.rows))}),
        )
        yield f"api/{board.key}.csv", _csv(board)
        yield f"api/{board.key}.tex", _latex(board)
        for row in board.rows:
            receipt = as_json(row.receipt) if row.receipt else None
            yield f"api/{board.key}/{row.record.id}.json", _json(_row(row) | {"receipt": receipt})


def _json(content: dict[str, Any]) -> str:
    return json.dumps({"format": FORMAT} | content, separators=(",", ":"), allow_nan=False)


def _heading(board: Board) -> dict[str, Any]:
    return {
        "dataset": board.protocol.card.id,
        "protocol": board.protocol.version,
        "task": board.task.id,
        "name": f"{board.protocol.card.name}: {board.task.name}",
        "headline": board.task.headline.id,
        "leader": board.leader.record.id if board.leader else None,
    }


def _row(row: Row) -> dict[str, Any]:
    method, interval = row.record.method, row.interval
    return {
        "id": row.record.id,
        "name": method.name,
        "method": method.id,
        "type": method.type,
        "rank": row.rank,
        "state": row.state,
        "test_in_training": method.test_in_training,
        "zero_shot": method.zero_shot,
        "validation_level": row.level.name,
        "validation_basis": row.level.basis,
        "parameters": method.parameters,
        "date": row.record.date or None,
        "n_runs": row.n_runs,
        "tied_with_leader": row.tied_with_leader,
        "rank_range": row.rank_range,
        "interval": interval and {"low": interval.low, "high": interval.high, "run_margin": interval.run_margin},
        "metrics": row.metrics,
        "spread": row.spread,
        "claimed": row.claimed,
        "reasons": row.reasons,
        "warnings": row.warnings,
        "flags": [vars(flag) for flag in row.flags],
        "by_earlier_release": row.is_outdated,
    }


def _csv(board: Board) -> str:
    rows = [_row(row) for row in board.rows]
    facts = ["id", "name", "type", "rank", "state", "test_in_training", "zero_shot", "validation_level", "n_runs"]
    facts += ["parameters", "date"]
    columns = {key: [row[key] for row in rows] for key in facts}
    columns |= {name: [row["metrics"].get(name) for row in rows] for name in board.task.metrics}
    columns |= {f"{name}_spread": [row["spread"].get(name) for row in rows] for name in board.task.metrics}
    columns |= {
        f"interval_{end}": [row["interval"] and row["interval"][end] for row in rows] for end in ("low", "high")
    }
    return format_table(columns)


def _latex(board: Board) -> str:
    """The ranked rows and the shown metrics, for the booktabs package."""
    metrics = [metric for metric in board.task.metrics.values() if metric.show or metric is board.task.headline]
    headings = [label_as_latex(m.label) + (f" ({in_latex(m.unit)})" if m.unit else "") for m in metrics]
    body = [
        [
            str(row.rank),
            in_latex(row.record.method.name) + (r"$^\dagger$" if row.record.method.test_in_training else ""),
        ]
        + [in_latex(_with_spread(row, metric)) for metric in metrics]
        for row in board.ranked
    ]
    lines = [
        f"% {board.key}, recomputed from public outputs. A dagger marks a method that was trained on the test split.",
        rf"\begin{{tabular}}{{rl{'r' * len(metrics)}}}",
        r"\toprule",
        " & ".join(["Rank", "Method", *headings]) + r" \\",
        r"\midrule",
        *(" & ".join(cells) + r" \\" for cells in body),
        r"\bottomrule",
        r"\end{tabular}",
    ]
    return "\n".join(lines) + "\n"


def _with_spread(row: Row, metric: Metric) -> str:
    spread = row.spread.get(metric.id)
    return metric.format(row.metrics.get(metric.id)) + ("" if spread is None else f" ± {metric.format(spread)}")
