"""Views in the source, as models: a migration of the table beneath one reaches all that read the view."""

import re
from collections.abc import Collection, Mapping
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter

import sqlglot
from sqlglot import exp
from sqlglot.optimizer.scope import traverse_scope

from contract_court.engines.sources.schema_objects import UNKNOWN_QUERY
from contract_court.errors import CourtError
from contract_court.project.graph import Model, Project
from contract_court.sql.relations import Relation, matching

SOURCE_VIEW = "source view"
IndirectReads = Mapping[Relation, frozenset[Relation]]


def with_source_views(
    project: Project,
    catalog: Mapping[Relation, str | None],
    writes: Collection[Relation],
    suspects: Collection[Relation],
    indirect_reads: IndirectReads,
) -> Project:
    if indirect_reads:
        models = {id_: _also_reading(model, indirect_reads) for id_, model in project.models.items()}
        project = replace(project, models=models)
    views: dict[Relation, Model] = {}
    unseen = [relation for model in project.models.values() for relation in model.inputs]
    while unseen:
        relation = unseen.pop()
        query = catalog.get(relation)
        if query and relation not in views and relation not in project.producers and relation not in writes:
            view = _as_model(relation, query, project, catalog)
            if query == UNKNOWN_QUERY:
                view = _reading_anything(view, {*writes, *suspects}, catalog)
            # Where the database itself says what a view reads, its query needn't be understood.
            if view.obstacle and relation in indirect_reads:
                view = replace(view, inputs=(), obstacle="")
            views[relation] = _also_reading(view, indirect_reads, named=view.inputs)
            unseen += views[relation].inputs
    if not views:
        return project
    everything = {**views, **project.producers}
    try:
        graph = {relation: [r for r in m.inputs if r != relation] for relation, m in everything.items()}
        order = [everything[r] for r in TopologicalSorter(graph).static_order() if r in everything]
    except CycleError as error:
        circle = ", ".join(map(str, error.args[1]))
        raise CourtError(f"Source views and models read each other in a circle: {circle}") from error
    widened = replace(project, models={model.id: model for model in order})
    # Other views are read as they stand. DuckDB's may name their file's database, so they are built here.
    needed = {model.relation for model in widened.downstream({*writes, *suspects})}
    if project.dialect == "duckdb":
        needed.update(relation for relation, view in views.items() if not view.obstacle)
    return replace(
        project, models={m.id: m for m in order if m.relation in needed or m.relation not in views}
    )


def _also_reading(model: Model, indirect_reads: IndirectReads, named: Collection[Relation] = ()) -> Model:
    """`named` are the inputs that are known to be read by the model's own SQL alone."""
    hidden = sorted(indirect_reads.get(model.relation, frozenset()).difference(named), key=lambda r: r.key)
    if not hidden:
        return model
    return replace(model, inputs=tuple(dict.fromkeys((*model.inputs, *hidden))), reads_indirectly=True)


def _reading_anything(
    view: Model, changed: Collection[Relation], catalog: Mapping[Relation, str | None]
) -> Model:
    # Another view that may read anything would close a circle.
    inputs = sorted(
        (r for r in changed if catalog.get(r, UNKNOWN_QUERY) != UNKNOWN_QUERY), key=lambda r: r.key
    )
    obstacle = f"The query of the source view {view.relation} can't be read. Check it by hand."
    return replace(view, inputs=tuple(inputs), obstacle=obstacle)


def _as_model(relation: Relation, query: str, project: Project, catalog: Collection[Relation]) -> Model:
    view = Model(f"view.{relation}", str(relation), relation, query, (), materialized=SOURCE_VIEW)
    if qualified := _qualify(relation, query, project, catalog):
        return replace(view, sql=qualified[0], inputs=qualified[1])
    words = set(re.findall(r"[\w$]+", query.lower()))
    mentioned = [
        r for r in catalog if r != relation and words.issuperset(re.findall(r"[\w$]+", r.name.lower()))
    ]
    return replace(
        view,
        inputs=tuple(r for r in mentioned if r not in project.producers),
        obstacle=f"The source view {relation} can't be replayed in the sandbox. Check it by hand.",
    )


def _qualify(
    view: Relation, query: str, project: Project, catalog: Collection[Relation]
) -> tuple[str, tuple[Relation, ...]] | None:
    """The query with full table names, as the view's own schema no longer supplies them; None if unsure."""
    try:
        scopes = traverse_scope(sqlglot.parse_one(query, read=project.dialect))
    except sqlglot.errors.SqlglotError:
        return None
    spans: dict[tuple[int, int], Relation] = {}
    for table in (
        source for scope in scopes for source in scope.sources.values() if isinstance(source, exp.Table)
    ):
        if not all(isinstance(part, exp.Identifier) and "start" in part.meta for part in table.parts):
            return None
        names = [part.name for part in table.parts]
        found = matching([view.database, view.schema][: 3 - len(names)] + names, catalog)
        found = found or matching([view.schema, *names][-2:], catalog) or matching(names[-2:], catalog)
        found = found or matching([project.schema, names[-1]], catalog)
        if len(found) != 1:
            return None
        spans[table.parts[0].meta["start"], table.parts[-1].meta["end"] + 1] = found[0]
    mark = sqlglot.Dialect.get_or_raise(project.dialect).IDENTIFIER_START
    for (start, end), relation in sorted(spans.items(), key=lambda item: item[0], reverse=True):
        query = query[:start] + relation.sql(mark) + query[end:]
    return (query, tuple(dict.fromkeys(spans.values()))) if scopes else None
