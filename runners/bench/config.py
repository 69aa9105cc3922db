"""The benchmark config. docs/potentials.md describes its keys."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any, Self

from runners.bench.spellings import TARGETS, as_list, parse_metrics, parse_models
from scoring.errors import InputError, quoted, raise_problems, suggestion
from scoring.physics.atomic_energies import parse_atomic_energies, parse_species
from scoring.readers.documents import parse_yaml_value, read_document
from scoring.readers.schemas import COUNT, TEXT, keys, schema_problems

FORMATS = ("csv", "json", "md")
# xnn's keys that matter to training only:
TRAINING_KEYS = ["cutoff", "num_workers", "val_fraction", "test_fraction", "head"]
TRAINING_KEYS += [f"replay_{key}" for key in ("path", "head", "samples", "filter", "pseudolabel")]


@dataclass(frozen=True)
class DataConfig:
    test_path: str | None = None
    val_path: str | None = None
    train_path: str | None = None
    energy_key: str = "energy"
    forces_key: str = "forces"
    stress_key: str = "stress"
    batch_size: int = 16


@dataclass(frozen=True)
class OutputConfig:
    dir: str = "runs/benchmark"
    filename: str = "results"
    formats: list[str] = field(default_factory=lambda: ["csv", "json"])


DATA_KEYS = dict.fromkeys(DataConfig.__annotations__, TEXT) | {"batch_size": COUNT}
SCHEMA = keys(
    {},
    {key: {} for key in ("models", "metrics", "targets", "atomic_energies", "species")}
    | {
        "data": keys({}, DATA_KEYS | {key: {} for key in TRAINING_KEYS}),
        "output": keys({}, {"dir": TEXT, "filename": TEXT, "formats": {}}),
        "energy_per_atom": {"type": "boolean"},
        "units": keys({}, dict.fromkeys(TARGETS, TEXT)),
        "custom_metrics": {
            "items": keys({"name": TEXT, "path": TEXT | {"pattern": r"^[\w.]+:\w+$", "description": "module:function"}})
        },
        "device": TEXT | {"pattern": r"^(auto|cpu|cuda(:\d+)?)$", "description": "auto, cpu, cuda or cuda:N"},
        "seed": {"type": "integer"},
    },
)


class Config:
    """A checked config, made from its keys. It reports all of its problems at once, and loads no model or data."""

    def __init__(self, **written: Any) -> None:
        config = _without_nulls(written)
        config["custom_metrics"] = as_list(config.get("custom_metrics"))
        for section in ("data", "output"):
            if isinstance(config.get(section), Mapping):
                config[section] = _without_nulls(config[section])
        problems = schema_problems(config, SCHEMA, "config")

        def parsed(function: Callable[..., Any], *arguments: Any) -> Any:
            try:
                return function(*arguments)
            except InputError as error:
                problems.extend(error.problems)

        custom = [str(entry.get("name")).lower() for entry in config["custom_metrics"] if isinstance(entry, Mapping)]
        self.models = parsed(parse_models, config.get("models"))
        self.metrics: dict[str, list[str]] = parsed(parse_metrics, config.get("metrics"), config.get("targets"), custom)
        self.species = parsed(parse_species, config.get("species"))
        self.atomic_energies = parsed(parse_atomic_energies, config.get("atomic_energies"), self.species)
        raise_problems(problems)

        output = config.get("output", {})
        formats = [str(name).lower() for name in as_list(output.get("formats", OutputConfig().formats))]
        raise_problems(
            [f"output.formats: {quoted(x)} is unknown. {suggestion(x, FORMATS)}" for x in formats if x not in FORMATS]
        )
        self.output = OutputConfig(**output | {"formats": formats})
        self.data = DataConfig(**{key: value for key, value in config.get("data", {}).items() if key in DATA_KEYS})
        self.energy_per_atom: bool = config.get("energy_per_atom", True)
        self.units: dict[str, str] = config.get("units", {})
        self.custom_metrics: list[dict[str, str]] = config["custom_metrics"]
        self.device: str = config.get("device", "auto")
        self.seed = int(config.get("seed", 1234))

    @property
    def targets(self) -> list[str]:
        return list(self.metrics)

    @classmethod
    def from_dict(cls, config: Mapping[str, Any]) -> Self:
        return cls(**config)

    @classmethod
    def from_yaml(cls, path: str | PathLike[str], overrides: Iterable[str] = ()) -> Self:
        """Each override is `key=value`, with dots for nesting and a YAML value, as in `models.0.label=small`."""
        config = read_document(Path(path).resolve(), str(path), keep_empty=True)
        for override in overrides:
            _override(config, override)
        return cls(**config)


def _without_nulls(section: Mapping[str, Any]) -> dict[str, Any]:
    return {
        key: str(value) if isinstance(value, Path) else value for key, value in section.items() if value is not None
    }


def _override(config: dict[str, Any], override: str) -> None:
    path, equals, text = override.partition("=")
    if not equals:
        raise InputError(f"--set {quoted(override)} has no value. Write key=value.")
    *parents, last = path.strip().split(".")
    section: Any = config
    try:
        for key in parents:
            if isinstance(section, dict) and section.get(key) is None:
                section[key] = {}
            section = section[int(key) if isinstance(section, list) else key]
        section[int(last) if isinstance(section, list) else last] = parse_yaml_value(text, f"--set {path}")
    except (TypeError, ValueError, IndexError):
        raise InputError(f"--set {path}: the config has no such place. Number a list's entries from 0.") from None
