"""Which template makes which file."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from jinja2 import Environment, TemplateError, TemplateSyntaxError

from builder.site.model import Site
from scoring.errors import InputError


@dataclass(frozen=True)
class Page:
    """A file that a template makes. A page is the index of its folder, so its relative links hold once it is built."""

    path: str
    template: str
    values: Mapping[str, object] = field(default_factory=dict)

    def render(self, site: Site, jinja: Environment, *, is_frame: bool = False) -> str:
        """A frame has the title and the introduction, and leaves the view empty."""
        values = {"site": site, "root": "../" * self.path.count("/"), "is_frame": is_frame, **self.values}
        try:
            return jinja.get_template(self.template).render(values) + "\n"
        except (TemplateError, TypeError) as error:
            place = f"{error.name}, line {error.lineno}" if isinstance(error, TemplateSyntaxError) else self.template
            raise InputError(f"The template {place} is faulty: {error}. Correct it in site_src/templates.") from error


def pages(site: Site) -> Iterator[Page]:
    yield Page("index.md", "home.html")
    yield Page("findings/index.md", "findings.html")
    yield Page("findings/rows/index.md", "counted_rows.html")
    yield Page("datasets/index.md", "datasets.html")
    yield Page("all-methods/index.md", "methods.html")
    yield Page("compare/index.md", "compare.html")
    catalogue = site.repository.catalogue
    for card in catalogue.cards.values():
        values = {"card": card, "versions": catalogue.versions(card.id)}
        yield Page(f"datasets/{card.id}/index.md", "dataset.html", values)
    for board in site.boards:
        yield Page(f"boards/{board.key}/index.md", "board.html", {"board": board})
    for identifier, method_page in site.methods.items():
        yield Page(f"methods/{identifier}/index.md", "method.html", {"page": method_page})


def feed_and_badges(site: Site) -> Iterator[Page]:
    yield Page("feed.xml", "feed.xml")
    for board in site.boards:
        for row in board.ranked:
            yield Page(f"badges/{board.key}/{row.record.id}.svg", "badge.svg", {"board": board, "row": row})
