"""The part of the lineage that a change reaches, cut down to a size that can be read."""

from collections import deque
from dataclasses import dataclass

from contract_court.reporting.wording import affected
from contract_court.simulation.results import Finding, Measurement, Status


@dataclass(frozen=True)
class Graph:
    """Edges join names of `tables` and `models`. `left_out` counts the reached models that aren't drawn."""

    tables: tuple[str, ...]
    models: tuple[Finding, ...]
    edges: tuple[tuple[str, str], ...]
    left_out: int


def reached_graph(measurement: Measurement, most: int) -> Graph:
    """The worst reports with their paths from the change, then whatever else fits."""
    reached = {
        finding.name: finding
        for finding in measurement.findings
        if finding.reached or finding.affected or finding.has(Status.UNMEASURED)
    }
    others = sorted(reached.values(), key=lambda finding: not finding.affected)
    drawn: set[str] = set()
    for finding in (*affected(measurement), *others):
        if len(drawn) == most:
            break
        path = _path_upstream(finding, reached, drawn)
        if not drawn or len(drawn | set(path)) <= most:
            drawn.update(path[-most:])

    models = tuple(finding for name, finding in reached.items() if name in drawn)
    changed_tables = {effect.table for effect in measurement.effects}
    edges = tuple(
        (parent, model.name)
        for model in models
        for parent in dict.fromkeys(model.parents)
        if parent in drawn or parent in changed_tables
    )
    tables = tuple(dict.fromkeys(parent for parent, _ in edges if parent not in drawn))
    return Graph(tables, models, edges, len(reached) - len(models))


def _path_upstream(start: Finding, reached: dict[str, Finding], drawn: set[str]) -> list[str]:
    """The shortest way from a model to one that is drawn already, or that reads the change itself."""
    paths = deque([[start.name]])
    seen = {start.name}
    while paths:
        path = paths.popleft()
        parents = [parent for parent in reached[path[-1]].parents if parent in reached]
        if path[-1] in drawn or not parents:
            return path
        paths.extend([*path, parent] for parent in parents if parent not in seen)
        seen.update(parents)
    return [start.name]
