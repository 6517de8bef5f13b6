"""A DuckDB file as the source, with the other files that the profile attaches."""

import re
import shutil
from collections import defaultdict
from collections.abc import Collection, Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import duckdb

from contract_court.engines.protocol import SandboxConfig
from contract_court.engines.scratch import Scratch
from contract_court.engines.sources.duckdb_macros import LISTED, macro_statements
from contract_court.engines.sources.reader import Constraints
from contract_court.engines.sources.schema_objects import SchemaObjects, Trigger
from contract_court.errors import CourtError
from contract_court.sql.relations import Column, Relation, literal, quote

_COPY_ATTEMPTS = 3
_HELD = re.compile(
    r"Could not set lock|Conflicting lock|file handle conflict|used by another process", re.IGNORECASE
)
_TRIGGER_HEAD = re.compile(r".*? FOR EACH (?:ROW|STATEMENT) ", re.DOTALL)
_VIEW_HEAD = re.compile(r'CREATE VIEW (?:"(?:[^"]|"")*"|[^\s"(])+ (?:\((?P<names>.*?)\) )?AS ', re.DOTALL)


class DuckDBFileReader:
    def __init__(self, connection: duckdb.DuckDBPyConnection, config: SandboxConfig, file: Path) -> None:
        self.connection = connection
        self._home = config.database
        self._databases: dict[str, str] = {}
        self._copies: Scratch | None = None
        self._places: dict[Relation, Relation] = {}
        self._cells: dict[Relation, int] = {}
        try:
            for database, path in {**config.attachments, config.database: file}.items():
                self._attach(database, path)
            self._copy_definitions()
        except BaseException:
            self.close()
            raise

    def _attach(self, database: str, file: Path) -> None:
        if not file.is_file():
            raise CourtError(
                "There is no such DuckDB file",
                file=file,
                remedy="Check the path in profiles.yml, or pass --source.",
            )
        alias = f"court_source_{len(self._databases)}"
        options = f"AS {alias} (READ_ONLY, TYPE duckdb)"
        try:
            try:
                self.connection.execute(f"ATTACH {literal(file)} {options}")
            except duckdb.Error as error:
                if not _HELD.search(str(error)):
                    raise
                self.connection.execute(f"ATTACH {literal(self._snapshot(file, alias))} {options}")
        except duckdb.Error as error:
            raise CourtError(
                f"It cannot be opened as a DuckDB database: {str(error).splitlines()[0]}",
                file=file,
                remedy="Check --source, or the path in profiles.yml.",
            ) from error
        self._databases[alias] = database

    def _snapshot(self, file: Path, name: str) -> Path:
        """A copy of a file that another process holds, with the log that has its newest commits."""
        self._copies = self._copies or Scratch()
        copy = self._copies.path / name

        def state() -> dict[str, tuple[int, int]]:
            found = {end: Path(f"{file}{end}") for end in ("", ".wal", ".wal.checkpoint")}
            return {end: (p.stat().st_size, p.stat().st_mtime_ns) for end, p in found.items() if p.exists()}

        for _ in range(_COPY_ATTEMPTS):
            with suppress(FileNotFoundError, PermissionError):
                before = state()
                for stale in copy.parent.glob(f"{name}.wal*"):
                    stale.unlink()
                for end in before:
                    shutil.copyfile(f"{file}{end}", f"{copy}{end}")
                if state() == before:
                    return copy
        raise CourtError(
            "Another process holds it open and is writing to it",
            file=file,
            remedy="Try again when that has finished.",
        )

    def _list(self, columns: str, listing: str, condition: str = "true") -> list[tuple[Any, ...]]:
        aliases = ", ".join(literal(alias) for alias in self._databases)
        return self.connection.execute(
            f"SELECT database_name, schema_name, {columns} FROM {listing}() "
            f"WHERE database_name IN ({aliases}) AND {condition}"
        ).fetchall()

    def _copy_definitions(self) -> None:
        """Enums and sequences, which casts and defaults name."""
        enums = self._list("type_name, labels", "duckdb_types", "NOT internal AND logical_type = 'ENUM'")
        sequences = self._list(
            "sequence_name, coalesce(last_value + increment_by, start_value)", "duckdb_sequences"
        )
        self._enums = {name: tuple(labels) for _, _, name, labels in enums}
        made = [(*row[:3], "TYPE", f"AS ENUM ({', '.join(map(literal, row[3]))})") for row in enums]
        made += [(*row[:3], "SEQUENCE", f"START {row[3]:d}") for row in sequences]
        for alias, schema, name, kind, body in made:
            if self._databases[alias] == self._home:
                with suppress(duckdb.Error):
                    self.connection.execute(f"CREATE SCHEMA IF NOT EXISTS {quote(schema)}")
                    self.connection.execute(f"CREATE {kind} {quote(schema)}.{quote(name)} {body}")

    def catalog(self) -> Mapping[Relation, str | None]:
        found: dict[Relation, str | None] = {}
        listed = [
            *self._list("table_name, NULL, estimated_size * column_count", "duckdb_tables"),
            *self._list("view_name, sql, 0", "duckdb_views", "NOT internal"),
        ]
        for alias, schema, name, definition, cells in listed:
            relation = Relation(self._databases[alias], schema, name)
            self._places[relation] = Relation(alias, schema, name)
            self._cells[relation] = cells or 0
            found[relation] = definition and _query_of(definition)
        return found

    def cells(self, relation: Relation) -> int:
        """About how many values a table holds. A view counts as none."""
        return self._cells.get(relation, 0)

    def columns(self, relation: Relation) -> tuple[Column, ...]:
        description = self.connection.execute(f"{self.select(relation)} LIMIT 0").description
        return tuple(Column(name, str(type_)) for name, type_, *_ in description)

    @cached_property
    def _rules(self) -> Mapping[Relation, list[tuple[Any, ...]]]:
        rules = defaultdict(list)
        for row in self._list(
            "table_name, constraint_type, constraint_column_names, expression", "duckdb_constraints"
        ):
            rules[Relation(*row[:3])].append(row[3:])
        return rules

    @cached_property
    def _with_generated(self) -> set[Relation]:
        return {
            Relation(*row)
            for row in self._list("table_name", "duckdb_tables", "sql LIKE '%GENERATED ALWAYS%'")
        }

    def constraints(self, relation: Relation) -> Constraints:
        place = self._places[relation]
        rules = self._rules.get(place, [])
        described = self.connection.execute(f"DESCRIBE {place.sql()}").fetchall()
        generated = []
        # Listing columns reads those of every table, so it is asked only where the definition calls for it.
        if place in self._with_generated:
            listed = self._list(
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
        listed = self._list(LISTED, "duckdb_functions", "NOT internal") if called else []
        for _, _, name, text, *_ in listed:
            macros[name.lower()] = ";\n".join(filter(None, (macros.get(name.lower()), text)))
        indexes = self._list("table_name, index_name", "duckdb_indexes", "is_unique")
        triggers = self._list("table_name, trigger_name, event_manipulation, columns, sql", "duckdb_triggers")
        return SchemaObjects(
            functions=macros,
            macros=macro_statements(listed, self._databases),
            triggers=tuple(
                Trigger(
                    name,
                    Relation(self._databases[alias], schema, table),
                    frozenset({event}),
                    body=_TRIGGER_HEAD.sub("", sql, count=1),
                    columns=frozenset(column.lower() for column in columns),
                    before=False,
                )
                for alias, schema, table, name, event, columns, sql in triggers
            ),
            unique_keys={
                name.lower(): (Relation(self._databases[alias], schema, table), ())
                for alias, schema, table, name in indexes
            },
        )

    def enums(self) -> Mapping[str, tuple[str, ...]]:
        return self._enums

    def select(self, relation: Relation) -> str:
        return f"SELECT * FROM {self._places[relation].sql()}"

    def close(self) -> None:
        while self._databases:
            self.connection.execute(f"DETACH {self._databases.popitem()[0]}")
        if self._copies:
            self._copies.close()


def _query_of(definition: str) -> str:
    head = _VIEW_HEAD.match(definition)
    if head is None:
        return definition
    query = definition[head.end() :].rstrip("; \n")
    return f"SELECT * FROM ({query}) AS named({head['names']})" if head["names"] else query
