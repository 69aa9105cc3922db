"""A board for a paper: its table in LaTeX, and its BibTeX."""

import re

from builder.ranking.boards import Board
from builder.ranking.rows import Row
from builder.ranking.states import State
from builder.site import columns
from builder.site.columns import Column
from builder.site.model import Site
from builder.text import in_latex, label_as_latex
from scoring.kinds.splits import has_test_split
from scoring.protocols.model import Card

MARKS = {
    r"\dagger": "Trained on the test data.",
    r"\ddagger": "Does not declare whether it was trained on the test data.",
    r"\approx": "Cannot be told from the leader.",
    r"\ast": "The numbers are claimed, and were not recomputed.",
    r"\S": "A check or a warning concerns this row; see the board.",
}


def table(board: Board, site: Site) -> str:
    """Every row, with the shown metrics, for the booktabs package."""
    shown = columns.in_latex(board.task)
    headings = list(map(_heading, shown))
    used = {mark for row in board.rows for mark in _marks(row)}
    meanings = MARKS if board.leader else MARKS | {r"\approx": "Cannot be told from the best score."}
    notes = [f"$^{{{mark}}}$ {meaning}" for mark, meaning in meanings.items() if mark in used]
    if any(column.metric and column.metric.mean_over_folds for column in shown):
        notes.append("Each score is a mean over the folds.")
    if board.ranking.is_provisional:
        notes.append("The lead is provisional: a pending row claims a better score.")
    notes += [] if board.rows else ["This board has no rows."]
    notes.append(in_latex(f"{site.name}, {board.key}, from {site.edition}."))
    lines = [
        rf"% {board.key}, from {site.edition}. It needs \usepackage{{booktabs}}.",
        rf"\begin{{tabular}}{{rl{'r' * (len(headings) - 2)}}}",
        r"\toprule",
        " & ".join(headings) + r" \\",
        *(line for rows in (board.ranked, board.unranked) if rows for line in _section(rows, shown)),
        r"\bottomrule",
        *(rf"\multicolumn{{{len(headings)}}}{{l}}{{\footnotesize {note}}} \\" for note in notes),
        r"\end{tabular}",
    ]
    return "\n".join(lines) + "\n"


def _heading(column: Column) -> str:
    unit = column.metric.unit if column.metric else ""
    return label_as_latex(column.label) + (f" ({in_latex(unit)})" if unit else "")


def _section(rows: list[Row], shown: list[Column]) -> list[str]:
    return [r"\midrule", *(" & ".join(_cell(row, column) for column in shown) + r" \\" for row in rows)]


def _cell(row: Row, column: Column) -> str:
    if column is columns.RANK and row.state is not State.VERIFIED:
        return row.state
    marks = "".join(_marks(row)) if column is columns.NAME else ""
    return in_latex(column.text(row)) + (f"$^{{{marks}}}$" if marks else "")


def _marks(row: Row) -> list[str]:
    applies = {
        r"\dagger": row.test_in_training,
        r"\ddagger": row.test_in_training is None and has_test_split(row.entry.task),
        r"\approx": row.tied_with_leader,
        r"\ast": row.metrics and not row.scored,
        r"\S": row.flags or row.warnings,
    }
    return [mark for mark in MARKS if applies[mark]]


def bibtex(board: Board, site: Site) -> str:
    """An entry for the board as it stands, and one for the benchmark that it comes from."""
    card, edition = board.protocol.card, site.edition
    own = bibtex_entry(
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
    return bibtex_entry(
        card.id, key=in_latex(card.id), title=f"{{{in_latex(card.name)}}}", note=note, doi=card.doi, url=url
    )


def bibtex_entry(name: str, /, **fields: str) -> str:
    lines = [f"  {key} = {{{value}}}" for key, value in fields.items() if value]
    return f"@misc{{{name.replace('/', '-')},\n" + ",\n".join(lines) + "\n}"
