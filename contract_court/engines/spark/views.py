"""A statement as a query for the table that it leaves. Both are in DuckDB's spelling."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from sqlglot import exp

from contract_court.sql.relations import Column, quote


class Inexpressible(Exception):
    """No view does what the statement does."""


class Refused(Exception):
    """No database would run the statement."""


@dataclass(frozen=True)
class TableDefinition:
    """`name` is the table's, as SQL. `defaults` and `required` go by lower-case names."""

    name: str
    columns: tuple[Column, ...]
    defaults: Mapping[str, str] = field(default_factory=dict)
    required: frozenset[str] = frozenset()

    def has(self, name: str) -> bool:
        return any(column.name.lower() == name.lower() for column in self.columns)

    def column(self, name: str) -> Column:
        for column in self.columns:
            if column.name.lower() == name.lower():
                return column
        raise Refused(f"{self.name} has no column {quote(name)}")

    def listed(self, changed: Mapping[Column, str | None] | None = None, prefix: str = "") -> str:
        """Its columns as a select list, with some replaced, or left out by None."""
        entries = ((changed or {}).get(column, prefix + quote(column.name)) for column in self.columns)
        return ", ".join(entry for entry in entries if entry)

    def with_rules(self, name: str, default: str | None, required: bool) -> "TableDefinition":
        key = name.lower()
        defaults = {k: v for k, v in {**self.defaults, key: default}.items() if v is not None}
        return replace(
            self, defaults=defaults, required=self.required | {key} if required else self.required - {key}
        )

    def rules(self, name: str) -> tuple[str | None, bool]:
        return self.defaults.get(name.lower()), name.lower() in self.required


@dataclass(frozen=True)
class TableRewrite:
    """`shape` holds the rules from now on; its columns are still the old ones.

    The values of `computed` columns may fail to compute. With `new_rows` any may, and rows may come or go.
    """

    shape: TableDefinition
    query: str | None = None
    computed: tuple[str, ...] = ()
    new_rows: bool = False


def _sql(node: exp.Expr) -> str:
    return node.sql("duckdb")


def _cast(value: str, type_: str, name: str) -> str:
    return f"CAST({value} AS {type_}) AS {quote(name)}"


def _is_default(value: exp.Expr) -> bool:
    return isinstance(value, exp.Var | exp.Column) and _sql(value).upper() == "DEFAULT"


def _assigned(shape: TableDefinition, column: Column, value: exp.Expr) -> str:
    text = shape.defaults.get(column.name.lower(), "NULL") if _is_default(value) else _sql(value)
    return f"CAST({text} AS {column.type})"


def _declared(shape: TableDefinition, definition: exp.ColumnDef) -> TableDefinition:
    kinds = {type(constraint.kind): constraint.kind for constraint in definition.constraints}
    if exp.ComputedColumnConstraint in kinds or exp.GeneratedAsIdentityColumnConstraint in kinds:
        raise Inexpressible("a generated column")
    default, not_null = kinds.get(exp.DefaultColumnConstraint), kinds.get(exp.NotNullColumnConstraint)
    required = (
        bool(not_null and not not_null.args.get("allow_null")) or exp.PrimaryKeyColumnConstraint in kinds
    )
    return shape.with_rules(definition.name, _sql(default.this) if default else None, required)


def create(name: str, schema: exp.Schema) -> TableRewrite:
    shape = TableDefinition(name, ())
    definitions = [node for node in schema.expressions if isinstance(node, exp.ColumnDef)]
    for definition in definitions:
        shape = _declared(shape, definition)
    listed = ", ".join(_cast("NULL", _sql(d.args["kind"]), d.name) for d in definitions)
    return TableRewrite(shape, f"SELECT {listed} WHERE false", new_rows=True)


def create_as(name: str, statement: exp.Create) -> TableRewrite:
    query = _sql(statement.expression)
    if names := ", ".join(quote(column.name) for column in statement.this.expressions):
        query = f"SELECT * FROM ({query}) AS named({names})"
    return TableRewrite(TableDefinition(name, ()), query, new_rows=True)


def alter(shape: TableDefinition, action: exp.Expr) -> TableRewrite:
    match action:
        case exp.ColumnDef():
            return _add_column(shape, action)
        case exp.Drop() if action.args.get("kind") == "COLUMN":
            [dropped] = action.args.get("tables") or [action.this]
            if action.args.get("exists") and not shape.has(dropped.name):
                return TableRewrite(shape)
            query = f"SELECT {shape.listed({shape.column(dropped.name): None})} FROM {shape.name}"
            return TableRewrite(shape.with_rules(dropped.name, None, False), query)
        case exp.RenameColumn():
            return _rename_column(shape, shape.column(action.this.name), action.args["to"].name)
        case exp.AlterColumn():
            return _alter_column(shape, shape.column(action.name), action)
    raise Inexpressible(f"ALTER TABLE ... {' '.join(_sql(action).split()[:2])}")


def _add_column(shape: TableDefinition, definition: exp.ColumnDef) -> TableRewrite:
    name = definition.name
    if shape.has(name):
        if definition.args.get("exists"):
            return TableRewrite(shape)
        raise Refused(f"{shape.name} already has a column {quote(name)}")
    shape = _declared(shape, definition)
    added = _cast(shape.defaults.get(name.lower(), "NULL"), _sql(definition.args["kind"]), name)
    return TableRewrite(shape, f"SELECT {shape.listed()}, {added} FROM {shape.name}", (name,))


def _rename_column(shape: TableDefinition, old: Column, new: str) -> TableRewrite:
    if shape.has(new) and new.lower() != old.name.lower():
        raise Refused(f"{shape.name} already has a column {quote(new)}")
    query = f"SELECT {shape.listed({old: f'{quote(old.name)} AS {quote(new)}'})} FROM {shape.name}"
    return TableRewrite(
        shape.with_rules(old.name, None, False).with_rules(new, *shape.rules(old.name)), query
    )


def _alter_column(shape: TableDefinition, column: Column, action: exp.AlterColumn) -> TableRewrite:
    name, (default, required) = column.name, shape.rules(column.name)
    if type_ := action.args.get("dtype"):
        using = action.args.get("using")
        value = _cast(_sql(using) if using else quote(name), _sql(type_), name)
        return TableRewrite(shape, f"SELECT {shape.listed({column: value})} FROM {shape.name}", (name,))
    if action.args.get("allow_null") is not None:
        return TableRewrite(shape.with_rules(name, default, not action.args["allow_null"]), computed=(name,))
    if action.args.get("default") or action.args.get("drop"):
        default = None if action.args.get("drop") else _sql(action.args["default"])
        return TableRewrite(shape.with_rules(name, default, required))
    raise Inexpressible(f"ALTER TABLE ... {_sql(action)}")


def _condition(statement: exp.Expr) -> str:
    where = statement.args.get("where")
    return _sql(where.this) if where else "true"


def _with(statement: exp.Expr) -> str:
    ctes = statement.args.get("with_")
    return f"{_sql(ctes)} " if ctes else ""


def _changed_if(condition: str, value: str, column: Column, prefix: str = "") -> str:
    name = quote(column.name)
    return f"CASE WHEN {condition} THEN {value} ELSE {prefix}{name} END AS {name}"


def update(shape: TableDefinition, statement: exp.Update) -> TableRewrite:
    values: dict[Column, str] = {}
    for assignment in statement.expressions:
        targets, sources = (
            s.expressions if isinstance(s, exp.Tuple) else [s]
            for s in (assignment.this, assignment.expression)
        )
        if len(targets) != len(sources):
            raise Inexpressible("UPDATE ... SET (...) = (SELECT ...)")
        for target, source in zip(targets, sources, strict=True):
            column = shape.column(target.unnest().name)
            values[column] = _assigned(shape, column, source)
    computed = tuple(column.name for column in values)
    if statement.args.get("from_"):
        return TableRewrite(shape, _with(statement) + _joined_update(shape, statement, values), computed)
    changed = {column: _changed_if(_condition(statement), value, column) for column, value in values.items()}
    return TableRewrite(
        shape, f"{_with(statement)}SELECT {shape.listed(changed)} FROM {_sql(statement.this)}", computed
    )


def _joined_update(shape: TableDefinition, statement: exp.Update, values: Mapping[Column, str]) -> str:
    """Rows have no identity, so new values are found for each combination of the columns that are named."""
    named = {column.name.lower() for column in statement.find_all(exp.Column)}
    keys = [quote(column.name) for column in shape.columns if column.name.lower() in named]
    alias = quote(statement.this.alias_or_name)
    grouped = ", ".join(f"{alias}.{key}" for key in keys)
    news = ", ".join(f"min({value}) AS court_new_{n}" for n, value in enumerate(values.values()))
    matches = (
        f"SELECT {grouped}, {news}, true AS court_matched "
        f"FROM (SELECT DISTINCT {', '.join(keys)} FROM {shape.name}) AS {alias}, "
        f"{_sql(statement.args['from_'].this)} WHERE {_condition(statement)} GROUP BY {grouped}"
    )
    changed = {
        column: _changed_if("m.court_matched", f"m.court_new_{n}", column, "t.")
        for n, column in enumerate(values)
    }
    same = " AND ".join(f"t.{key} IS NOT DISTINCT FROM m.{key}" for key in keys)
    return f"SELECT {shape.listed(changed, 't.')} FROM {shape.name} AS t LEFT JOIN ({matches}) AS m ON {same}"


def delete(shape: TableDefinition, statement: exp.Delete) -> TableRewrite:
    doomed = f"coalesce({_condition(statement)}, false)"
    if using := statement.args.get("using"):
        doomed = f"EXISTS (SELECT 1 FROM {', '.join(map(_sql, using))} WHERE {_condition(statement)})"
    return TableRewrite(
        shape, f"{_with(statement)}SELECT * FROM {_sql(statement.this)} WHERE NOT {doomed}", new_rows=True
    )


def truncate(shape: TableDefinition) -> TableRewrite:
    return TableRewrite(shape, f"SELECT * FROM {shape.name} WHERE false", new_rows=True)


def insert(shape: TableDefinition, statement: exp.Insert) -> TableRewrite:
    if statement.args.get("conflict") or statement.args.get("alternative") or not statement.expression:
        raise Inexpressible("INSERT with ON CONFLICT, OR REPLACE or DEFAULT VALUES")
    source = statement.expression
    names: Sequence[str] = [column.name for column in shape.columns]
    if isinstance(statement.this, exp.Schema):
        names = [name.name for name in statement.this.expressions]
    elif statement.args.get("by_name"):
        names = source.named_selects
    targets = [shape.column(name) for name in names]
    if isinstance(source, exp.Values):
        if any(len(row.expressions) != len(targets) for row in source.expressions):
            raise Refused(f"each row needs {len(targets)} values")
        rows = (
            ", ".join(_assigned(shape, *pair) for pair in zip(targets, row.expressions, strict=True))
            for row in source.expressions
        )
        added = " UNION ALL ".join(f"SELECT {row}" for row in rows)
    else:
        added = _sql(source)
    given = {column: f"new_rows.c{n}" for n, column in enumerate(targets)}
    values = {
        c: _cast(given.get(c) or shape.defaults.get(c.name.lower(), "NULL"), c.type, c.name)
        for c in shape.columns
    }
    fields = ", ".join(f"c{n}" for n in range(len(targets)))
    new_rows = f"SELECT {shape.listed(values)} FROM ({added}) AS new_rows({fields})"
    return TableRewrite(
        shape, f"{_with(statement)}SELECT * FROM {shape.name} UNION ALL {new_rows}", new_rows=True
    )
