"""Matbench Discovery's thermal conductivities: JSON Lines with the labels first, and then a line for each model."""

import json
from typing import Any

from scoring.errors import InputError, blaming_input


def is_analysis(content: bytes) -> bool:
    return content.lstrip(b"{ \n").startswith(b'"_base"')


def labels(content: bytes) -> dict[str, list[Any]]:
    """By column."""
    return json.loads(content.partition(b"\n")[0])["_base"]


def predictions(content: bytes, name: str) -> tuple[list[str], list[float | None]]:
    """The ids, and the one model's conductivity for each in W/(m K), which is None where its calculation failed."""
    with blaming_input(lambda error: f"{name} is not Matbench Discovery's analysis ({error!r}). Give a table."):
        ids, models = labels(content)["material_ids"], content.strip().splitlines()[1:]
        if len(models) != 1:
            raise InputError(f"{name} holds {len(models)} models. Pick one by 'key' in the record, or give a table.")
        values = json.loads(models[0])["kappa_ml"]
        if len(values) != len(ids):
            raise InputError(f"{name} has {len(values)} values for {len(ids)} materials. Give one for each.")
        return ids, values
