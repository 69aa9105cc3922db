"""Where a model's code runs."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml
from inspect_ai.util import SandboxEnvironmentSpec

from runners.agent.bubblewrap import Confinement, require_bubblewrap
from runners.agent.configuration import DOCKERFILES, HERE
from scoring.files import cache_folder, digest, write_text


@dataclass(frozen=True)
class Sandbox:
    kind: str = "docker"  # or bubblewrap, or local for none
    stack: str = "minimal"
    network: bool = False
    megabytes: int = Confinement().megabytes

    @property
    def facts(self) -> dict[str, Any]:
        """For the run log."""
        memory = {} if self.kind == "local" else {"sandbox_megabytes": self.megabytes}
        return {"sandbox": self.kind, **memory} | ({"network": "open"} if self.network else {})

    def for_inspect(self) -> SandboxEnvironmentSpec:
        if self.kind == "bubblewrap":
            confinement = Confinement(packages=self._packages(), network=self.network, megabytes=self.megabytes)
            require_bubblewrap(confinement)
            return SandboxEnvironmentSpec(self.kind, confinement)
        return SandboxEnvironmentSpec(self.kind, str(self._compose_file()) if self.kind == "docker" else None)

    def _packages(self) -> tuple[str, ...]:
        """Those that the stack's image installs, so that a model finds the same in either sandbox."""
        line = (HERE / DOCKERFILES[self.stack]).read_text(encoding="utf-8").partition("--no-cache-dir")[2]
        return tuple(re.findall(r"(?<!\S)[a-z][\w-]*", line.partition("WORKDIR")[0]))

    def _compose_file(self) -> Path:
        """Inspect's way to say which image a sandbox has, and whether it has a network."""
        service = {
            "build": {"context": str(HERE), "dockerfile": DOCKERFILES[self.stack]},
            "init": True,
            "command": "tail -f /dev/null",
            "mem_limit": f"{self.megabytes}m",
        } | ({} if self.network else {"network_mode": "none"})
        path = cache_folder() / "sandboxes" / digest(service)[:16] / "compose.yaml"
        write_text(path, yaml.safe_dump({"services": {"default": service}}))
        return path
