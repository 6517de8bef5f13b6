"""SQLAlchemy's types, columns and constraints as SQL."""

import re
from collections.abc import Mapping
from itertools import takewhile

from sqlglot import exp

from contract_court.migrations.alembic.values import Construct, Imported, items_of, text_of, uncertain
from contract_court.sql.dialects import grammar_of

_GENERIC_TYPES = {
    **{"Integer": "INTEGER", "BigInteger": "BIGINT", "SmallInteger": "SMALLINT", "Boolean": "BOOLEAN"},
    **{"String": "VARCHAR", "Unicode": "VARCHAR", "AutoString": "VARCHAR", "Text": "TEXT"},
    **{"UnicodeText": "TEXT", "Numeric": "NUMERIC", "Float": "FLOAT", "Double": "DOUBLE PRECISION"},
    **{"DOUBLE_PRECISION": "DOUBLE PRECISION", "Date": "DATE", "Time": "TIME", "DateTime": "DATETIME"},
    **{"Interval": "INTERVAL", "LargeBinary": "BLOB", "Uuid": "UUID"},
}
_SIZE_OPTIONS = {
    **dict.fromkeys(("VARCHAR", "NVARCHAR", "CHAR"), ("length",)),
    **dict.fromkeys(("NUMERIC", "DECIMAL", "DOUBLE"), ("precision", "scale")),
    "FLOAT": ("precision",),
}
_CONSTANTS = {"true": "TRUE", "false": "FALSE", "null": "NULL", "current_timestamp": "CURRENT_TIMESTAMP"}
_PARAMETER = re.compile(r"(?<![:\w\\]):(\w+)(?![:\w])")
ENUMS = ("Enum", "ENUM")
TEXT_CLAUSES = ("text", "literal_column", "DDL")


class Speller:
    def __init__(self, dialect: str) -> None:
        self._dialect = grammar_of(dialect)

    def name(self, value: object) -> str:
        return exp.to_identifier(text_of(value, "This name"), quoted=True).sql(self._dialect)

    def table(self, name: object, schema: object = None) -> str:
        qualifiers = text_of(schema, "The schema").split(".") if schema else []
        return ".".join(self.name(part) for part in (*qualifiers, name))

    def keys(self, value: object) -> str:
        keys = items_of(value, "The list of columns")
        return ", ".join(self.name(key) if isinstance(key, str) else self.sql(key) for key in keys)

    def sql(self, value: object) -> str:
        """A string of SQL, bare or in `text()`."""
        if isinstance(value, Construct) and value.name in TEXT_CLAUSES:
            value = value.option("text", 0)
        return text_of(value, "This SQL").replace("\\:", ":")

    def bound(self, clause: Construct, values: Mapping[str, object]) -> Construct:
        """A `text()` with the values in place of its `:name` parameters."""

        def literal(found: re.Match[str]) -> str:
            if found[1] not in values or isinstance(values[found[1]], Construct):
                raise uncertain(f"The parameter {found[0]}")
            value = self.value(values[found[1]]).replace(":", "\\:")
            return f"({value})" if value.startswith("-") else value

        return Construct("text", (_PARAMETER.sub(literal, text_of(clause.option("text", 0), "This SQL")),))

    def variant(self, type_: Construct, arguments: list[object]) -> object:
        """The type that `with_variant` gives in this dialect."""
        own = {"postgres": "postgresql", "tsql": "mssql", "fabric": "mssql"}.get(self._dialect, self._dialect)
        return arguments[0] if own in arguments[1:] else type_

    def value(self, value: object) -> str:
        if value is None or isinstance(value, str | int | float):
            return exp.convert(value).sql(self._dialect)
        if isinstance(value, Construct) and value.name in _CONSTANTS:
            return _CONSTANTS[value.name]
        if isinstance(value, Construct) and value.name.startswith("func."):
            name = value.name.removeprefix("func.")
            return _CONSTANTS.get(name) or f"{name}({', '.join(map(self.value, value.arguments))})"
        return self.sql(value)

    def type(self, value: object) -> str:
        written = Construct(value.name) if isinstance(value, Imported) else value
        if not isinstance(written, Construct):
            raise uncertain("This type")
        if written.name in ENUMS:
            return self._enum(written)
        if written.name == "ARRAY":
            return f"{self.type(written.option('item_type', 0))}[]"
        name = _GENERIC_TYPES.get(written.name, written.name)
        if not name.isupper():
            raise uncertain(f"The type {written.name}")
        if name in ("DATETIME", "TIMESTAMP"):
            name = "TIMESTAMPTZ" if written.option("timezone", 0) else "DATETIME"
            sizes = [written.options.get("fsp", written.option("precision", 1))]
        else:
            sizes = [
                written.option(option, index) for index, option in enumerate(_SIZE_OPTIONS.get(name, ()))
            ]
        # A scale without a precision is left out, as SQLAlchemy leaves it.
        listed = ", ".join(map(self.value, takewhile(lambda size: size is not None, sizes)))
        return f"{name}{f'({listed})' if listed else ''}{' UNSIGNED' * bool(written.option('unsigned'))}"

    def column(self, value: object, counts: bool = False) -> str:
        """A column's definition. With `counts` it auto-increments, as a lone integer primary key does."""
        if not isinstance(value, Construct) or value.name != "Column":
            raise uncertain("This column")
        parts = [self.name(value.option("name", 0)), self.type(value.option("type_", 1))]
        parts += map(self._column_clause, value.arguments[2:])
        if (default := value.option("server_default")) is not None:
            parts.append(f"DEFAULT {self.value(default)}")
        elif counts and parts[1].endswith(("INT", "INTEGER")) and value.option("autoincrement") is not False:
            parts.append("GENERATED BY DEFAULT AS IDENTITY")
        parts += ["NOT NULL"] * (value.option("nullable") is False) + ["UNIQUE"] * bool(
            value.option("unique")
        )
        return " ".join(parts)

    def constraint(self, value: Construct) -> str:
        if value.name == "PrimaryKeyConstraint":
            body = f"PRIMARY KEY ({self.keys(list(value.arguments))})"
        elif value.name == "UniqueConstraint":
            body = f"UNIQUE ({self.keys(list(value.arguments))})"
        elif value.name == "CheckConstraint":
            body = f"CHECK ({self.sql(value.option('sqltext', 0))})"
        elif value.name == "ForeignKeyConstraint":
            references = self._references(items_of(value.option("refcolumns", 1), "The foreign key"), value)
            body = f"FOREIGN KEY ({self.keys(value.option('columns', 0))}) {references}"
        else:
            raise uncertain(value.name)
        name = value.option("name")
        return f"CONSTRAINT {self.name(name)} {body}" if name else body

    def enum_statement(self, enum: Construct, method: str) -> str:
        """For an enum's `create` or `drop`."""
        name = self.name(enum.option("name"))
        return f"CREATE TYPE {name} AS {self.type(enum)}" if method == "create" else f"DROP TYPE {name}"

    def _enum(self, written: Construct) -> str:
        labels = [self.value(text_of(label, "The enum's values")) for label in written.arguments]
        return f"ENUM({', '.join(labels)})" if labels else self.name(written.option("name"))

    def _column_clause(self, value: object) -> str:
        if not isinstance(value, Construct):
            raise uncertain("This part of the column")
        if value.name == "ForeignKey":
            return self._references([value.option("column", 0)], value)
        if value.name == "Computed":
            return f"GENERATED ALWAYS AS ({self.sql(value.option('sqltext', 0))})"
        return "GENERATED BY DEFAULT AS IDENTITY" if value.name == "Identity" else self.constraint(value)

    def _references(self, targets: list[object], key: Construct) -> str:
        paths = [text_of(target, "The foreign key").split(".") for target in targets]
        if not paths:
            raise uncertain("The foreign key")
        parent = ".".join(map(self.name, paths[0][:-1]))
        action = key.option("ondelete")
        on_delete = f" ON DELETE {text_of(action, 'ondelete')}" if action else ""
        return f"REFERENCES {parent} ({self.keys([path[-1] for path in paths])}){on_delete}"
