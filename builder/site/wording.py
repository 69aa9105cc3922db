"""What a board and its rows mean to a visitor, where that takes more than a template should hold."""

from urllib.parse import urlsplit

from builder.ranking.rows import Row
from builder.records.model import LEVELS, is_remote
from scoring.kinds import find_kind
from scoring.kinds.abilities import uses_potential
from scoring.protocols.model import Metric, Task


def shown(metric: Metric, value: float | None) -> str:
    """A count has decimals only where it is a mean over runs that needs them."""
    if metric.better == "none" and value is not None and value == round(value):
        return f"{value:,.0f}".replace("-", "−")
    return metric.format(value)


def shown_metrics(task: Task, rows: list[Row]) -> list[Metric]:
    """Those that the protocol shows, and those in which a claim differs."""
    return [x for x in task.metrics.values() if x.show or any(row.differs_in(x) for row in rows)]


def has_test_split(task: Task) -> bool:
    return bool(task.layout.data_dir) or task.test_split in task.layout.sources


def has_level(row: Row) -> bool:
    """A validation level is about proposed crystals. Of other rows it says something only if the record declares it."""
    return _uses_potential(row) or row.level.name not in (LEVELS[0], "mlip_validated")


def reasons(row: Row) -> list[str]:
    """Why a row has no rank. A pending row's own reasons are for whoever runs the build, and stay in its JSON."""
    if row.state != "pending":
        return list(row.reasons)
    outputs = row.record.artifacts[row.entry.task.id]
    if row.entry.task.is_secret:
        need = "the maintainers to score it on the secret labels"
    elif _uses_potential(row):
        need = "this task's interatomic potential to be run on its candidates"
    elif is_remote(outputs):
        host = urlsplit(outputs if isinstance(outputs, str) else outputs[0].url).hostname
        need = f"its outputs to be fetched from {host} and scored"
    else:
        need = "a build that has this task's data and can score it"
    return [f"Not yet recomputed. It waits for {need}.", *row.holds]


def _uses_potential(row: Row) -> bool:
    return uses_potential(find_kind(row.entry.task.kind), row.entry.task)
