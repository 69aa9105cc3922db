"""JSON Schema checks, worded for the person who wrote the document."""

from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any

import msgspec
from jsonschema import Draft202012Validator, ValidationError

from scoring.errors import quoted, suggestion
from scoring.readers.documents import place

MOST_PROBLEMS = 200
TYPE_NAMES = {
    "string": "text (put it in quotes)",
    "integer": "a whole number",
    "number": "a number, without quotes",
    "boolean": "true or false",
    "array": "a list",
    "object": "keys with values, with a colon and a space between them",
}

# For writing schemas in Python:
TEXT, NUMBER, COUNT = {"type": "string"}, {"type": "number"}, {"type": "integer", "minimum": 1}


def keys(required: dict[str, Any], optional: dict[str, Any] | None = None) -> dict[str, Any]:
    properties = required | (optional or {})
    return {"type": "object", "required": list(required), "additionalProperties": False, "properties": properties}


def mapping_of(values: dict[str, Any]) -> dict[str, Any]:
    return {"type": "object", "minProperties": 1, "additionalProperties": values}


def list_of(items: dict[str, Any], length: int | None = None) -> dict[str, Any]:
    return {"type": "array", "items": items, "minItems": length or 1} | ({"maxItems": length} if length else {})


def schema_of(dataclass_type: type) -> dict[str, Any]:
    """The schema of a dataclass, with no unknown keys. Documents hold no nulls, so `X | None` is just X."""
    generated = msgspec.json.schema(dataclass_type)

    def simplified(schema: dict[str, Any]) -> dict[str, Any]:
        if "$ref" in schema:
            return simplified(generated["$defs"][schema["$ref"].rpartition("/")[2]])
        choices = [choice for choice in schema.get("anyOf", ()) if choice != {"type": "null"}]
        if len(choices) == 1:
            return simplified(choices[0])
        if choices:
            return {"anyOf": list(map(simplified, choices))}
        inner = ("items", "additionalProperties")
        schema = schema | {key: simplified(schema[key]) for key in inner if isinstance(schema.get(key), dict)}
        if "properties" in schema:
            fields = {name: simplified(field) for name, field in schema["properties"].items()}
            return schema | {"properties": fields, "additionalProperties": False}
        return schema

    return simplified(generated)


def schema_problems(value: object, schema: Mapping[str, Any], name: str, path: tuple[object, ...] = ()) -> list[str]:
    """Every way in which `value`, found at `path` of the file `name`, breaks the schema."""
    validator = Draft202012Validator(schema, format_checker=Draft202012Validator.FORMAT_CHECKER)
    problems = (
        f"{place(name, (*path, *error.absolute_path))}: {sentence}"
        for error in validator.iter_errors(value)
        for sentence in _sentences(error)
    )
    return list(dict.fromkeys(islice(problems, MOST_PROBLEMS)))


def _sentences(error: ValidationError) -> Iterator[str]:
    schema: Any = error.schema
    rule: Any = error.validator_value
    value: Any = error.instance
    match error.validator:
        case "additionalProperties":
            for key in value:
                if key not in schema["properties"]:
                    yield f"unknown key {quoted(key)}. {suggestion(key, schema['properties'])}"
        case "required":
            yield from (f"the key {key!r} is missing or empty. Add it." for key in rule if key not in value)
        case "enum":
            yield f"{quoted(value)} is not allowed. {suggestion(str(value), filter(None, rule))}"
        case "type":
            types = [rule] if isinstance(rule, str) else [name for name in rule if name != "null"]
            yield f"{quoted(value)} must be {' or '.join(TYPE_NAMES[name] for name in types)}."
        case "maxLength":
            yield f"the text is longer than {rule:,} characters. Shorten it."
        case "pattern" | "format" | "anyOf" | "oneOf" | "const" if "description" in schema:
            yield f"{quoted(value)} must be {schema['description']}."
        case _:
            yield f"{error.message[-200:]}."
