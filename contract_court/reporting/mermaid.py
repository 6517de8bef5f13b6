"""The reached lineage as a small Mermaid flowchart."""

import re

from contract_court.reporting.graph import reached_graph
from contract_court.reporting.phrases import count, shortened
from contract_court.reporting.printable import printable
from contract_court.simulation.results import Finding, Measurement, Status

MOST_MODELS = 14

_STYLES = {
    Status.CHANGED: "fill:#fdf0d0,stroke:#9a6200,stroke-width:2px,color:#1f2328",
    Status.BROKEN: "fill:#fde3e1,stroke:#b3261e,stroke-width:2px,color:#1f2328",
    Status.UNMEASURED: "fill:#e8e5fb,stroke:#5b4bc4,stroke-dasharray:4 3,color:#1f2328",
    Status.UNCHANGED: "fill:#f6f8fa,stroke:#8c959f,color:#57606a",
}


def flowchart(measurement: Measurement) -> str:
    """Empty when the change reaches no model."""
    graph = reached_graph(measurement, MOST_MODELS)
    if not graph.models:
        return ""
    names = (*graph.tables, *(model.name for model in graph.models))
    ids = {name: f"n{index}" for index, name in enumerate(names)}
    lines = [f'{ids[table]}[("{_label(table)}")]' for table in graph.tables]
    lines += [
        f'{ids[model.name]}["{_label(model.name)}<br>{_statuses(model)}"]:::{_worst(model)}'
        for model in graph.models
    ]
    lines += [f"{ids[parent]} --> {ids[child]}" for parent, child in graph.edges]
    if graph.left_out:
        lines.append(f'more["and {count(graph.left_out, "more model")}"]:::{Status.UNCHANGED}')
    lines += [f"classDef {status} {style}" for status, style in _STYLES.items()]
    return "\n  ".join(["flowchart LR", *lines])


def _label(name: str) -> str:
    """Mermaid reads HTML and Markdown inside quotes too, so anything unusual becomes an entity."""
    unusual = r"[^\w .]|(?<![^\W_])_|_(?![^\W_])"
    return re.sub(unusual, lambda match: f"#{ord(match[0])};", shortened(printable(name), 48))


def _statuses(model: Finding) -> str:
    passes = ", then ".join(dict.fromkeys((model.broken_pass.status, model.patched_pass.status)))
    next_run = model.on_next_run.status
    return passes if next_run is model.broken_pass.status else f"{passes}, {next_run} on the next run"


def _worst(model: Finding) -> Status:
    return next(status for status in _STYLES if model.has(status))
