"""Pins: checksums that identify a piece of data, found without any download."""

from pathlib import Path

from scoring.files import digest, inside, sha256
from scoring.protocols.data import DATA_SUFFIXES, Layout, local_split


class Pins:
    """The pins of one layout. Each local file is hashed once."""

    def __init__(self, root: Path, layout: Layout) -> None:
        self._root, self._layout = root, layout
        self._checksums: dict[Path, str] = {}

    def local_path(self, name: str) -> Path | None:
        """Where data that is not on the web belongs in the repository."""
        if source := self._layout.sources.get(name):
            return inside(self._root, source.path) if source.path else None
        return local_split(self._root, self._layout, name) if self._layout.data_dir is not None else None

    def names(self) -> list[str]:
        """All that a kind could read here."""
        files = inside(self._root, self._layout.data_dir).glob("*") if self._layout.data_dir is not None else ()
        return sorted({*self._layout.sources, *(path.stem for path in files if path.suffix in DATA_SUFFIXES)})

    def of_bytes(self, name: str) -> str | None:
        """The pin of the whole file, and of how it is read. A local file that is not on this machine has none."""
        source = self._layout.sources.get(name)
        if path := self.local_path(name):
            if path not in self._checksums and path.is_file():
                self._checksums[path] = sha256(path)
            pin = self._checksums.get(path)
        else:
            pin = "+".join(sorted(location.pin for location in source.locations)) if source else None
        return pin and pin + self._reading(name)

    def of_columns(self, name: str) -> str | None:
        """The pin of a source's listed columns, which outlasts a change of its locations. Else that of its bytes."""
        source = self._layout.sources.get(name)
        if source and source.digest:
            return f"columns:{digest([sorted(source.columns), source.digest])}{self._reading(name)}"
        return self.of_bytes(name)

    def still_match(self, name: str, pin: str) -> bool:
        """A local file that is not on this machine is no change, since a board must build without its data."""
        path = self.local_path(name)
        return (path is not None and not path.is_file()) or pin in (self.of_bytes(name), self.of_columns(name))

    def _reading(self, name: str) -> str:
        if not (source := self._layout.sources.get(name)):
            return ""
        folds = source.folds and [source.folds.column, source.folds.count, source.folds.seed, source.folds.stratify]
        as_format = "" if source.format == "table" else f" as {source.format}"
        as_format += f" with the secret {source.secret}" if source.secret else ""
        return as_format + (f" with folds {digest([folds, source.folds.digest])}" if source.folds else "")
