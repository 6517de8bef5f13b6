"""Alembic's `op` calls as SQL. The public methods take the arguments that Alembic's do."""

import inspect
from collections.abc import Callable, Mapping, Sequence

from contract_court.migrations.alembic.elements import Speller
from contract_court.migrations.alembic.values import Batch, Construct, items_of, text_of, uncertain

# Where a batch's table goes among the arguments of the plain call.
_TABLE_POSITION = {
    **dict.fromkeys(("add_column", "drop_column", "alter_column"), 0),
    **dict.fromkeys(("create_table_comment", "drop_table_comment"), 0),
    **dict.fromkeys(("create_index", "drop_index", "drop_constraint", "create_primary_key"), 1),
    **dict.fromkeys(("create_unique_constraint", "create_check_constraint", "create_foreign_key"), 1),
}


def perform(
    operations: "Operations",
    name: str,
    arguments: Sequence[object],
    options: Mapping[str, object],
    batch: Batch | None = None,
) -> object:
    if batch and name in _TABLE_POSITION:
        position = _TABLE_POSITION[name]
        if len(arguments) < position:
            options = dict(options)
            arguments = [options.pop("constraint_name", None) or options.pop("index_name", None)]
        arguments = [*arguments[:position], batch.table, *arguments[position:]]
        options = {"source_schema" if name == "create_foreign_key" else "schema": batch.schema, **options}
    if name.startswith("_") or name not in vars(Operations):
        raise uncertain(f"op.{name}")
    method = getattr(operations, name)
    try:
        inspect.signature(method).bind(*arguments, **options)
    except TypeError as error:
        raise uncertain(f"op.{name} with these arguments") from error
    return method(*arguments, **options)


class Operations:
    def __init__(self, speller: Speller, emit: Callable[[str], None]) -> None:
        self._spell = speller
        self._emit = emit

    def f(self, name: object) -> object:
        return name

    def inline_literal(self, value: object, type_: object = None) -> object:
        return value

    def execute(self, sqltext: object, *, execution_options: object = None) -> None:
        self._emit(self._spell.sql(sqltext))

    def batch_alter_table(self, table_name: object, schema: object = None, **options: object) -> Batch:
        for rebuilding in ("copy_from", "reflect_args", "partial_reordering", "table_args"):
            if options.get(rebuilding):
                raise uncertain(f"A batch with {rebuilding}")
        return Batch(table_name, schema)

    def add_column(
        self, table_name: object, column: object, schema: object = None, **options: object
    ) -> None:
        optional = "IF NOT EXISTS " * bool(options.get("if_not_exists"))
        self._alter(table_name, schema, f"ADD COLUMN {optional}{self._spell.column(column)}")

    def drop_column(
        self, table_name: object, column_name: object, schema: object = None, **options: object
    ) -> None:
        self._alter(table_name, schema, f"DROP COLUMN {if_exists(options)}{self._spell.name(column_name)}")

    def alter_column(
        self,
        table_name: object,
        column_name: object,
        *,
        nullable: object = None,
        server_default: object = False,
        new_column_name: object = None,
        type_: object = None,
        schema: object = None,
        postgresql_using: object = None,
        **options: object,
    ) -> None:
        known = ("existing_", "comment", "autoincrement", "insert_before", "insert_after")
        if stray := next((option for option in options if not option.startswith(known)), None):
            raise uncertain(f"op.alter_column with {stray}")
        column, actions = self._spell.name(column_name), []
        if type_ is not None:
            using = f" USING {self._spell.sql(postgresql_using)}" if postgresql_using else ""
            actions.append(f"TYPE {self._spell.type(type_)}{using}")
        if nullable is not None:
            actions.append("DROP NOT NULL" if nullable else "SET NOT NULL")
        if server_default is None:
            actions.append("DROP DEFAULT")
        elif server_default is not False:
            actions.append(f"SET DEFAULT {self._spell.value(server_default)}")
        for action in actions:
            self._alter(table_name, schema, f"ALTER COLUMN {column} {action}")
        if new_column_name is not None:
            self._alter(table_name, schema, f"RENAME COLUMN {column} TO {self._spell.name(new_column_name)}")

    def create_table(
        self, table_name: object, *elements: object, schema: object = None, **options: object
    ) -> Construct:
        parts = [element for element in elements if isinstance(element, Construct)]
        if len(parts) != len(elements):
            raise uncertain("This table's definition")
        columns = [part for part in parts if part.name == "Column"]
        rules = [part for part in parts if part.name != "Column" and (part.name != "Index" or part.options)]
        if marked := tuple(column.option("name", 0) for column in columns if column.option("primary_key")):
            rules.append(Construct("PrimaryKeyConstraint", marked))
        key = next((rule.arguments for rule in rules if rule.name == "PrimaryKeyConstraint"), ())
        definitions = [self._spell.column(column, key == (column.option("name", 0),)) for column in columns]
        definitions += map(self._spell.constraint, rules)
        optional = "IF NOT EXISTS " * bool(options.get("if_not_exists"))
        self._emit(
            f"CREATE TABLE {optional}{self._spell.table(table_name, schema)} ({', '.join(definitions)})"
        )
        return Construct("table", (table_name,), {"schema": schema})

    def drop_table(self, table_name: object, schema: object = None, **options: object) -> None:
        self._emit(f"DROP TABLE {if_exists(options)}{self._spell.table(table_name, schema)}")

    def rename_table(self, old_table_name: object, new_table_name: object, schema: object = None) -> None:
        self._alter(old_table_name, schema, f"RENAME TO {self._spell.name(new_table_name)}")

    def bulk_insert(self, table: object, rows: object, multiinsert: object = True) -> None:
        if not isinstance(table, Construct) or table.name not in ("table", "Table"):
            raise uncertain("The table of bulk_insert")
        name = self._spell.table(table.option("name", 0), table.option("schema"))
        for row in items_of(rows, "The list of rows"):
            if not isinstance(row, dict):
                raise uncertain("A row of bulk_insert")
            values = ", ".join(map(self._spell.value, row.values()))
            self._emit(f"INSERT INTO {name} ({self._spell.keys(row)}) VALUES ({values})")

    def create_index(
        self,
        index_name: object,
        table_name: object,
        columns: object,
        schema: object = None,
        **options: object,
    ) -> None:
        name, table = self._spell.name(index_name or "index"), self._spell.table(table_name, schema)
        if not options.get("unique"):
            self._emit(f"CREATE INDEX {name} ON {table}")
            return
        self._emit(f"CREATE UNIQUE INDEX {name} ON {table} {self._index_keys(columns, options)}")

    def drop_index(self, index_name: object, table_name: object = None, **options: object) -> None:
        self._emit(f"DROP INDEX {self._spell.name(index_name)}")

    def create_primary_key(
        self, constraint_name: object, table_name: object, columns: object, schema: object = None
    ) -> None:
        keys = tuple(items_of(columns, "The list of columns"))
        self._add(table_name, schema, Construct("PrimaryKeyConstraint", keys, {"name": constraint_name}))

    def create_unique_constraint(
        self, constraint_name: object, table_name: object, columns: object, schema: object = None, **_: object
    ) -> None:
        keys = tuple(items_of(columns, "The list of columns"))
        self._add(table_name, schema, Construct("UniqueConstraint", keys, {"name": constraint_name}))

    def create_check_constraint(
        self,
        constraint_name: object,
        table_name: object,
        condition: object,
        schema: object = None,
        **_: object,
    ) -> None:
        self._add(table_name, schema, Construct("CheckConstraint", (condition,), {"name": constraint_name}))

    def create_foreign_key(
        self,
        constraint_name: object,
        source_table: object,
        referent_table: object,
        local_cols: object,
        remote_cols: object,
        **options: object,
    ) -> None:
        parent = [part for part in (options.get("referent_schema"), referent_table) if part]
        targets = [
            ".".join(text_of(part, "The foreign key") for part in (*parent, column))
            for column in items_of(remote_cols, "The list of columns")
        ]
        key = Construct("ForeignKeyConstraint", (local_cols, targets), {**options, "name": constraint_name})
        self._add(source_table, options.get("source_schema"), key)

    def drop_constraint(
        self, constraint_name: object, table_name: object, type_: object = None, **options: object
    ) -> None:
        self._alter(table_name, options.get("schema"), f"DROP CONSTRAINT {self._spell.name(constraint_name)}")

    def create_table_comment(self, table_name: object, comment: object, **options: object) -> None:
        self.drop_table_comment(table_name, **options)

    def drop_table_comment(self, table_name: object, **_: object) -> None:
        self._emit(f"COMMENT ON TABLE {self._spell.name(table_name)} IS NULL")

    def _index_keys(self, columns: object, options: Mapping[str, object]) -> str:
        where = next((value for option, value in options.items() if option.endswith("_where")), None)
        return f"({self._spell.keys(columns)})" + (f" WHERE {self._spell.sql(where)}" if where else "")

    def _add(self, table: object, schema: object, constraint: Construct) -> None:
        self._alter(table, schema, f"ADD {self._spell.constraint(constraint)}")

    def _alter(self, table: object, schema: object, action: str) -> None:
        self._emit(f"ALTER TABLE {self._spell.table(table, schema)} {action}")


def if_exists(options: Mapping[str, object]) -> str:
    return "IF EXISTS " if options.get("if_exists") else ""
