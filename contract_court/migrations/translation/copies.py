"""Following columns through a query that copies a table, as in create, copy and swap."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from sqlglot import exp

from contract_court.migrations.translation import expressions
from contract_court.migrations.translation.columns import stored_as
from contract_court.migrations.translation.state import TranslationState
from contract_court.migrations.translation.tracked import Derivation, TrackedColumn, TrackedTable
from contract_court.sql.datatypes import source_type
from contract_court.sql.relations import Relation


@dataclass(frozen=True)
class _Output:
    """A query's columns. It is `opaque` if it has others, which could not be worked out."""

    columns: list[TrackedColumn] = field(default_factory=list)
    source: Relation | None = None
    opaque: bool = False


def follow_creation(state: TranslationState, table: TrackedTable, query: exp.Expr) -> None:
    output = _output(state, query)
    table.columns, table.copy_of, table.opaque = output.columns, output.source, output.opaque


def follow_insert(
    state: TranslationState, table: TrackedTable, targets: Sequence[TrackedColumn] | None, query: exp.Expr
) -> None:
    """The first copy into a new table says what its columns continue. Without `targets` they go by name."""
    if table.source:
        return
    output = _output(state, query)
    if output.source is None or output.opaque:
        return
    table.copy_of = output.source
    paired = targets or [table.column(column.name) for column in output.columns]
    for target, column in zip(paired, output.columns, strict=False):
        same_type = target.type == column.type
        target.derivation = column.derivation if same_type else stored_as(column.derivation, target.type)


def _output(state: TranslationState, query: exp.Expr, outer: Sequence[exp.CTE] = ()) -> _Output:
    query = query.unnest()
    if not isinstance(query, exp.Select):
        return _Output(opaque=True)
    first = query.args["from_"].this if query.args.get("from_") else None
    table = expressions.tracked(first, state) or _derived(state, first, [*outer, *query.ctes])
    alias = first.alias_or_name.lower() if first else ""
    found: list[TrackedColumn] = []
    opaque = bool(table and table.opaque) or bool(query.find(exp.Columns, exp.Pivot))
    for projection in query.expressions:
        if not projection.is_star:
            found.append(_column(projection.output_name, projection.unalias(), table, alias))
        elif table and projection.text("table").lower() in ("", alias):
            found += _expand(projection.find(exp.Star), table, alias)
            opaque |= not projection.text("table") and bool(query.args.get("joins"))
        else:
            opaque = True
    return _Output(found, table.source if table else None, opaque)


def _derived(state: TranslationState, node: exp.Expr | None, ctes: Sequence[exp.CTE]) -> TrackedTable | None:
    """A subquery or a CTE, as the table that it would make."""
    names = [cte.alias.lower() for cte in ctes]
    if isinstance(node, exp.Table) and node.name.lower() in names:
        index = names.index(node.name.lower())
        query, ctes, node = ctes[index].this, ctes[:index], ctes[index]
    elif isinstance(node, exp.Subquery):
        query = node.this
    else:
        return None
    if node.alias_column_names:
        return None
    output = _output(state, query, ctes)
    return TrackedTable(
        Relation("", "", node.alias), output.columns, copy_of=output.source, opaque=output.opaque
    )


def _expand(star: exp.Star, table: TrackedTable, alias: str) -> list[TrackedColumn]:
    excluded = {node.name.lower() for node in star.args.get("except_") or ()}
    replaced = {node.alias.lower(): node.this for node in star.args.get("replace") or ()}
    renamed = {node.unalias().name.lower(): node.alias for node in star.args.get("rename") or ()}
    return [
        _column(renamed.get(key, column.name), replaced.get(key, column.reference()), table, alias)
        for column in table.columns
        if (key := column.name.lower()) not in excluded
    ]


def _column(name: str, value: exp.Expr, table: TrackedTable | None, alias: str) -> TrackedColumn:
    copied = table.find(value.name) if table and isinstance(value, exp.Column) else None
    datatype = value.to if isinstance(value, exp.Cast) else copied.type if copied else source_type("unknown")
    return TrackedColumn(name, datatype, derivation=table.derive(value, alias) if table else Derivation())
