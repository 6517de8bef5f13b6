"""The types of expressions, from the columns of their tables.

sqlglot's `annotate_types` and `qualify` are imported where they are used, as DuckDB's SQL seldom needs them.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress

from sqlglot import exp
from sqlglot.errors import SqlglotError
from sqlglot.optimizer.scope import traverse_scope
from sqlglot.schema import MappingSchema

from contract_court.sql.dialects import grammar_of
from contract_court.sql.relations import Column, Relation, matching

Schemas = Mapping[Relation, Sequence[Column]]
Types = Mapping[str, exp.DataType]


def type_of(value: exp.Expr, types: Types) -> exp.DataType:
    """The type that `infer_types` set, or else the one that follows from `types`, by lower-case name."""
    if value.type and value.type.this != exp.DataType.Type.UNKNOWN:
        return value.type
    if isinstance(value, exp.Column):
        return types.get(value.name.lower()) or exp.DataType.build("unknown")
    from sqlglot.optimizer.annotate_types import annotate_types

    def typed(node: exp.Expr) -> exp.Expr:
        is_column = isinstance(node, exp.Column)
        return exp.Cast(this=exp.Null(), to=type_of(node, types).copy()) if is_column else node

    return annotate_types(value.transform(typed), dialect="duckdb").type or exp.DataType.build("unknown")


def infer_types(query: exp.Query, dialect: str, schemas: Schemas) -> None:
    """Set `type` on the nodes whose type is known, and change nothing else."""
    nodes = list(query.dfs())
    for number, node in enumerate(nodes):
        node.meta["number"] = number
    for node in annotated(query, dialect, schemas).dfs():
        if "number" in node.meta and not isinstance(node, exp.DataType):
            nodes[node.meta["number"]].type = node.type


def annotated(query: exp.Query, dialect: str, schemas: Schemas) -> exp.Query:
    """A copy with its names resolved and its types set, as far as that can be done."""
    from sqlglot.optimizer.annotate_types import annotate_types

    twin = query.copy()
    for literal in list(twin.find_all(exp.Literal)):
        if literal.is_number and "." in literal.name:
            # sqlglot takes 100.0 for a double, and the warehouses for a decimal.
            decimal = exp.Cast(this=exp.Null(), to=exp.DataType.build("DECIMAL(38, 9)"))
            literal.replace(decimal).meta.update(literal.meta)
    with suppress(SqlglotError):
        schema = _flatten(twin, schemas)
        twin = annotate_types(_qualified(twin, schema), schema=schema, dialect=grammar_of(dialect))
    return twin


def expand_stars(query: exp.Query, schemas: Schemas) -> exp.Query:
    """The query with every column named, in lower case."""
    expanded = _qualified(query, _flatten(query, schemas))
    for table in expanded.find_all(exp.Table):
        for part, identifier in table.meta.get("parts", {}).items():
            table.set(part, identifier)
    return expanded


def named_tables(query: exp.Expr) -> list[exp.Table]:
    """The references to stored tables, as opposed to the query's own CTEs and to table functions."""
    own = {
        id(table)
        for scope in traverse_scope(query)
        for table in scope.tables
        if not table.db and table.name.lower() in map(str.lower, scope.cte_sources)
    }
    return [t for t in query.find_all(exp.Table) if isinstance(t.this, exp.Identifier) and id(t) not in own]


def _rename_table(table: exp.Table, name: str) -> None:
    """Point the reference at a one-part name. Its columns still find it under its old one."""
    if not table.alias:
        table.set("alias", exp.TableAlias(this=table.this.copy()))
    for column in table.root().find_all(exp.Column) if table.db else ():
        if (column.db.lower(), column.table.lower()) == (table.db.lower(), table.name.lower()):
            column.set("db", None)
            column.set("catalog", None)
    table.set("this", exp.to_identifier(name))
    table.set("db", None)
    table.set("catalog", None)


def _flatten(query: exp.Query, schemas: Schemas) -> MappingSchema:
    """Give each table a one-part name: sqlglot wants all names equally long, and SQL doesn't."""
    columns: dict[str, object] = {}
    for number, table in enumerate(named_tables(query)):
        found = matching((part.name for part in table.parts), schemas)
        if len(found) == 1:
            table.meta["parts"] = {part: table.args.get(part) for part in ("this", "db", "catalog")}
            _rename_table(table, f"court_input_{number}")
            columns[table.name] = {column.name.lower(): _type(column.type) for column in schemas[found[0]]}
    return MappingSchema(columns, dialect="duckdb", normalize=False)


def _qualified(query: exp.Query, schema: MappingSchema) -> exp.Query:
    from sqlglot.optimizer.qualify import qualify

    return qualify(query, dialect="duckdb", schema=schema, validate_qualify_columns=False, identify=False)


def _type(name: str) -> exp.DataType:
    # DuckDB sums integers as HUGEINT, where the warehouses say BIGINT.
    try:
        return exp.DataType.build("BIGINT" if name == "HUGEINT" else name, dialect="duckdb")
    except SqlglotError:
        return exp.DataType.build("UNKNOWN")
