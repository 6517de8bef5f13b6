"""The statements that do to a model's stored rows what the change does to its rebuilt ones."""

from collections.abc import Mapping
from decimal import Decimal

from contract_court.engines.differences import TableDiff
from contract_court.project.graph import Model
from contract_court.simulation.passes import Pass
from contract_court.sql.dialects import traits
from contract_court.sql.relations import Table, quote


def conversion_of(model: Model, stored: Table, broken: Pass) -> tuple[list[str], Table] | None:
    """The statements, and the stored table as they leave it. None unless the change can be inverted.

    That holds for columns that are renamed, retyped or multiplied by one factor.
    """
    runner, dialect = broken.runner, broken.runner.dialect
    before, after = broken.baseline.models.get(model.id), broken.state(model.relation).table
    diff = runner.compare(before, after) if before and after else None
    if not (before and after and isinstance(diff, TableDiff)) or len(diff.missing) != len(diff.added):
        return None
    renames = dict(zip(diff.missing, diff.added, strict=True))
    diff = runner.compare(before, after, renames)
    if not isinstance(diff, TableDiff) or any(not c.factor or c.rounded for c in diff.columns):
        return None
    factors = {column.name: column.factor for column in diff.columns if column.factor}
    types = {retype.name: retype.after for retype in diff.retyped}
    if not all(map(stored.column, [*renames, *factors, *types])) or not (renames or factors or types):
        return None
    if types and (not traits(dialect).retypes_with_using or _has_view_on_it(model, broken)):
        return None

    def converted(name: str, type_: str) -> str:
        value = _scaled(quote(name), factors[name]) if name in factors else quote(name)
        return f"CAST({value} AS {types.get(name, type_)}) AS {quote(renames.get(name, name))}"

    listed = ", ".join(
        converted(c.name, c.type) if c.name in {*renames, *factors, *types} else quote(c.name)
        for c in stored.columns
    )
    table = runner.derive(lambda name: f"SELECT {listed} FROM {name}", stored)
    return (_statements(model, dialect, renames, factors, types), table) if isinstance(table, Table) else None


def _has_view_on_it(model: Model, broken: Pass) -> bool:
    """Postgres refuses to retype a column under a view."""
    readers = (m for m in broken.selection.project.models.values() if model.relation in m.inputs)
    return broken.runner.dialect == "postgres" and any("view" in m.materialized for m in readers)


def _scaled(column: str, factor: float) -> str:
    """A product with a decimal constant is exact, and never a division of whole numbers."""
    return f"{column} * {Decimal(f'{factor:.12g}'):f}"


def _statements(
    model: Model,
    dialect: str,
    renames: Mapping[str, str],
    factors: Mapping[str, float],
    types: Mapping[str, str],
) -> list[str]:
    mark = traits(dialect).name_quote
    table, statements = model.relation.sql(mark), []
    for name in {**factors, **types}:
        column = quote(name, mark)
        value = _scaled(column, factors[name]) if name in factors else column
        if name in types:
            type_ = {"DOUBLE": "DOUBLE PRECISION", "FLOAT": "REAL"}.get(types[name], types[name])
            statements.append(
                f"ALTER TABLE {table} ALTER COLUMN {column} TYPE {type_} USING CAST({value} AS {type_})"
            )
        else:
            everywhere = " WHERE TRUE" if traits(dialect).update_needs_where else ""
            statements.append(f"UPDATE {table} SET {column} = {value}{everywhere}")
    statements += [
        f"ALTER TABLE {table} RENAME COLUMN {quote(old, mark)} TO {quote(new, mark)}"
        for old, new in renames.items()
    ]
    return statements
