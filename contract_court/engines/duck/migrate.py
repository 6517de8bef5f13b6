"""Running a migration on copies of the tables that it writes to."""

import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress

import duckdb

from contract_court.engines.duck.database import Database
from contract_court.engines.duck.input_views import InputViews
from contract_court.engines.protocol import Statement
from contract_court.engines.sources.breaches import breaches
from contract_court.engines.sources.reader import Constraints
from contract_court.errors import MigrationError
from contract_court.sql.relations import Relation, Table, quote

_ALLOWED = {"ALTER", "CREATE", "DELETE", "DROP", "INSERT", "MERGE_INTO", "SELECT", "UPDATE"}
_FORBIDDEN_OBJECT = re.compile(
    r"\s*(CREATE|DROP)\s+(OR\s+REPLACE\s+)?(TEMP\w*\s+|PERSISTENT\s+)?(MACRO|FUNCTION|SECRET)\b",
    re.IGNORECASE,
)
_DROPS_CONSTRAINT = re.compile(r"ALTER TABLE (.+) DROP CONSTRAINT\b", re.IGNORECASE | re.DOTALL)


def _explained(error: duckdb.Error, cause: str, statement: Statement) -> MigrationError:
    """Say whose limit or fault it is: a setting's, the translation's, or the migration's."""
    if isinstance(error, duckdb.InterruptException):
        remedy = "Raise query_seconds in court.yml, or try --sample."
    elif isinstance(error, duckdb.OutOfMemoryException | duckdb.IOException):
        remedy = "Raise memory_limit in court.yml, free some disk space, or try --sample."
    elif isinstance(error, duckdb.ConstraintException | duckdb.OutOfRangeException):
        remedy = "Mend the migration, or check that the source is in the state that it expects."
    else:
        remedy = (
            "Check the statement, and that the source is in the state that it expects. If both are right, "
            "this is a limit of running it in DuckDB: check the reports by hand."
        )
    return MigrationError(
        f"The statement cannot be applied: {cause}", file=statement.file, line=statement.line, remedy=remedy
    )


class DuckMigration:
    def __init__(
        self,
        database: Database,
        input_views: InputViews,
        constraints: Mapping[Relation, Constraints],
        views: set[str],
    ) -> None:
        """`views` holds the handles of tables that stand for views, and gains those that are made here."""
        self._database = database
        self._input_views = input_views
        self._constraints = dict(constraints)
        self._views = views
        self._only_altered = True

    def apply(
        self, statements: Sequence[Statement], tables: Mapping[Relation, Table], writes: Collection[Relation]
    ) -> dict[Relation, Table]:
        migrated = {relation: table for relation, table in tables.items() if relation not in writes}
        if not statements:
            return dict(tables)
        statement = statements[0]
        try:
            with self._input_views.bound(migrated):
                defaults = (
                    v for r in writes for v in self._constraints.get(r, Constraints()).defaults.values()
                )
                if any("nextval(" in sql.lower() for sql in (*defaults, *(s.sql for s in statements))):
                    self._restart_sequences()
                for relation in writes:
                    self._copy(relation, tables.get(relation))
                self._database.cursor.execute("SELECT setseed(0.25)")
                for statement in statements:
                    self._run(statement, writes)
                for relation in writes:
                    self._check(relation, tables.get(relation), statement)
                collated = any("collate" in each.sql.lower() for each in statements) or any(
                    column.collation for table in tables.values() for column in table.columns
                )
                migrated.update(self._collect(writes, collated))
        except duckdb.Error as error:
            raise _explained(error, self._database.describe(error), statement) from error
        finally:
            for relation in writes:
                for kind in ("VIEW", "TABLE"):
                    with suppress(duckdb.Error):
                        self._database.cursor.execute(f"DROP {kind} IF EXISTS {relation.sql()}")
        return migrated

    def _restart_sequences(self) -> None:
        """A sandbox runs several migrations, and each must draw the same numbers."""
        # A table that is kept as it is would keep its default, and DuckDB then can't replace the sequence.
        self._only_altered = False
        for *name, start in self._database.run(
            "SELECT database_name, schema_name, sequence_name, start_value FROM duckdb_sequences() "
            "WHERE last_value IS NOT NULL"
        ):
            self._database.run(f"CREATE OR REPLACE SEQUENCE {Relation(*name).sql()} START {start:d}")

    def _copy(self, relation: Relation, table: Table | None) -> None:
        self._input_views.prepare(relation)
        if table is None:
            return
        kind = "VIEW" if table.handle in self._views else "TABLE"
        rules = self._constraints.get(relation, Constraints())
        self._only_altered &= kind == "TABLE" and not rules.generated
        if any(table.column(name) for name in rules.generated):
            self._copy_generating(relation, table, rules.generated)
        else:
            self._database.run(f"CREATE {kind} {relation.sql()} AS FROM {table.handle}")
        # Keys and checks would make DuckDB refuse ordinary ALTERs, so those are checked by query instead.
        clauses = [(name, "SET NOT NULL") for name in rules.not_null]
        clauses += [(name, f"SET DEFAULT {value}") for name, value in rules.defaults.items()]
        for name, clause in clauses:
            # An earlier migration may have removed the column, or a default may need production.
            with suppress(duckdb.Error):
                self._database.run(
                    self._database.parse(f"ALTER TABLE {relation.sql()} ALTER {quote(name)} {clause}")
                )

    def _copy_generating(self, relation: Relation, table: Table, generated: Mapping[str, str]) -> None:
        """A plain copy would keep a generated column's old values when those beneath it change."""
        definitions = [
            f"{quote(c.name)} {c.declared_type}"
            + (f" AS ({generated[c.name]})" if c.name in generated else "")
            for c in table.columns
        ]
        stored = ", ".join(quote(c.name) for c in table.columns if c.name not in generated)
        self._database.run(self._database.parse(f"CREATE TABLE {relation.sql()} ({', '.join(definitions)})"))
        self._database.run(f"INSERT INTO {relation.sql()} SELECT {stored} FROM {table.handle}")

    def _run(self, statement: Statement, writes: Collection[Relation]) -> None:
        if match := _DROPS_CONSTRAINT.match(statement.sql):
            for relation in writes:
                if relation.sql().lower() == match[1].lower():
                    self._constraints.pop(relation, None)
            return
        parsed = self._database.parse(statement.sql)
        # DuckDB runs an ADD COLUMN whose default isn't constant, such as now(), as several statements.
        adds_column = parsed.type.name == "MULTI" and statement.sql.upper().startswith("ALTER TABLE")
        if not (adds_column or parsed.type.name in _ALLOWED) or _FORBIDDEN_OBJECT.match(statement.sql):
            raise duckdb.PermissionException("a migration may only change tables and their rows")
        self._only_altered &= parsed.type.name in ("ALTER", "SELECT")
        if self._database.run(parsed) and statement.violation:
            raise MigrationError(statement.violation, file=statement.file, line=statement.line)

    def _check(self, relation: Relation, before: Table | None, last: Statement) -> None:
        """Fail as production would if the new rows break a key or a check that the old rows kept."""
        rules = self._constraints.get(relation)
        if rules is None or before is None:
            return
        for rule, test in breaches(rules).items():
            # A rule whose column or table is gone went with it.
            with suppress(duckdb.BinderException, duckdb.CatalogException, duckdb.ParserException):
                if self._finds(relation.sql(), test) and not self._finds(before.handle, test):
                    raise MigrationError(
                        f"After this migration the rows of {relation} break its {rule}",
                        file=last.file,
                        line=last.line,
                        remedy="Production would refuse it. Mend the values, or drop the constraint first.",
                    )

    def _finds(self, table: str, test: str) -> bool:
        return bool(self._database.run(self._database.parse(f"SELECT 1 FROM {table} {test} LIMIT 1")))

    def _collect(self, writes: Collection[Relation], collated: bool) -> dict[Relation, Table]:
        """A copy folds updates in and has statistics like the baseline's. What ALTER leaves needs none."""
        found = {}
        for relation in writes:
            with suppress(duckdb.CatalogException):
                found[relation] = (
                    self._database.adopt(relation, collated)
                    if self._only_altered
                    else self._database.store(f"FROM {relation.sql()}", collated)
                )
        if self._only_altered:
            return found
        for relation, table in found.items():
            try:
                self._database.cursor.execute(f"DROP TABLE {relation.sql()}")
            except duckdb.CatalogException:
                self._views.add(table.handle)
        return found
