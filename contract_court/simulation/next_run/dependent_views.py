"""The models that fail on Postgres because dbt alters a stored column on which a view depends.

To lengthen or retype a column, dbt copies it and drops the old one with CASCADE. That takes its views too,
and dbt, which still expects them, fails when it comes to replace them. To remove a column it drops it
without CASCADE, which Postgres refuses.
"""

import re
from collections.abc import Iterator
from typing import Protocol, runtime_checkable

from contract_court.engines.differences import Retype, TableDiff
from contract_court.project.graph import Model
from contract_court.project.steps import IncrementalStep, SnapshotStep
from contract_court.simulation.passes import Pass
from contract_court.simulation.results import Outcome, Status
from contract_court.sql.relations import Relation, Table, quote

_TEXT = re.compile(r"(?:VARCHAR|BPCHAR)(?:\((\d+)\))?")
# The length that dbt takes unbounded text to have.
_UNBOUNDED = 256


@runtime_checkable
class _ListsViews(Protocol):
    def views_on(self, table: Table) -> dict[str, set[Relation]]: ...


def broken_by_views(done: Pass, rebuilt: Pass) -> dict[str, Outcome]:
    """By name, the models of the next run that fail in this way, and all below them."""
    sandbox, project = done.runner.sandbox, done.selection.project
    if done.stored is None or not isinstance(sandbox, _ListsViews):
        return {}
    found = {}
    for model in filter(done.stored.steps, done.selection.reached):
        outcome, new = rebuilt.outcomes[model.name], rebuilt.state(model.relation).table
        if not (new and outcome.diff and (outcome.diff.retyped or outcome.diff.missing)):
            continue
        stored = done.stored.tables[model.relation]
        views = sandbox.views_on(stored)
        for failing, reason in _failures(done, model, outcome.diff, stored, new, views) if views else ():
            found[failing.name] = Outcome(Status.BROKEN, reason=reason, causes=outcome.causes)
            for below in project.downstream({failing.relation}):
                fault = Outcome(Status.BROKEN, reason=reason, upstream=failing.name, causes=outcome.causes)
                found.setdefault(below.name, fault)
    return found


def _failures(
    done: Pass, model: Model, diff: TableDiff, stored: Table, new: Table, views: dict[str, set[Relation]]
) -> Iterator[tuple[Model, str]]:
    for name in sorted(views.keys() & diff.missing) if _syncs(model) else ():
        view = min(map(str, views[name]))
        yield model, f"dbt can't drop its stored column {name}, because the view {view} depends on it."
    moved = {each.name for each in diff.retyped}
    producers = done.selection.project.producers
    for retype in _retypes(done, stored, new):
        if retype.name in moved and _is_replaced(retype, model):
            reason = (
                f"To make {model.name}.{retype.name} a {retype.after}, dbt drops this view along with the "
                "old column, and then fails to replace it. A further run builds it again."
            )
            readers = (producers[view] for view in views.get(retype.name, ()) if view in producers)
            yield from ((view, reason) for view in readers if not _is_dropped_first(done, view))


def _retypes(done: Pass, stored: Table, new: Table) -> tuple[Retype, ...]:
    """The stored table's types can differ from those of a rebuild on today's source."""
    listed = ", ".join(quote(column.name) for column in stored.columns if new.column(column.name))
    old, now = (
        done.runner.derive(lambda name: f"SELECT {listed} FROM {name} LIMIT 0", t) for t in (stored, new)
    )
    diff = done.runner.compare(old, now) if isinstance(old, Table) and isinstance(now, Table) else None
    return diff.retyped if isinstance(diff, TableDiff) else ()


def _syncs(model: Model) -> bool:
    return isinstance(model.step, IncrementalStep) and model.step.on_schema_change == "sync_all_columns"


def _is_replaced(retype: Retype, model: Model) -> bool:
    step, syncs = model.step, _syncs(model)
    old, new = (_TEXT.fullmatch(type_) for type_ in (retype.before, retype.after))
    if old and new:
        before, after = (int(each[1] or _UNBOUNDED) for each in (old, new))
        if isinstance(step, SnapshotStep) and step.hard_deletes == "new_record":
            after = _UNBOUNDED  # Its new rows are a union with stored ones, which has no length.
        return after > before or (syncs and after == before)
    # dbt sees one type, USER-DEFINED, for all enums.
    return syncs and not (retype.before.startswith("ENUM") and retype.after.startswith("ENUM"))


def _is_dropped_first(done: Pass, view: Model) -> bool:
    """dbt knows that a view has gone if it has replaced a table or a view that this one reads."""
    producers = done.selection.project.producers
    parents = (producers[relation] for relation in view.inputs if relation in producers)
    return any(parent.materialized in ("table", "view") for parent in parents)
