"""One run of one model. The loop is Inspect's own ReAct agent."""

import logging
import os
from pathlib import Path
from typing import Any

import inspect_ai
import yaml
from inspect_ai.agent import AgentPrompt, AgentState, react
from inspect_ai.dataset import Sample
from inspect_ai.model import Model
from inspect_ai.tool import web_search
from inspect_ai.util import sample_limits

from runners.agent.configuration import DOCKERFILES, HERE, configure
from runners.agent.laboratory import Laboratory
from runners.agent.ledger import Ledger
from runners.agent.tools import make_tools
from scoring.data.dataset import Dataset
from scoring.errors import InputError, UnavailableError, listed
from scoring.files import cache_folder, digest, write_text
from scoring.kinds.base import Options
from scoring.kinds.pareto_discovery.gates import KnownGates, NovelGates
from scoring.physics.potentials import Potential
from scoring.protocols.model import Protocol, Task

log = logging.getLogger(__name__)
# Inspect looks for these only at the first search, when tokens have been spent.
SEARCH_KEYS = {"tavily": ["TAVILY_API_KEY"], "exa": ["EXA_API_KEY"], "google": ["GOOGLE_CSE_ID", "GOOGLE_CSE_API_KEY"]}


def run_agent(
    protocol: Protocol,
    task: Task,
    model: str | Model,
    folder: Path,
    *,
    sandbox: str,
    search: str | None,
    python: str | None,
    stack: str = "minimal",
    network: bool = False,
) -> Ledger:
    """`folder` becomes an outputs folder, with Inspect's transcript in a hidden subfolder."""
    if folder.exists() and any(folder.iterdir()):
        raise InputError(f"{folder} is not empty. Choose another --out, so that no run is overwritten.")
    if missing := [name for name in SEARCH_KEYS.get(search or "", ()) if not os.environ.get(name)]:
        raise UnavailableError(f"--search {search} needs {listed(missing)}. Set it, or leave the search out.")
    configuration, data = configure(protocol, task, stack), Dataset(protocol, task)
    if configuration.digest != task.settings.get("harness"):
        log.warning(
            "This harness is not the one that the protocol pins (its digest is %s). The run will be marked.",
            configuration.digest,
        )
    screened = next((t.settings for t in (task, *protocol.tasks.values()) if "prescreen" in t.settings), None)
    if screened is None:
        raise InputError(f"{protocol.version} has no prescreen, which the agent's tools need. Choose another protocol.")
    spent = 0

    def tokens() -> int:
        nonlocal spent
        return (spent := int(sample_limits().token.usage))

    # What is missing must show before any token is spent.
    potential = Potential(screened["prescreen"]["potential"], python)
    is_novel = "prescreen" in task.settings
    gates = NovelGates(task.settings, data, Options(python)) if is_novel else KnownGates(task.settings, data)
    origin = {"model": str(model), "harness": configuration.digest, "sandbox": sandbox}
    origin |= ({"search": search} if search else {}) | ({"network": "open"} if network else {})
    ledger = Ledger(folder, task.settings, gates, origin)
    laboratory = Laboratory(screened, data, potential, configuration.settings["most_entries"])
    laboratory.materials_project("H")  # and so must missing data
    tools: list[Any] = list(make_tools(configuration, laboratory, ledger, tokens))

    async def on_continue(state: AgentState) -> bool | str:
        return ledger.progress.admits(tokens()) and (
            bool(state.output.message.tool_calls) or configuration.messages["nudge"]
        )

    try:
        agent = react(
            prompt=AgentPrompt(configuration.messages["system"], None, None, None),
            tools=tools + ([web_search(search)] if search else []),
            submit=False,
            on_continue=on_continue,
            truncation=configuration.settings["truncation"],
        )
        where = ("docker", str(_compose_file(stack, network))) if sandbox == "docker" else sandbox
        evaluation = inspect_ai.Task(
            [Sample(configuration.messages["opening"])], solver=agent, sandbox=where, name=task.id
        )
        logs = inspect_ai.eval(evaluation, model, log_dir=str(folder / ".transcript"), display="none")
    except Exception as error:  # Inspect and each provider raise their own for a missing key, package or Docker
        raise UnavailableError(f"Inspect could not run {model}: {error}") from error
    finally:
        if spent:
            ledger.close(spent)
    if not ledger.progress.ending:
        cause = (
            logs[0].error.message if logs and logs[0].error else "it was interrupted, or the model stopped answering"
        )
        raise UnavailableError(f"The run stopped early: {cause[:500]}", f"Every submission so far is in {ledger.path}.")
    return ledger


def _compose_file(stack: str, network: bool) -> Path:
    """Inspect's way to say which image a sandbox has, and whether it has a network."""
    service = {
        "build": {"context": str(HERE), "dockerfile": DOCKERFILES[stack]},
        "init": True,
        "command": "tail -f /dev/null",
    } | ({} if network else {"network_mode": "none"})
    path = cache_folder() / "sandboxes" / digest(service)[:16] / "compose.yaml"
    write_text(path, yaml.safe_dump({"services": {"default": service}}))
    return path
