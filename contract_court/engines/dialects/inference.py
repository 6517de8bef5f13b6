"""The types of a query's expressions, from the columns of its tables."""

from collections.abc import Mapping, Sequence
from contextlib import suppress

from sqlglot import exp
from sqlglot.errors import SqlglotError
from sqlglot.optimizer.annotate_types import annotate_types
from sqlglot.optimizer.qualify import qualify
from sqlglot.optimizer.scope import traverse_scope
from sqlglot.schema import MappingSchema

from contract_court.sql.relations import Column, Relation, matching

Schemas = Mapping[Relation, Sequence[Column]]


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
    twin = query.copy()
    with suppress(SqlglotError):
        schema = _flatten(twin, schemas)
        twin = annotate_types(_qualified(twin, schema), schema=schema, dialect=dialect)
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


def rename_table(table: exp.Table, name: str) -> None:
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
            rename_table(table, f"court_input_{number}")
            columns[table.name] = {column.name.lower(): _type(column.type) for column in schemas[found[0]]}
    return MappingSchema(columns, dialect="duckdb", normalize=False)


def _qualified(query: exp.Query, schema: MappingSchema) -> exp.Query:
    return qualify(query, dialect="duckdb", schema=schema, validate_qualify_columns=False, identify=False)


def _type(name: str) -> exp.DataType:
    # DuckDB sums integers as HUGEINT, where the warehouses say BIGINT.
    try:
        return exp.DataType.build("BIGINT" if name == "HUGEINT" else name, dialect="duckdb")
    except SqlglotError:
        return exp.DataType.build("UNKNOWN")
