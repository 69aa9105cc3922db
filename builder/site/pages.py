"""Which template makes which file."""

from collections.abc import Iterator
from pathlib import Path

from jinja2 import TemplateError, TemplateSyntaxError

from builder.site.model import Site
from builder.site.templating import environment
from scoring.errors import InputError


def pages(site: Site, root: Path) -> Iterator[tuple[str, str]]:
    """Each file's path and text. A page is the index of its folder, so its relative links are the same once built."""
    jinja = environment(root)

    def page(path: str, template: str, **values: object) -> tuple[str, str]:
        try:
            return path, jinja.get_template(template).render(site=site, root="../" * path.count("/"), **values) + "\n"
        except (TemplateError, TypeError) as error:
            place = f"{error.name}, line {error.lineno}" if isinstance(error, TemplateSyntaxError) else template
            raise InputError(f"The template {place} is faulty: {error}. Correct it in site_src/templates.") from error

    yield page("index.md", "home.html")
    yield page("findings/index.md", "findings.html")
    yield page("datasets/index.md", "datasets.html")
    yield page("all-methods/index.md", "methods.html")
    yield page("compare/index.md", "compare.html")
    yield page("feed.xml", "feed.xml")
    catalogue = site.repository.catalogue
    for card in catalogue.cards.values():
        yield page(f"datasets/{card.id}/index.md", "dataset.html", card=card, versions=catalogue.versions(card.id))
    for board in site.boards:
        yield page(f"boards/{board.key}/index.md", "board.html", board=board)
        for row in board.ranked:
            yield page(f"badges/{board.key}/{row.record.id}.svg", "badge.svg", board=board, row=row)
    for identifier, method_page in site.methods.items():
        yield page(f"methods/{identifier}/index.md", "method.html", page=method_page)


def contribute_page(site: Site, root: Path) -> str | None:
    """Markdown with the board's own datasets, for a repository that has not written such a page."""
    return environment(root).get_template("contribute.md").render(site=site) if site.boards else None
