"""What a run log says of how its run was made. Scoring has to take its word."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from scoring.kinds.pareto_discovery.run_log import Submission

OPTIONS = {
    "base_url": "served at {}",
    "max_tokens": "replies of at most {} tokens",
    "reasoning": "reasoning {}",
    "temperature": "temperature {}",
    "seed": "seed {}",
    "minutes": "a limit of {} minutes",
}
ENDINGS = {
    "stagnation": "It ended by stagnation",
    "tokens": "It ended at the token budget",
    "time": "It ended at its limit on time",
}


def has_pinned_harness(lines: Sequence[Submission], settings: Mapping[str, Any]) -> bool:
    return {str(line.fields.get("harness")) for line in lines} == {settings.get("harness")}


def warnings(lines: Sequence[Submission], settings: Mapping[str, Any]) -> Iterator[str]:
    is_an_agents = any({"harness", "model", "tokens"} & line.fields.keys() for line in lines)
    if is_an_agents and not has_pinned_harness(lines, settings):
        yield "This run was not made with the harness that the protocol pins, so it may not be comparable."
    if any(line.fields.get("sandbox") == "local" for line in lines):
        yield "The agent's code ran in no sandbox, so it could have read the reference data."
    if any(line.fields.get("network") == "open" for line in lines):
        yield "The agent's code had the internet, so it could have read the reference data."
    if any(str(line.fields.get("model")).startswith("mockllm/") for line in lines):
        yield "This run is a scripted mock model's. It does not belong on a board."


def note(lines: Sequence[Submission]) -> str:
    """The model, its options, its sandbox and the run's end, in words."""
    last = lines[-1].fields
    if "model" not in last:
        return ""
    options = last["options"] if isinstance(last.get("options"), dict) else {}
    facts = [last["model"], *(words.format(_short(options[key])) for key, words in OPTIONS.items() if key in options)]
    facts += [f"{name} {_short(last[name])}" for name in ("sandbox", "search") if name in last]
    text = ", ".join(map(_short, facts)) + "."
    if "end" in last:
        spent = [f"{last[key]:,.0f} {key}" for key in ("tokens", "seconds") if isinstance(last.get(key), int | float)]
        text += f" {ENDINGS.get(last['end'], 'It was interrupted')}{', after ' if spent else ''}{' and '.join(spent)}."
    return text


def _short(value: object) -> str:
    return f"{value:g}" if isinstance(value, float) else str(value)[:200]
