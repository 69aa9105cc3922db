"""All protocols of a repository, and finding the repository."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from scoring.catalogue.load import read_protocol
from scoring.errors import InputError, listed, quoted, suggestion
from scoring.files import bundled
from scoring.protocols.model import Card, Protocol, Task
from scoring.readers.documents import documents_under


@dataclass(frozen=True)
class Catalogue:
    cards: dict[str, Card]  # by dataset id
    protocols: dict[str, Protocol]  # by version
    problems: list[str]

    def versions(self, dataset: str) -> list[Protocol]:
        """The versions of a dataset, the default first."""
        versions = (protocol for protocol in self.protocols.values() if protocol.card.id == dataset)
        return sorted(versions, key=lambda protocol: (not protocol.default, protocol.version))

    def find(self, name: str) -> Protocol:
        """A version by its name, or a dataset's default version."""
        if name in self.protocols:
            return self.protocols[name]
        if versions := self.versions(name):
            if versions[0].default or (len(versions) == 1 and not self.problems):
                return versions[0]
            raise InputError(*self.problems)  # the default version may be the one that did not load
        if name in self.cards:
            raise InputError(f"The dataset {name} has no protocol yet. Add one under protocols/.", *self.problems)
        remedy = suggestion(name, [*self.cards, *self.protocols])
        raise InputError(f"There is no dataset or protocol version {quoted(name)}. {remedy}", *self.problems)


def read_catalogue(root: Path) -> Catalogue:
    catalogue = Catalogue({}, {}, [])
    for path in documents_under(root / "protocols"):
        try:
            content = read_protocol(path, root)
        except InputError as error:
            catalogue.problems.extend(error.problems)
            continue
        if isinstance(content, Card):
            catalogue.cards.setdefault(content.id, content)
        elif catalogue.protocols.setdefault(content.version, content) is not content:
            name = path.relative_to(root).as_posix()
            catalogue.problems.append(f"{name}: another file has the version {content.version}. Rename one.")
    for dataset in dict.fromkeys(protocol.card.id for protocol in catalogue.protocols.values()):
        versions = catalogue.versions(dataset)
        catalogue.cards[dataset] = versions[0].card
        if len(versions) > 1 and sum(protocol.default for protocol in versions) != 1:
            names = listed(protocol.version for protocol in versions)
            catalogue.problems.append(f"protocols: set 'default: true' under 'protocol' in exactly one of {names}.")
    return catalogue


def surrounding_root() -> Path | None:
    """The repository around the working directory."""
    here = Path.cwd()
    for folder in (here, *here.parents):
        if (folder / "protocols").is_dir() and any((folder / name).exists() for name in ("records", "mkdocs.yml")):
            return folder
    return here if (here / "protocols").is_dir() else None


def checked_root(root: Path) -> Path:
    if not (root / "protocols").is_dir():
        raise InputError(f"{root} has no protocols/ folder. Name a board's folder, or make one with 'matboard init'.")
    return root.resolve()


def default_root(root: Path | None) -> Path:
    return checked_root(root) if root else surrounding_root() or bundled("protocols").parent


def find_protocol(name: str, root: Path | None = None) -> Protocol:
    """A protocol of `root`. Without one: of the surrounding repository, else one of Matboard's own."""
    catalogue = read_catalogue(default_root(root))
    is_near = name in catalogue.cards or name in catalogue.protocols or any(name in text for text in catalogue.problems)
    if root is None and not is_near:
        own = read_catalogue(bundled("protocols").parent)
        if name in own.cards or name in own.protocols:
            return own.find(name)
    return catalogue.find(name)


def protocol_with(is_wanted: Callable[[Task], bool], name: str | None, root: Path | None) -> Protocol:
    """The protocol of that name. Without one, that of the first of Matboard's own datasets with such a task."""
    if not name:
        own = read_catalogue(bundled("protocols").parent).protocols.values()
        name = next(protocol.card.id for protocol in own if any(map(is_wanted, protocol.tasks.values())))
    return find_protocol(name, root)
