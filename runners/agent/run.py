"""One run of one model. The loop is Inspect's own ReAct agent."""

import logging
import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import inspect_ai
from inspect_ai.agent import AgentPrompt, AgentState, react
from inspect_ai.dataset import Sample
from inspect_ai.model import Model
from inspect_ai.tool import web_search
from inspect_ai.util import sample_limits

from runners.agent.configuration import Configuration, configure
from runners.agent.laboratory import Laboratory
from runners.agent.ledger import Ledger
from runners.agent.models import ModelOptions
from runners.agent.progress import Reporter
from runners.agent.sandboxes import Sandbox
from runners.agent.tools import NO_TOOL_RAN, has_call_as_text, make_tools
from scoring.data.dataset import Dataset
from scoring.errors import InputError, MatboardError, UnavailableError, listed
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
    sandbox: Sandbox,
    options: ModelOptions,
    search: str | None = None,
    python: str | None = None,
) -> Ledger:
    """`folder` becomes an outputs folder, with Inspect's transcript in a hidden subfolder."""
    if folder.exists() and any(folder.iterdir()):
        raise InputError(f"{folder} is not empty. Choose another --out, so that no run is overwritten.")
    if missing := [name for name in SEARCH_KEYS.get(search or "", ()) if not os.environ.get(name)]:
        raise UnavailableError(f"--search {search} needs {listed(missing)}. Set it, or leave the search out.")
    configuration = configure(protocol, task, sandbox.stack)
    if configuration.digest != task.settings.get("harness"):
        log.warning(
            "This harness is not the one that the protocol pins (its digest is %s). The run will be marked.",
            configuration.digest,
        )
    # What is missing must show before any token is spent.
    with _blaming_inspect(model):
        place, loaded = sandbox.for_inspect(), options.model(model) if isinstance(model, str) else model
    laboratory, gates = _equipped(protocol, task, configuration, python)
    origin = {"model": str(model), "harness": configuration.digest, **sandbox.facts}
    origin |= ({"search": search} if search else {}) | ({"options": options.facts} if options.facts else {})
    ledger, reporter = Ledger(folder, task.settings, gates, origin), Reporter()
    tools: list[Any] = list(make_tools(configuration, laboratory, ledger, lambda: int(sample_limits().token.usage)))

    async def on_continue(state: AgentState) -> bool | str:
        ledger.tokens = int(sample_limits().token.usage)
        reporter.turn(state.output, ledger.tokens, len(ledger.progress.areas))
        reply = NO_TOOL_RAN if has_call_as_text(state.output) else configuration.messages["nudge"]
        return ledger.progress.admits(ledger.tokens) and (bool(state.output.message.tool_calls) or reply)

    try:
        with _blaming_inspect(model), reporter.watching():
            agent = react(
                prompt=AgentPrompt(configuration.messages["system"], None, None, None),
                tools=tools + ([web_search(search)] if search else []),
                submit=False,
                on_continue=on_continue,
                truncation=configuration.settings["truncation"],
            )
            seconds = math.ceil(60 * options.minutes) if options.minutes else None
            samples = [Sample(configuration.messages["opening"])]
            evaluation = inspect_ai.Task(samples, solver=agent, sandbox=place, name=task.id, time_limit=seconds)
            logs = inspect_ai.eval(evaluation, loaded, log_dir=str(folder / ".transcript"), display="none")
        if any(sample.limit and sample.limit.type == "time" for each in logs for sample in each.samples or ()):
            ledger.progress.ending = ledger.progress.ending or "time"
    finally:
        if ledger.tokens or ledger.progress.ending:
            ledger.close(reporter.seconds)
    if not ledger.progress.ending:
        cause = (
            logs[0].error.message if logs and logs[0].error else "it was interrupted, or the model stopped answering"
        )
        kept = [f"Every submission so far is in {ledger.path}."] if ledger.path.exists() else []
        raise UnavailableError(f"The run stopped early: {cause[:500]}", *kept)
    return ledger


def _equipped(
    protocol: Protocol, task: Task, configuration: Configuration, python: str | None
) -> tuple[Laboratory, KnownGates | NovelGates]:
    """Where scoring needs no potential, it is looked for only when the agent calls a tool that does."""
    screened = next((t.settings for t in (task, *protocol.tasks.values()) if "prescreen" in t.settings), None)
    if screened is None:
        raise InputError(f"{protocol.version} has no prescreen, which the agent's tools need. Choose another protocol.")
    data, potential = Dataset(protocol, task), cache(lambda: Potential(screened["prescreen"]["potential"], python))
    laboratory = Laboratory(screened, data, potential, configuration.settings["most_entries"])
    laboratory.materials_project("H")  # reads its data
    if "prescreen" not in task.settings:
        return laboratory, KnownGates(task.settings, data)
    potential()
    return laboratory, NovelGates(task.settings, data, Options(python))


@contextmanager
def _blaming_inspect(model: str | Model) -> Iterator[None]:
    """Inspect and each provider raise their own errors for a missing key, package or Docker."""
    try:
        yield
    except MatboardError:
        raise
    except Exception as error:
        raise UnavailableError(f"Inspect could not run {model}: {error}") from error
