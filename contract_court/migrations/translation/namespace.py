"""What a name means at each point of a script, as tables and types are created, renamed and dropped."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches

from sqlglot import exp

from contract_court.engines.sources.reader import Constraints
from contract_court.engines.sources.schema_objects import SchemaObjects
from contract_court.errors import MigrationError
from contract_court.migrations.translation.tracked import Derivation, TrackedColumn, TrackedTable
from contract_court.sql.datatypes import enum_of, source_type
from contract_court.sql.relations import Column, Relation, matching

TEMPORARY_SCHEMA = "court_temporary"
DEFAULT_SCHEMAS = frozenset({"public", "dbo"})


@dataclass(frozen=True)
class SourceSchema:
    """What is known of the database that a migration is translated for.

    Attributes:
        home: The default database and schema.
        preferred: dbt's sources and seeds. Of several tables with one name, such a one wins.
        enums: The labels of each named enum type.
        views: The query of each view, in `models_dialect`.
        models_dialect: That of the dbt project. Empty if it is the migration's.
        unloaded: The source's other relations, where `catalog` holds only those that were loaded.
        written_earlier: The tables that earlier pending migrations wrote, after the views were read.
        is_loaded: Whether a table with these columns is a loader's copy of another database's.
        engine_dialect: That of the sandbox which will run the statements.
    """

    catalog: Collection[Relation]
    columns: Callable[[Relation], Sequence[Column]]
    home: Relation
    preferred: Collection[Relation] = ()
    constraints: Callable[[Relation], Constraints] = lambda _: Constraints()
    enums: Mapping[str, Sequence[str]] = field(default_factory=dict)
    objects: SchemaObjects = field(default_factory=SchemaObjects)
    views: Mapping[Relation, str] = field(default_factory=dict)
    built_by_dbt: frozenset[Relation] = frozenset()
    models_dialect: str = ""
    unloaded: frozenset[Relation] = frozenset()
    written_earlier: frozenset[Relation] = frozenset()
    is_loaded: Callable[[Sequence[Column]], bool] = lambda _: False
    engine_dialect: str = "duckdb"


class Namespace:
    """`types` and `sequences` are keyed by their bare names in lower case."""

    def __init__(self, source: SourceSchema) -> None:
        self.source = source
        self.named: set[Relation] = set()
        self.types: dict[str, exp.DataType] = {
            name.lower(): enum_of(labels) for name, labels in source.enums.items()
        }
        self.views = dict(source.views)
        self.sequences: dict[str, Relation] = {}
        self.new_schemas: set[str] = set()
        self._search_path: list[str] = []
        self._spellings: dict[tuple[Relation, int], str] = {}
        self._working = source.home
        self._missed: list[tuple[str, list[str], int]] = []
        # A source table's columns are fetched only when a statement names it.
        self._tables: dict[Relation, TrackedTable | None] = {}
        # So that a statement costs the same however many tables there are.
        self._by_name: defaultdict[str, list[Relation]] = defaultdict(list)
        self._in_database: Counter[str] = Counter()
        self._in_schema: Counter[str] = Counter([source.home.key[1]])
        for relation in source.catalog:
            self._enter(relation, None)

    @property
    def relations(self) -> Collection[Relation]:
        return self._tables.keys()

    @property
    def tracked(self) -> list[TrackedTable]:
        return [table for table in self._tables.values() if table]

    def open_session(self, unqualified: Iterable[str]) -> None:
        """A file that names raw.payments as `payments` runs in raw, so its new tables belong there too."""
        self._search_path, self._working, self._spellings = [], self.source.home, {}
        for name in unqualified:
            if len(found := self._candidates([name])) == 1:
                self._working = found[0]
                return

    def use(self, schemas: Iterable[str]) -> bool:
        """Search those of the schemas that exist, and say whether there are any."""
        self._search_path = [schema for schema in schemas if self._has_schema(schema)]
        return bool(self._search_path)

    def table(self, parts: Sequence[str]) -> TrackedTable:
        if found := self.find(parts):
            return found
        wanted = ".".join(parts)
        known = {str(relation) if parts[1:] else relation.name: relation for relation in self._tables}
        near = matching(parts[-1:], self._tables) or [
            known[name] for name in get_close_matches(wanted.lower(), known, n=1)
        ]
        raise MigrationError(
            f"The source has no table {wanted}",
            remedy=f"Did you mean {near[0]}?" if near else "Check the name, and that --source is right.",
        )

    def find(self, parts: Sequence[str]) -> TrackedTable | None:
        found = self._candidates(parts)
        if len(found) > 1:
            choices = " or ".join(sorted(".".join(relation.parts) for relation in found))
            raise MigrationError(f"{'.'.join(parts)} could be {choices}", remedy="Write the table's schema.")
        if not found:
            return None
        self._require_one_spelling(found[0], parts)
        self.named.add(found[0])
        return self.at(found[0])

    def if_exists(self, parts: Sequence[str], line: int) -> TrackedTable | None:
        """As `find`, for a statement that goes ahead without the table."""
        found = self.find(parts)
        if found is None:
            local = self._local(parts)
            local = local if local[1:] else [*self._search_path[:1], *local]
            is_placed = len(local) > 1 and self._has_schema(local[-2])
            self._missed.append((".".join(parts), local[-2:] if is_placed else local[-1:], line))
        return found

    def require_none_mistaken(self) -> None:
        """A table that was taken to be absent must not be one that the models read under another name."""
        missed, self._missed = self._missed, []
        unnamed = set(self.source.preferred) - self.named if missed else set()
        for written, local, line in missed:
            for relation in matching(local, unnamed):
                raise MigrationError(
                    f"The source has no table {written}, but dbt reads {relation}, which this may mean",
                    line=line,
                    remedy="Check the name, and that --source is right.",
                )

    def at(self, relation: Relation) -> TrackedTable:
        table = self._tables[relation]
        if table is None:
            columns = [_source_column(column) for column in self.source.columns(relation)]
            table = self._tables[relation] = TrackedTable(relation, columns, origin=relation)
        return table

    def place(self, parts: Sequence[str], beside: Relation | None = None) -> Relation:
        """The full name for something new. A bare name goes `beside` a table, or in the working schema."""
        *qualifiers, name = self._local(parts)
        near = beside or self._working
        if not qualifiers:
            schema = self._search_path[0] if self._search_path and not beside else near.schema
            return Relation(near.database, schema, name)
        if (
            len(qualifiers) == 1
            and self._in_database[qualifiers[0].lower()]
            and not self._has_schema(qualifiers[0])
        ):
            return Relation(qualifiers[0], self.source.home.schema, name)
        return Relation(qualifiers[0] if qualifiers[1:] else near.database, qualifiers[-1], name)

    def add(self, table: TrackedTable) -> None:
        if table.relation in self._tables:
            raise MigrationError(
                f"{table.relation} already exists",
                remedy="If the migration has already been applied, set applied_through in court.yml.",
            )
        self._enter(table.relation, table)
        self.named.add(table.relation)

    def remove(self, table: TrackedTable) -> None:
        database, schema, name = table.relation.key
        del self._tables[table.relation]
        self._by_name[name].remove(table.relation)
        self._in_database[database] -= 1
        self._in_schema[schema] -= 1

    def _enter(self, relation: Relation, table: TrackedTable | None) -> None:
        database, schema, name = relation.key
        self._tables[relation] = table
        self._by_name[name].append(relation)
        self._in_database[database] += 1
        self._in_schema[schema] += 1

    def _candidates(self, parts: Sequence[str]) -> list[Relation]:
        parts = self._local(parts)
        namesakes = self._by_name.get(parts[-1].lower(), []) if parts else []
        found = matching(parts, namesakes)
        if len(parts) == 2 and not found:
            found = matching((parts[0], self.source.home.schema, parts[1]), namesakes)
        if len(parts) == 1:
            for schema in (TEMPORARY_SCHEMA, *self._search_path):
                if listed := [relation for relation in found if relation.key[1] == schema.lower()]:
                    found = listed
                    break
            else:
                found = [] if self._search_path else found
        tests: tuple[Callable[[Relation], bool], ...] = (
            lambda relation: relation in self.source.preferred or relation not in self.source.catalog,
            lambda relation: relation.key[:2] == self._working.key[:2],
            lambda relation: relation.key[0] == self.source.home.key[0] and len(parts) > 1,
        )
        for test in tests if found[1:] else ():
            found = list(filter(test, found)) or found
        return found

    def _local(self, parts: Sequence[str]) -> list[str]:
        """A name without the qualifiers that only production has: its database, and its default schema."""
        if len(parts) > 3:
            raise MigrationError(
                f"{'.'.join(parts)} has too many parts for a table's name", remedy="Mend it."
            )
        local = list(parts)
        if len(local) == 3 and not self._in_database[local[0].lower()]:
            del local[0]
        if len(local) > 1 and local[-2].lower() in DEFAULT_SCHEMAS and not self._has_schema(local[-2]):
            return local[-1:]
        return local

    def _require_one_spelling(self, relation: Relation, parts: Sequence[str]) -> None:
        """Two tables of production must not fall together when their qualifiers are left out."""
        for level, qualifier in enumerate(part.lower() for part in reversed(parts[:-1])):
            if len(parts) == 2 and qualifier == relation.key[0]:
                continue  # DuckDB's database.table
            first = self._spellings.setdefault((relation, level), qualifier)
            if first != qualifier:
                raise MigrationError(
                    f"{relation.name} is named under {first} and {qualifier}, but the source has only one",
                    remedy="Check that --source holds every table that the migration reads.",
                )

    def _has_schema(self, schema: str) -> bool:
        return bool(self._in_schema[schema.lower()]) or schema.lower() in self.new_schemas


def _source_column(column: Column) -> TrackedColumn:
    itself = Derivation(frozenset({column.name}), exp.column(column.name, quoted=True))
    return TrackedColumn(column.name, source_type(column.type), origin=column.name, derivation=itself)
