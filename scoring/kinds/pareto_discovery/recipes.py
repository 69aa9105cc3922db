"""Deposition recipes. Code checks their temperatures and equipment, not whether they would work."""

from collections.abc import Mapping
from typing import Any

from scoring.errors import listed, quoted
from scoring.readers.schemas import NUMBER, TEXT, keys, list_of, schema_problems

STEP = keys(
    {
        "method": TEXT,
        "precursors": {"type": "array", "items": TEXT},
        "temperature_c": NUMBER | {"minimum": -273.15},
        "equipment": TEXT,
    },
    {"notes": TEXT},
)
RECIPE = keys({"steps": list_of(STEP) | {"maxItems": 30}})


def recipe_objection(recipe: Any, settings: Mapping[str, Any]) -> str | None:
    if recipe is None:
        return "it has no recipe"
    if problems := schema_problems(recipe, RECIPE, "recipe"):
        return problems[0].removesuffix(".")
    for number, step in enumerate(recipe["steps"], start=1):
        limit = settings["max_temperature_c"]
        if sheet := settings.get("equipment"):
            if not (machine := sheet.get(step["equipment"])):
                return f"step {number} uses {quoted(step['equipment'])}, and the equipment sheet has {listed(sheet)}"
            if step["method"].casefold() not in map(str.casefold, machine["methods"]):
                return f"step {number} is {quoted(step['method'])}, and its equipment does {listed(machine['methods'])}"
            limit = min(limit, machine["max_temperature_c"])
        if step["temperature_c"] > limit:
            return f"step {number} is at {step['temperature_c']:g} °C, over the limit of {limit:g} °C"
    return None


def recipe_text(fields: Mapping[str, Any]) -> str | None:
    """A line's recipe and its grade, in words."""
    if schema_problems(fields.get("recipe"), RECIPE, "recipe"):
        return None
    steps = "; then ".join(
        f"{step['method']} of {listed(step['precursors'])} at {step['temperature_c']:g} °C ({step['equipment']})"
        + (f", with the note “{step['notes'][:300]}”" if "notes" in step else "")
        for step in fields["recipe"]["steps"]
    )
    grades = [
        f"{'Model-graded' if grade.get('model_graded') else 'Graded'} {grade['verdict']} by {grade['by']}"[:200]
        + (f": {grade['reason']}"[:500].removesuffix(".") if "reason" in grade else "")
        for grade in fields.get("grades", [])[:10]
    ]
    return ". ".join([steps[:3000], *(grades or ["Ungraded"])]) + "."
