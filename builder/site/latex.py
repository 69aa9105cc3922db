"""A board for a paper: its table in LaTeX, and its BibTeX."""

import re

from builder.ranking.boards import Board
from builder.ranking.rows import Row
from builder.site.model import Site
from builder.text import in_latex, label_as_latex
from scoring.protocols.model import Card, Metric

MARKS = {
    r"\dagger": "Trained on the test data.",
    r"\ddagger": "Does not declare whether it was trained on the test data.",
    r"\approx": "Cannot be told from the leader.",
    r"\ast": "The numbers are claimed, and were not recomputed.",
    r"\S": "A check or a warning concerns this row; see the board.",
}


def table(board: Board, site: Site) -> str:
    """Every row, with the shown metrics, for the booktabs package."""
    headline = board.task.headline
    metrics = [headline, *(metric for metric in board.task.metrics.values() if metric.show and metric is not headline)]
    headings = [label_as_latex(m.label) + (f" ({in_latex(m.unit)})" if m.unit else "") for m in metrics]
    headings = ["Rank", "Method", *headings, r"95\% interval", "Rank range"]
    used = {mark for row in board.rows for mark in _marks(row)}
    notes = [f"$^{{{mark}}}$ {meaning}" for mark, meaning in MARKS.items() if mark in used]
    notes += [] if board.rows else ["This board has no rows."]
    notes.append(in_latex(f"{site.name}, {board.key}, from {site.edition}."))
    lines = [
        rf"% {board.key}, from {site.edition}. It needs \usepackage{{booktabs}}.",
        rf"\begin{{tabular}}{{rl{'r' * (len(headings) - 2)}}}",
        r"\toprule",
        " & ".join(headings) + r" \\",
        *(line for rows in (board.ranked, board.unranked) if rows for line in _section(rows, metrics)),
        r"\bottomrule",
        *(rf"\multicolumn{{{len(headings)}}}{{l}}{{\footnotesize {note}}} \\" for note in notes),
        r"\end{tabular}",
    ]
    return "\n".join(lines) + "\n"


def _section(rows: list[Row], metrics: list[Metric]) -> list[str]:
    return [r"\midrule", *(" & ".join(_cells(row, metrics)) + r" \\" for row in rows)]


def _cells(row: Row, metrics: list[Metric]) -> list[str]:
    headline, interval, marks = metrics[0], row.interval, "".join(_marks(row))
    return [
        str(row.rank or ("--" if row.state == "verified" else row.state)),
        in_latex(row.record.method.name) + (f"$^{{{marks}}}$" if marks else ""),
        *(in_latex(_with_spread(row, metric)) for metric in metrics),
        in_latex(f"{headline.format(interval.low)} to {headline.format(interval.high)}" if interval else "–"),
        "--".join(map(str, dict.fromkeys(row.rank_range))) if row.rank_range else "--",
    ]


def _marks(row: Row) -> list[str]:
    applies = {
        r"\dagger": row.test_in_training,
        r"\ddagger": row.test_in_training is None,
        r"\approx": row.tied_with_leader,
        r"\ast": row.metrics and not row.scored,
        r"\S": row.flags or row.warnings,
    }
    return [mark for mark in MARKS if applies[mark]]


def _with_spread(row: Row, metric: Metric) -> str:
    spread = row.spread.get(metric.id)
    return metric.format(row.metrics.get(metric.id)) + ("" if spread is None else f" ± {metric.format(spread)}")


def bibtex(board: Board, site: Site) -> str:
    """An entry for the board as it stands, and one for the benchmark that it comes from."""
    card, edition = board.protocol.card, site.edition
    own = _entry(
        f"{board.key}-{edition.commit[:7]}".rstrip("-"),
        author=f"{{{in_latex(site.name)}}}",
        title=f"{{{in_latex(f'{card.name}: {board.task.name}')}}}",
        note=in_latex(f"Leaderboard {board.key}, from {edition}"),
        year=(edition.date or site.updated)[:4],
        url=f"{site.url}boards/{board.key}/" if site.url else site.repository_url,
    )
    return "\n\n".join(filter(None, [own, card.bibtex.strip() or _source_entry(card)])) + "\n"


def _source_entry(card: Card) -> str:
    if not (card.citation or card.doi):
        return ""
    note = in_latex(re.sub(r"\[([^]]*)\]\([^)]*\)", r"\1", card.citation))
    url = card.source if card.source.startswith("http") else ""
    return _entry(card.id, key=in_latex(card.id), title=f"{{{in_latex(card.name)}}}", note=note, doi=card.doi, url=url)


def _entry(name: str, /, **fields: str) -> str:
    lines = [f"  {key} = {{{value}}}" for key, value in fields.items() if value]
    return f"@misc{{{name.replace('/', '-')},\n" + ",\n".join(lines) + "\n}"
