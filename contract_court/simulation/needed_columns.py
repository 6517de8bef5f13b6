"""The source columns whose values a measurement can depend on. Any in doubt are included.

The others are loaded as NULLs. So a column is needed if a model that the change reaches may read it, or a
test, or if any model that is built computes with it, since that can fail.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence

from contract_court.lineage.passed_on import may_name_a_row, names_needed_for
from contract_court.lineage.queries import resolve
from contract_court.lineage.reads import reads
from contract_court.lineage.resolved import ResolvedQuery, Schemas
from contract_court.project.graph import Build, Model
from contract_court.simulation.selection import Selection
from contract_court.sql.relations import Column, Relation


def needed_columns(
    selection: Selection, dialect: str, columns_of: Callable[[Relation], Sequence[Column] | None]
) -> dict[Relation, frozenset[str]]:
    """By source table, in lower case. A table that isn't listed is needed whole.

    `columns_of` gives those of a source table, or None if there is no such table.
    """
    models = (*selection.needed, *selection.baseline)
    if any(model.build is Build.DBT for model in models):
        return {}
    ids = {model.id for model in selection.reached}
    reached = {model.relation for model in models if model.id in ids}
    sources = selection.sources - selection.stand_ins
    stored = {relation: columns for relation in sources if (columns := columns_of(relation))}
    needs = _Needs(dialect)
    for built in (selection.needed, selection.baseline):
        needs.add_project(selection, built, stored, reached)
    return {
        relation: frozenset(needs.names[relation] & {column.name.lower() for column in columns})
        for relation, columns in stored.items()
        if relation not in needs.whole
    }


class _Needs:
    """What is asked of each table and model: all of it, or the columns with these names."""

    def __init__(self, dialect: str) -> None:
        self._dialect = dialect
        self.whole: set[Relation] = set()
        self.names: defaultdict[Relation, set[str]] = defaultdict(set)

    def add_project(
        self, selection: Selection, models: Sequence[Model], stored: Schemas, reached: Collection[Relation]
    ) -> None:
        """`models` are in build order, so going backwards meets each one after all of its readers."""
        schemas = dict(stored)
        for model in models:
            resolved = self._resolve(model.sql, model.inputs, schemas) if _is_plain(model) else None
            if resolved and model.relation not in selection.stand_ins and (columns := _output(resolved)):
                schemas[model.relation] = columns
        for test in selection.tests:
            self._add_query(test.sql, test.inputs, schemas)
        for model in reversed(models):
            if not _is_plain(model):
                self.whole.update(model.inputs)
            elif model.relation in reached or model.relation in self.whole:
                self._add_query(model.sql, model.inputs, schemas)
            else:
                self._add_query(model.sql, model.inputs, schemas, self.names[model.relation])

    def _resolve(self, sql: str, inputs: Iterable[Relation], schemas: Schemas) -> ResolvedQuery | None:
        known = _schemas_of(inputs, schemas)
        return None if known is None else resolve(sql, self._dialect, known)

    def _add_query(
        self, sql: str, inputs: Sequence[Relation], schemas: Schemas, outputs: Collection[str] | None = None
    ) -> None:
        """`outputs` are the only columns of its result that are read, if that is so."""
        resolved = self._resolve(sql, inputs, schemas)
        if resolved is None or resolved.pairings or may_name_a_row(resolved.parsed.tree):
            self.whole.update(inputs)
            return
        read = reads(sql, self._dialect, {relation: schemas[relation] for relation in inputs})
        fewer = None if outputs is None or len(inputs) != 1 else names_needed_for(resolved, outputs)
        for relation in inputs:
            if fewer is not None and relation not in resolved.unscanned:
                self.names[relation] |= fewer
            elif relation in read.shape_sensitive:
                self.whole.add(relation)
            else:
                # Once the change has removed a column, its name may come to mean another table's.
                self.names[relation] |= read.columns[relation] | read.names


def _is_plain(model: Model) -> bool:
    """Whether its SQL shows all that is done with its inputs and its result."""
    return not (
        model.obstacle
        or model.step
        or model.requirements
        or model.hook_sql
        or model.has_data_hooks
        or model.introspects != "none"
        or model.reads_indirectly
        or model.unrecorded_reads
        or model.is_outside_reader
    )


def _schemas_of(inputs: Iterable[Relation], schemas: Schemas) -> Mapping[Relation, Sequence[Column]] | None:
    known = {relation: schemas.get(relation, ()) for relation in inputs}
    return known if all(known.values()) else None


def _output(resolved: ResolvedQuery) -> list[Column] | None:
    """The result's columns without their types, where the SQL alone gives each a name of its own."""
    names = [field.name for field in resolved.output.fields]
    if resolved.output.may_have_more or len({name.lower() for name in names if name}) < len(names):
        return None
    return [Column(name, "") for name in names]
