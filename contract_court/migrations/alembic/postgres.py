"""The `op` calls in the words that Postgres itself takes, for a rehearsal.

The portable spelling of the other modules is for the translation. Contracts hold digests of it, so it stays.
"""

from collections.abc import Iterable, Iterator

from contract_court.migrations.alembic.elements import ENUMS, Speller
from contract_court.migrations.alembic.operations import Operations, if_exists
from contract_court.migrations.alembic.values import Construct

_TYPES = {"DATETIME": "TIMESTAMP", "BLOB": "BYTEA"}


class PostgresSpeller(Speller):
    def type(self, value: object) -> str:
        name, bracket, sizes = super().type(value).partition("(")
        if name == "TIME" and isinstance(value, Construct) and value.option("timezone", 0):
            name = "TIMETZ"
        return _TYPES.get(name, name) + bracket + sizes

    def enum_statement(self, enum: Construct, method: str) -> str:
        """SQLAlchemy first looks whether the type is there."""
        if not _is_native(enum):
            return "SELECT 1"
        if method == "drop":
            return f"DROP TYPE IF EXISTS {self._enum(enum)}"
        create = f"CREATE TYPE {self._enum(enum)} AS ENUM ({', '.join(map(self.value, enum.arguments))})"
        return f"DO $enum$ BEGIN {create}; EXCEPTION WHEN duplicate_object THEN null; END $enum$"

    def _enum(self, written: Construct) -> str:
        if _is_native(written):
            return self.table(written.option("name"), written.option("schema"))
        longest = max((len(str(label)) for label in written.arguments), default=1)
        return f"VARCHAR({self.value(written.option('length') or longest)})"

    def _column_clause(self, value: object) -> str:
        is_computed = isinstance(value, Construct) and value.name == "Computed"
        return super()._column_clause(value) + " STORED" * is_computed

    def _references(self, targets: list[object], key: Construct) -> str:
        action = key.option("onupdate")
        return super()._references(targets, key) + (f" ON UPDATE {action}" if action else "")


class PostgresOperations(Operations):
    def create_table(
        self, table_name: object, *elements: object, schema: object = None, **options: object
    ) -> Construct:
        """It creates the enums of its columns too, which `add_column` does not."""
        types = (element.option("type_", 1) for element in elements if isinstance(element, Construct))
        first = "".join(f"{self._spell.enum_statement(enum, 'create')};\n" for enum in _new_enums(types))
        plain = Operations(self._spell, lambda sql: self._emit(first + sql))
        return plain.create_table(table_name, *elements, schema=schema, **options)

    def create_index(
        self,
        index_name: object,
        table_name: object,
        columns: object,
        schema: object = None,
        **options: object,
    ) -> None:
        """An index that is not unique changes no row. Its keys may be any Python, so it gets a constant."""
        name = f"IF NOT EXISTS {self._spell.name(index_name)} " if index_name else ""
        unique, keys = (
            ("UNIQUE ", self._index_keys(columns, options)) if options.get("unique") else ("", "((1))")
        )
        self._emit(f"CREATE {unique}INDEX {name}ON {self._spell.table(table_name, schema)} {keys}")

    def drop_index(self, index_name: object, table_name: object = None, **options: object) -> None:
        """It may be one that a column's `index=True` made, and those are left out."""
        self._emit(f"DROP INDEX IF EXISTS {self._spell.table(index_name, options.get('schema'))}")

    def drop_constraint(
        self, constraint_name: object, table_name: object, type_: object = None, **options: object
    ) -> None:
        name = f"{if_exists(options)}{self._spell.name(constraint_name)}"
        self._alter(table_name, options.get("schema"), f"DROP CONSTRAINT {name}")

    def drop_table_comment(self, table_name: object, **options: object) -> None:
        self._emit(f"COMMENT ON TABLE {self._spell.table(table_name, options.get('schema'))} IS NULL")


def _is_native(enum: Construct) -> bool:
    return bool(enum.option("name")) and enum.option("native_enum") is not False


def _new_enums(types: Iterable[object]) -> Iterator[Construct]:
    for type_ in (each for each in types if isinstance(each, Construct)):
        if type_.name == "ARRAY":
            yield from _new_enums([type_.option("item_type", 0)])
        elif type_.name in ENUMS and type_.arguments and type_.option("create_type") is not False:
            yield type_
