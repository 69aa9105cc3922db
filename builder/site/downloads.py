"""The JSON API and the downloads. docs/reference.md promises their shape."""

import json
from collections.abc import Callable, Iterator
from dataclasses import asdict
from functools import partial
from typing import Any

from builder.ranking.boards import Board
from builder.ranking.rows import Row
from builder.site import latex
from builder.site.model import Site
from builder.text import CONTROLS
from builder.verification.receipts import as_json
from scoring.readers.tables import format_table

FORMAT = 1


def downloads(site: Site) -> Iterator[tuple[str, Callable[[], str]]]:
    """Each file's path, and what makes its text."""
    edition = site.edition
    stamp = {"commit": edition.commit or None, "commit_date": edition.date or None, "modified": edition.is_modified}

    def stamped(make: Callable[[Any], dict[str, Any]], subject: object) -> str:
        return json.dumps({"format": FORMAT} | stamp | make(subject), separators=(",", ":"), allow_nan=False)

    yield "api/index.json", partial(stamped, _index, site)
    for board in site.boards:
        yield f"api/{board.key}.json", partial(stamped, board_json, board)
        yield f"api/{board.key}.csv", partial(_csv, board, stamp)
        yield f"api/{board.key}.tex", partial(latex.table, board, site)
        yield f"api/{board.key}.bib", partial(latex.bibtex, board, site)
        for row in board.rows:
            yield f"api/{board.key}/{row.record.id}.json", partial(stamped, _row_in_full, row)


def _index(site: Site) -> dict[str, Any]:
    return {"boards": [_heading(board) for board in site.boards]}


def _row_in_full(row: Row) -> dict[str, Any]:
    return _row(row) | {"tied_with": row.tied_with, "receipt": as_json(row.receipt)}


def board_json(board: Board) -> dict[str, Any]:
    metrics = [asdict(metric) for metric in board.task.metrics.values()]
    return _heading(board) | {
        "metrics": metrics,
        "group_names": board.task.group_names,
        "rows": list(map(_row, board.rows)),
    }


def _heading(board: Board) -> dict[str, Any]:
    return {
        "dataset": board.protocol.card.id,
        "protocol": board.protocol.version,
        "task": board.task.id,
        "name": f"{board.protocol.card.name}: {board.task.name}",
        "headline": board.task.headline.id,
        "leader": board.leader.record.id if board.leader else None,
        "lead": board.lead,
        "secret_labels": board.task.is_secret,
        "flags": [vars(flag) for flag in board.flags],
    }


def _row(row: Row) -> dict[str, Any]:
    method, interval = row.record.method, row.interval
    return {
        "id": row.record.id,
        "name": CONTROLS.sub("", method.name),
        "method": method.id,
        "type": method.type,
        "rank": row.rank,
        "state": row.state,
        "test_in_training": row.test_in_training,
        "held_out_by": row.held_out_by,
        "zero_shot": method.zero_shot,
        "validation_level": row.level.name,
        "validation_basis": row.level.basis,
        "parameters": method.parameters,
        "date": row.record.date or None,
        "training_data": method.training_data or None,
        "licence": method.licence or None,
        "links": method.links,
        "source": row.record.source and {"name": row.record.source.name, "url": row.record.source.url},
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


def _csv(board: Board, stamp: dict[str, Any]) -> str:
    """New columns go at the end, for programs that count them."""
    rows = list(map(_row, board.rows))
    facts = ["id", "name", "type", "rank", "state", "test_in_training", "zero_shot", "validation_level", "n_runs"]
    facts += ["parameters", "date"]
    columns = {key: [row[key] for row in rows] for key in facts}
    columns |= {name: [row["metrics"].get(name) for row in rows] for name in board.task.metrics}
    columns |= {f"{name}_spread": [row["spread"].get(name) for row in rows] for name in board.task.metrics}
    for end in ("low", "high"):
        columns[f"interval_{end}"] = [row["interval"] and row["interval"][end] for row in rows]
    for place, end in enumerate(("best", "worst")):
        columns[f"rank_{end}"] = [row["rank_range"] and row["rank_range"][place] for row in rows]
    columns["tied_with_leader"] = [row["tied_with_leader"] for row in rows]
    columns["flags"] = ["; ".join(flag["name"] for flag in row["flags"]) for row in rows]
    advisory = " ".join(metric.id for metric in board.task.metrics.values() if metric.advisory)
    shared = {"advisory": advisory, "protocol": board.protocol.version, "task": board.task.id} | stamp
    return format_table(columns | {key: [value] * len(rows) for key, value in shared.items()})
