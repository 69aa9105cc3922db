"""The run log as it grows. It judges each submission with scoring's own code, only to know when the run ends."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from scoring.files import write_text
from scoring.kinds.pareto_discovery.area import Progress
from scoring.kinds.pareto_discovery.gates import KnownGates, NovelGates
from scoring.kinds.pareto_discovery.replay import advance
from scoring.kinds.pareto_discovery.run_log import read_run_log


class Ledger:
    def __init__(
        self, folder: Path, settings: Mapping[str, Any], gates: KnownGates | NovelGates, origin: Mapping[str, Any]
    ) -> None:
        self.path = folder / "run_log.jsonl"
        self.progress = Progress(settings["patience"], settings["token_budget"])
        self._settings, self._gates, self._origin = settings, gates, origin
        self._lines: list[str] = []
        self.tokens = 0  # spent so far

    def _append(self, fields: Mapping[str, Any]) -> None:
        """The whole file is replaced, so that neither a kill nor a DFT worker meets half a line."""
        self._lines.append(json.dumps({"format": 1, **fields, **self._origin}) + "\n")
        write_text(self.path, "".join(self._lines))

    def submit(self, cif: str | None, fields: Mapping[str, Any], tokens: int) -> None:
        """Saved before it is judged, which can take minutes. Being in the log is what queues it for DFT."""
        self.tokens = tokens
        if not self.progress.admits(tokens):
            return
        line = {"id": str(len(self._lines) + 1), **fields, "tokens": tokens}
        if cif:
            line["cif"] = f"cifs/{line['id']}.cif"
            write_text(self.path.parent / line["cif"], cif.encode(errors="replace").decode())
        self._append(line)
        advance(self.progress, read_run_log(self.path)[-1], self._gates, self._settings)

    def close(self, seconds: float) -> None:
        ending = self.progress.ending or "interrupted"
        self._append({"id": "end", "end": ending, "tokens": self.tokens, "seconds": round(seconds)})
