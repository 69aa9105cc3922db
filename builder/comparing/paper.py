"""A comparison for a paper: one table across its tasks in LaTeX, and the BibTeX of all that is in it."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from urllib.parse import quote, unquote

from builder.comparing.lines import Line
from builder.comparing.placing import Part, Placing
from builder.comparing.published import Json
from builder.site.latex import bibtex_entry
from builder.text import in_latex, label_as_latex
from scoring.protocols.model import Metric

Shown = Sequence[tuple[Placing, Sequence[Line]]]
TASKS_SIDE_BY_SIDE = 4  # more would not fit a page, and go into further blocks of the same table
MARKS = {
    r"\textbf": r"\textbf{Bold}: the leader, or on a board without one its best contender.",
    r"\underline": r"\underline{Underlined}: cannot be told from it, in a paired test that allows for all rows.",
    r"\pm": r"$\pm$: the standard deviation over training runs.",
    r"\dagger": r"$^{\dagger}$ Trained on the test data.",
    r"\ast": r"$^{\ast}$ As claimed: not recomputed, and not tested.",
}


def table(shown: Shown, part: Part) -> str:
    width = min(len(shown), TASKS_SIDE_BY_SIDE)
    blocks = [shown[start : start + width] for start in range(0, len(shown), width)]
    body = [line for block in blocks for line in (r"\midrule", *_block(block))][1:]
    notes = [meaning for mark, meaning in MARKS.items() if any(mark in line for line in body)]
    notes += _notes(shown, part)
    lines = [
        r"% It needs \usepackage{booktabs}.",
        rf"\begin{{tabular}}{{l{'c' * width}}}",
        r"\toprule",
        *body,
        r"\bottomrule",
        rf"\multicolumn{{{width + 1}}}{{p{{{5 + 2.2 * width:.1f}cm}}}}{{\footnotesize {' '.join(notes)}}} \\",
        r"\end{tabular}",
    ]
    return "\n".join(lines) + "\n"


def _block(shown: Shown) -> Iterator[str]:
    """Yours come first. The board's rows follow by their mean place on the tasks that they entered."""
    yield _line("", [in_latex(placing.board.task.id) for placing, _ in shown])
    yield _line("Method", [_heading(placing) for placing, _ in shown])
    by_key = [{line.key: line for line in lines} for _, lines in shown]
    methods = {key: line for lines in by_key for key, line in lines.items()}

    def mean_place(key: str) -> float:
        places = [list(lines).index(key) / len(lines) for lines in by_key if key in lines]
        return sum(places) / len(places)

    names = [line.name for line in methods.values()]
    for is_own in (True, False):
        if keys := sorted((key for key, line in methods.items() if line.is_own == is_own), key=mean_place):
            yield r"\midrule"
        for key in keys:
            line = methods[key]
            name = f"{line.name} ({line.id})" if line.id and names.count(line.name) > 1 else line.name
            cells = [_cell(lines.get(key), placing) for lines, (placing, _) in zip(by_key, shown, strict=True)]
            yield _line(in_latex(name), cells)


def _line(first: str, cells: Sequence[str]) -> str:
    """The braces keep a name that starts with [ or * from being read as part of the command before it."""
    return " & ".join([f"{{{first}}}", *cells]) + r" \\"


def _heading(placing: Placing) -> str:
    headline = placing.ranking.headline
    arrow = r"$\uparrow$" if headline.better == "higher" else r"$\downarrow$"
    return label_as_latex(headline.label) + (f" ({in_latex(headline.unit)})" if headline.unit else "") + f" {arrow}"


def _for_print(placing: Placing) -> Metric:
    """A board's own digits can be many more than its intervals support. Its best score keeps four significant ones."""
    headline, best = placing.ranking.headline, next(iter(placing.ranking.places.values()), None)
    if not best or abs(best.result.score) < 1:
        return headline
    return replace(headline, digits=min(headline.digits, max(3 - int(math.log10(abs(best.result.score))), 0)))


def _cell(line: Line | None, placing: Placing) -> str:
    if line is None:
        return "--"
    headline = _for_print(placing)
    text = in_latex(headline.format(line.score))
    if line.is_top:
        text = rf"\textbf{{{text}}}"
    elif line.is_tied_with_top:
        text = rf"\underline{{{text}}}"
    if line.interval and line.interval.spread:
        spread = headline.format(line.interval.spread, line.score)
        text += rf"\,{{\scriptsize$\pm${in_latex(spread)}}}" if spread != headline.format(0, line.score) else ""
    return text + (r"$^{\dagger}$" if line.saw_test_data else "") + ("" if line.place else r"$^{\ast}$")


def _notes(shown: Shown, part: Part) -> Iterator[str]:
    for placing, lines in shown:
        task, top = placing.board.task.id, placing.ranking.top
        if placing.board.task.caveat:
            yield in_latex(f"{task}: {placing.board.task.caveat}")
        if part:
            unranked = "" if placing.has_ranks else ", too few for ranks"
            yield in_latex(f"{task}: {part}, pooled (n = {placing.size:,}{unranked}).")
        if placing.has_ranks and top and not any(line.is_top for line in lines):
            score = _for_print(placing).format(top.score)
            yield in_latex(f"{task}: the best contender is {top.name} ({score}), which is not shown.")
        if challengers := placing.ranking.challengers:
            score = _for_print(placing).format(challengers[0].score)
            yield in_latex(f"{task}: {challengers[0].name} claims {score}, which is not yet recomputed.")
    if not part and all(placing.ranking.headline.mean_over_folds for placing, _ in shown):
        yield "Each score is a mean over the folds."
    board = shown[0][0].board
    yield in_latex(f"Scored by Matboard under {board.protocol.version}.")


def bibtex(shown: Shown) -> str:
    entries = [entry for placing, _ in shown for entry in re.split(r"\n\n(?=@)", placing.board.bibtex().strip())]
    for placing, lines in shown:
        dataset = placing.board.protocol.card.id
        entries += [_method_entry(dataset, placing.board.rows[line.id]) for line in lines if line.id]
    return "\n\n".join(dict.fromkeys(entries)) + "\n"


def _method_entry(dataset: str, row: Json) -> str:
    """Those who sent a result need not be the authors of the method's paper, so they are named in the note."""
    paper, source = row["links"].get("paper", ""), row.get("source") or {}
    doi = re.fullmatch(r"https?://(?:dx\.)?doi\.org/(10\.[^{}]+)", unquote(paper))
    credits = [f"Result of {row['date'][:4]}" if row["date"] else "Result"]
    credits += [f"by {who}"] if (who := row.get("authors") or row.get("run_by")) else []
    credits += [f"from {source['name']}"] if source else []
    return bibtex_entry(
        f"{dataset}-{row['id']}",
        key=in_latex(row["id"]),
        title=f"{{{in_latex(row['name'])}}}",
        note=in_latex(", ".join(credits)),
        doi=doi[1] if doi else "",
        url=quote(paper or row["links"].get("code") or source.get("url", ""), safe="%/:?=&#+~@,;()"),
    )
