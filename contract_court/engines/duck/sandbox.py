"""The sandbox protocol on DuckDB: copy the data in, detach the source, then turn off file access."""

import hashlib
import re
import shutil
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

import duckdb

from contract_court.engines.comparison import compare_tables
from contract_court.engines.differences import TableDiff
from contract_court.engines.duck.compare import DuckDiffQueries
from contract_court.engines.duck.database import Database, cores
from contract_court.engines.duck.input_views import InputViews
from contract_court.engines.duck.macros import make_macros
from contract_court.engines.duck.migrate import DuckMigration
from contract_court.engines.duck.shortcuts import Shortcuts
from contract_court.engines.pairing import pair_columns
from contract_court.engines.protocol import Failure, Sample, SandboxConfig, Statement, TablePart
from contract_court.engines.sources.duckdb_file import DuckDBFileReader
from contract_court.engines.sources.reader import Constraints, Reader
from contract_court.engines.sources.schema_objects import SchemaObjects
from contract_court.engines.sources.with_files import WithFiles
from contract_court.errors import CourtError
from contract_court.files.atomic import replacing
from contract_court.sql.relations import Column, Relation, Table, literal, quote

OpenReader = Callable[[duckdb.DuckDBPyConnection, SandboxConfig], Reader]

_MAKES_A_DEPENDENT = re.compile(r"\b(index|key|unique|check|references|trigger)\b", re.IGNORECASE)


def _part(relation: Relation, columns: frozenset[str] | None, sample: Sample | None) -> TablePart:
    if sample is None or (key := sample.keys.get(relation)) is None:
        return TablePart(columns)
    return TablePart(None if columns is None else columns | {key.lower()}, key, sample.share)


def _is_alter(statement: Statement) -> bool:
    return statement.sql.upper().startswith("ALTER TABLE ")


class DuckSandbox:
    dialect = "duckdb"
    engine = f"duckdb {duckdb.__version__}"

    def __init__(self, config: SandboxConfig, open_reader: OpenReader | None = None) -> None:
        self.workers = cores()
        self._config = config
        self._database = Database(config)
        self._input_views = InputViews(self._database)
        self._shortcuts = Shortcuts(self._database)
        self._constraints: dict[Relation, Constraints] = {}
        self._views: set[str] = set()
        self._macros: dict[Relation, str] = {}
        with ExitStack() as undo:
            undo.callback(self._database.close)
            source = open_reader(self._database.connection, config) if open_reader else None
            if source:
                undo.callback(source.close)
            self._duckdb_file = source if isinstance(source, DuckDBFileReader) else None
            self._reader = WithFiles(self._database.connection, config, source)
            self._catalog = self._reader.catalog()
            self._enums = self._reader.enums()
            self._undo = undo.pop_all()

    def catalog(self) -> Mapping[Relation, str | None]:
        return self._catalog

    def columns(self, relation: Relation) -> tuple[Column, ...]:
        with self._reading(relation):
            return self._reader.columns(relation)

    def constraints(self, relation: Relation) -> Constraints:
        if relation not in self._constraints:
            with self._reading(relation):
                self._constraints[relation] = self._reader.constraints(relation)
        return self._constraints[relation]

    def schema_objects(self, called: Collection[str]) -> SchemaObjects:
        objects = self._reader.schema_objects(called)
        self._macros.update(objects.macros)
        return objects

    def enums(self) -> Mapping[str, tuple[str, ...]]:
        return self._enums

    @contextmanager
    def _reading(self, relation: Relation) -> Iterator[None]:
        try:
            yield
        except duckdb.Error as error:
            raise CourtError(
                f"{relation} cannot be read from the source: {self._database.describe(error)}",
                remedy="Check that it can be queried there.",
            ) from error

    def load(self, relations: Collection[Relation], sample: Sample | None = None) -> Mapping[Relation, Table]:
        return self.load_columns(dict.fromkeys(relations), sample)

    def is_worth_pruning(self, relation: Relation, is_shared: bool) -> bool:
        return self._reader.is_worth_pruning(relation, is_shared)

    def load_columns(
        self, wanted: Mapping[Relation, frozenset[str] | None], sample: Sample | None = None
    ) -> Mapping[Relation, Table]:
        parts = {relation: _part(relation, columns, sample) for relation, columns in wanted.items()}
        self._reader.expect(parts)
        tables = {}
        for relation, part in parts.items():
            self.constraints(relation)
            with self._reading(relation):
                if part.columns is None:
                    tables[relation] = self._copy(self._reader.select_part(relation, part))
                else:
                    tables[relation] = self._copy_some(relation, part, part.columns)
                if self._catalog.get(relation):
                    self._views.add(tables[relation].handle)
        return tables

    def _copy(self, query: str) -> Table:
        handle = self._database.new_handle()
        ((rows,),) = self._database.connection.execute(f"CREATE TABLE {handle} AS {query}").fetchall()
        return self._database.table(handle, rows)

    def _copy_some(self, relation: Relation, part: TablePart, names: Collection[str]) -> Table:
        """The columns with these names are stored, and a view adds the others as NULLs."""
        columns = self._reader.columns(relation)
        kept = [column for column in columns if column.name.lower() in names]
        listed = ", ".join(quote(column.name) for column in kept) or "true"
        stored = self._copy(f"SELECT {listed} FROM ({self._reader.select_part(relation, part)})")
        shown = {c: stored.column(c.name) if c in kept else None for c in columns}
        values = ", ".join(
            quote(c.name) if shown[c] else f"NULL::{c.type} AS {quote(c.name)}" for c in columns
        )
        handle = self._database.new_handle()
        self._database.connection.execute(f"CREATE VIEW {handle} AS SELECT {values} FROM {stored.handle}")
        return Table(handle, tuple(shown[column] or column for column in columns), stored.rows)

    def seal(self) -> None:
        self._reader.close()
        self._database.seal()
        self._input_views.prepare(Relation(self._config.database, self._config.schema, ""))
        for schema in self._config.search_path:
            self._input_views.prepare(Relation(self._config.database, schema, ""))
        make_macros(self._database, self._input_views, self._config.preamble, self._macros)

    def migrate(
        self, statements: Sequence[Statement], tables: Mapping[Relation, Table], writes: Collection[Relation]
    ) -> Mapping[Relation, Table]:
        migrated = DuckMigration(self._database, self._input_views, self._constraints, self._views).apply(
            statements, tables, writes
        )
        # With two tables, ALTER could have swapped their names.
        if len(writes) == 1 and all(each.violation or _is_alter(each) for each in statements):
            for relation in tables.keys() & migrated.keys() & {*writes}:
                self._note_unnamed_columns(statements, relation, tables[relation], migrated[relation])
        return migrated

    def require_accepted(
        self, earlier: Sequence[Statement], statements: Sequence[Statement], tables: Collection[Relation]
    ) -> None:
        source = self._duckdb_file if self._config.dialect == self.dialect else None
        if source is None or all(each.sql.upper().startswith("CREATE") for each in statements):
            return
        if any(map(source.is_constrained, tables)) or any(
            _MAKES_A_DEPENDENT.search(each.sql) for each in (*earlier, *statements)
        ):
            from contract_court.engines.duck.refusals import require_accepted

            require_accepted(self._config, source.file, earlier, statements, tables)

    def _note_unnamed_columns(
        self, alters: Sequence[Statement], relation: Relation, before: Table, after: Table
    ) -> None:
        """ALTER TABLE keeps the rows, and the values of each stored column that it doesn't name."""
        if before.handle in self._views or self._constraints.get(relation, Constraints()).generated:
            return
        words = set(re.findall(r"\w+", " ".join(each.sql for each in alters).lower()))
        unnamed = (
            pair
            for pair in pair_columns(before, after, None)[0]
            if re.fullmatch(r"\w+", pair.name, re.ASCII) and pair.name.lower() not in words
        )
        self._shortcuts.learn(before, after, unnamed)

    def build(
        self, sql: str, inputs: Mapping[Relation, Table], dialect: str | None = None
    ) -> Table | Failure:
        dialect = dialect or self._config.dialect
        if dialect != self.dialect:
            from contract_court.engines.transpile import transpile

            carried = transpile(sql, dialect, self.dialect, {r: table.columns for r, table in inputs.items()})
            if isinstance(carried, Failure):
                return carried
            sql = carried
        collated = "collate" in sql.lower() or any(c.collation for t in inputs.values() for c in t.columns)
        try:
            if not collated and (view := self._shortcuts.view(sql, inputs)):
                return view
            with self._input_views.bound(inputs), self._database.searching(self._config.search_path):
                self._database.cursor.execute("SELECT setseed(0.5)")
                return self._database.store(sql, collated)
        except duckdb.Error as error:
            return self._database.failure(error)

    def compare(
        self, before: Table, after: Table, renames: Mapping[str, str] | None = None, brief: bool = False
    ) -> TableDiff | Failure:
        pairs, shape = pair_columns(before, after, renames)
        queries = DuckDiffQueries(self._database, self._shortcuts, before, after)
        try:
            return compare_tables(pairs, shape, queries, row_by_row=queries, brief=brief)
        except duckdb.Error as error:
            return self._database.failure(error)

    def fetch(self, table: Table, limit: int) -> list[tuple[object, ...]]:
        return self._database.run(f"FROM {table.handle} LIMIT {limit:d}")

    def batches(self, table: Table, size: int) -> Iterator[list[tuple[object, ...]]]:
        rows = self._database.cursor.execute(f"FROM {table.handle}")
        while batch := rows.fetchmany(size):
            yield batch

    def fingerprint(self, table: Table) -> str | None:
        # DuckDB hashes some different values alike (1 month and 30 days, nested NULLs); their text differs.
        plain = re.compile(r"U?(TINY|SMALL|BIG)INT|U?INTEGER|VARCHAR|DATE|TIMESTAMP|BOOLEAN")
        values = [quote(c.name) + ("" if plain.fullmatch(c.type) else "::VARCHAR") for c in table.columns]
        place = self._database.new_name()
        sums = ", ".join(f"sum(hash(xor(hash({value}), {place}))), count({value})" for value in values)
        numbered = f"SELECT *, hash(row_number() OVER ()) AS {place} FROM {table.handle}"
        try:
            totals = self._database.run(f"SELECT {sums} FROM ({numbered})")
        except duckdb.Error:
            return None
        # What is built from the table may cast to the source's stored types.
        types = sorted(self._duckdb_file.types.items()) if self._duckdb_file else []
        return hashlib.sha256(repr((table.columns, table.rows, totals, *types)).encode()).hexdigest()

    @contextmanager
    def _attached(self, file: Path, options: str = "") -> Iterator[str]:
        """The spill folder is the one place that a sealed DuckDB still reaches, so files pass through it."""
        self._database.cursor.execute(f"ATTACH {literal(file)} AS {file.name} {options}")
        try:
            yield file.name
        finally:
            self._database.cursor.execute(f"DETACH {file.name}")

    def restore(self, file: Path) -> Mapping[str, Table]:
        copy = self._database.spill / self._database.new_name()
        try:
            shutil.copyfile(file, copy)
            with self._attached(copy, "(READ_ONLY, TYPE duckdb)") as name:
                listed = self._database.run(
                    f"SELECT table_name FROM duckdb_tables() WHERE database_name = '{name}'"
                )
                return {key: self._database.store(f"FROM {name}.main.{quote(key)}") for (key,) in listed}
        except (OSError, duckdb.Error):
            return {}
        finally:
            copy.unlink(missing_ok=True)

    def save(self, tables: Mapping[str, Table], file: Path) -> None:
        draft = self._database.spill / self._database.new_name()
        try:
            with self._attached(draft, "(STORAGE_VERSION 'latest')") as name:
                for key, table in tables.items():
                    self._database.run(f"CREATE TABLE {name}.main.{quote(key)} AS FROM {table.handle}")
                # Another thread that lists tables opens a transaction here too. FORCE waits for it.
                self._database.run(f"FORCE CHECKPOINT {name}")
            with replacing(file) as beside:
                shutil.move(draft, beside)
        except duckdb.Error as error:
            raise CourtError(
                f"It could not be written: {self._database.describe(error)}", file=file
            ) from error
        finally:
            draft.unlink(missing_ok=True)

    def drop(self, tables: Collection[Table]) -> None:
        for table in tables:
            kind = "VIEW" if self._shortcuts.is_view(table) else "TABLE"
            self._database.cursor.execute(f"DROP {kind} IF EXISTS {table.handle}")

    def close(self) -> None:
        self._undo.close()
