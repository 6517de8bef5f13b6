"""A DuckDB file as the source, with the other files that the profile attaches."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import duckdb

from contract_court.engines.protocol import SandboxConfig
from contract_court.engines.sources.duckdb_attachments import AttachedFiles
from contract_court.engines.sources.duckdb_macros import LISTED, macro_statements, macros_with_defaults
from contract_court.engines.sources.reader import Constraints
from contract_court.engines.sources.schema_objects import SchemaObjects, Trigger
from contract_court.sql.relations import Column, Relation, literal, quote

_TRIGGER_HEAD = re.compile(r".*? FOR EACH (?:ROW|STATEMENT) ", re.DOTALL)
_VIEW_HEAD = re.compile(r'CREATE VIEW (?:"(?:[^"]|"")*"|[^\s"(])+ (?:\((?P<names>.*?)\) )?AS ', re.DOTALL)


class DuckDBFileReader:
    def __init__(self, connection: duckdb.DuckDBPyConnection, config: SandboxConfig, file: Path) -> None:
        self.connection = connection
        self._home = config.database
        self.file = file
        self._files = AttachedFiles(connection, config, file)
        self._places: dict[Relation, Relation] = {}
        self._cells: dict[Relation, int] = {}
        self._constrained: set[Relation] = set()
        self._trigger_text = ""
        # What each stored type stands for, by its schema and name.
        self.types: dict[tuple[str, str], str] = {}
        try:
            self._copy_definitions()
        except BaseException:
            self.close()
            raise

    def _copy_definitions(self) -> None:
        """Types and sequences, which casts and defaults name."""
        types = self._files.listed("type_name, labels, logical_type", "duckdb_types", "NOT internal")
        enums = [row[:4] for row in types if row[4] == "ENUM"]
        sequences = self._files.listed(
            "sequence_name, coalesce(last_value + increment_by, start_value)", "duckdb_sequences"
        )
        self._enums = {name: tuple(labels) for _, _, name, labels in enums}
        made = [(*row[:3], "TYPE", f"AS ENUM ({', '.join(map(literal, row[3]))})") for row in enums]
        made += [(*row[:3], "TYPE", f"AS {Relation(*row[:3]).sql()}") for row in types if row[4] != "ENUM"]
        made += [(*row[:3], "SEQUENCE", f"START {row[3]:d}") for row in sequences]
        for alias, schema, name, kind, body in made:
            if self._files.databases[alias] == self._home:
                with suppress(duckdb.Error):
                    self.connection.execute(f"CREATE SCHEMA IF NOT EXISTS {quote(schema)}")
                    self.connection.execute(f"CREATE {kind} {quote(schema)}.{quote(name)} {body}")
                    if kind == "TYPE":
                        cast = self.connection.execute(f"SELECT NULL::{quote(schema)}.{quote(name)}")
                        self.types[schema, name] = str(cast.description[0][1])

    def catalog(self) -> Mapping[Relation, str | None]:
        found: dict[Relation, str | None] = {}
        facts = "estimated_size * column_count, index_count + check_constraint_count > 0"
        listed = [
            *self._files.listed(f"table_name, NULL, {facts}", "duckdb_tables"),
            *self._files.listed("view_name, sql, 0, false", "duckdb_views", "NOT internal"),
        ]
        for alias, schema, name, definition, cells, is_constrained in listed:
            relation = Relation(self._files.databases[alias], schema, name)
            self._places[relation] = Relation(alias, schema, name)
            self._cells[relation] = cells or 0
            found[relation] = definition and _query_of(definition)
            if is_constrained:
                self._constrained.add(relation)
        return found

    def cells(self, relation: Relation) -> int:
        """About how many values a table holds. A view counts as none."""
        return self._cells.get(relation, 0)

    def is_constrained(self, relation: Relation) -> bool:
        """Whether a table has an index, a key of any kind or a check, or a trigger may name it."""
        return relation in self._constrained or relation.name.lower() in self._trigger_text

    def columns(self, relation: Relation) -> tuple[Column, ...]:
        description = self.connection.execute(f"{self.select(relation)} LIMIT 0").description
        return tuple(Column(name, str(type_)) for name, type_, *_ in description)

    @cached_property
    def _rules(self) -> Mapping[Relation, list[tuple[Any, ...]]]:
        rules = defaultdict(list)
        for row in self._files.listed(
            "table_name, constraint_type, constraint_column_names, expression", "duckdb_constraints"
        ):
            rules[Relation(*row[:3])].append(row[3:])
        return rules

    @cached_property
    def _with_generated(self) -> set[Relation]:
        return {
            Relation(*row)
            for row in self._files.listed("table_name", "duckdb_tables", "sql LIKE '%GENERATED ALWAYS%'")
        }

    def constraints(self, relation: Relation) -> Constraints:
        place = self._places[relation]
        rules = self._rules.get(place, [])
        described = self.connection.execute(f"DESCRIBE {place.sql()}").fetchall()
        generated = []
        # Listing columns reads those of every table, so it is asked only where the definition calls for it.
        if place in self._with_generated:
            listed = self._files.listed(
                "table_name, column_name, generation_expression", "duckdb_columns", "is_generated"
            )
            generated = [row[3:] for row in listed if Relation(*row[:3]) == place]
        return Constraints(
            not_null=tuple(names[0] for kind, names, _ in rules if kind == "NOT NULL"),
            defaults={row[0]: row[4] for row in described if row[4] is not None},
            unique=tuple(tuple(names) for kind, names, _ in rules if kind in ("PRIMARY KEY", "UNIQUE")),
            checks=tuple(expression for kind, _, expression in rules if kind == "CHECK"),
            generated=dict(generated),
        )

    def schema_objects(self, called: Collection[str]) -> SchemaObjects:
        macros: dict[str, str] = {}
        # DuckDB lists all its own functions too, which takes as long as a small model does.
        listed = self._files.listed(LISTED, "duckdb_functions", "NOT internal") if called else []
        for _, _, name, text, *_ in listed:
            macros[name.lower()] = ";\n".join(filter(None, (macros.get(name.lower()), text)))
        statements = macro_statements(listed, self._files.databases)
        is_called = not macros.keys().isdisjoint(called)
        for alias in {alias for alias, *_, parameters, _ in listed if parameters and is_called}:
            database = self._files.databases[alias]
            for macro, sql in macros_with_defaults(self.connection, alias, database).items():
                statements[macro] = sql
                # A default is part of what the macro computes.
                macros[macro.name.lower()] += f";\n{sql.partition(macro.sql())[2]}"
        indexes = self._files.listed("table_name, index_name", "duckdb_indexes", "is_unique")
        triggers = self._files.listed(
            "table_name, trigger_name, event_manipulation, columns, sql", "duckdb_triggers"
        )
        self._trigger_text = " ".join(row[-1] for row in triggers).lower()
        return SchemaObjects(
            functions=macros,
            macros=statements,
            triggers=tuple(
                Trigger(
                    name,
                    Relation(self._files.databases[alias], schema, table),
                    frozenset({event}),
                    body=_TRIGGER_HEAD.sub("", sql, count=1),
                    columns=frozenset(column.lower() for column in columns),
                    before=False,
                )
                for alias, schema, table, name, event, columns, sql in triggers
            ),
            unique_keys={
                name.lower(): (Relation(self._files.databases[alias], schema, table), ())
                for alias, schema, table, name in indexes
            },
        )

    def enums(self) -> Mapping[str, tuple[str, ...]]:
        return self._enums

    def select(self, relation: Relation) -> str:
        return f"SELECT * FROM {self._places[relation].sql()}"

    def close(self) -> None:
        self._files.close()


def _query_of(definition: str) -> str:
    head = _VIEW_HEAD.match(definition)
    if head is None:
        return definition
    query = definition[head.end() :].rstrip("; \n")
    return f"SELECT * FROM ({query}) AS named({head['names']})" if head["names"] else query
