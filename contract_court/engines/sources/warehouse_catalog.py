"""The tables and views of a cloud warehouse that a project can reach."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import partial

import sqlglot
from sqlglot import exp
from sqlglot.optimizer.scope import traverse_scope

from contract_court.engines.protocol import SandboxConfig
from contract_court.engines.sources.schema_objects import UNKNOWN_QUERY
from contract_court.engines.sources.warehouse import StoredRelation, WildcardWarehouse
from contract_court.engines.sources.warehouse_session import WarehouseSession
from contract_court.errors import CourtError
from contract_court.sql.relations import Relation
from contract_court.sql.translation.inference import named_tables

Schema = tuple[str, str]

# The warehouse's own, which no listing shows and which read no table of the user's.
_BUILT_IN = re.compile(r"(^|\.)(information_schema\.|(dual|__tables__)$)", re.IGNORECASE)


class WarehouseCatalog:
    """It lists the project's schemas, and then those that their views read, until no more are named.

    Only the project's own must be open to the role. A view is often there to keep what it reads closed.
    """

    def __init__(self, session: WarehouseSession, config: SandboxConfig) -> None:
        self._session = session
        self._config = config
        self._stored: dict[Relation, list[Relation]] = {}
        self._listed: set[Schema] = set()
        self._reads: dict[Relation, set[Relation]] = {}
        self.calls: dict[Relation, set[str]] = {}
        self.queries: dict[Relation, str | None] = {}
        self._list({*config.schemas, (config.database, config.schema)}, is_required=True)
        while schemas := self._unlisted({*config.guessed_schemas, *self._schemas_of_views()}):
            for schema in schemas:
                self._list([schema], is_required=False)
        self._add_wildcards()
        known = {*self.queries, *config.built, *config.seeds}
        # What the role can't see may itself be a view of any table.
        self.queries.update((view, UNKNOWN_QUERY) for view, read in self._reads.items() if read - known)

    def stored_as(self, relation: Relation) -> Relation:
        """The warehouse's own spelling."""
        found = self._stored[relation]
        if len(found) > 1:
            names = " and ".join(each.sql() for each in found)
            address = self._session.warehouse.address
            raise CourtError(f"{names} differ only in letter case", file=address, remedy="Rename one.")
        return found[0]

    def sees_through(self, relation: Relation) -> bool:
        """Whether all that it reads is known. Outside the listed schemas, that holds only for a table."""
        if (
            relation in self._config.built
            or relation in self._config.seeds
            or _BUILT_IN.search(str(relation))
        ):
            return True
        if relation not in self.queries:
            listing = partial(self._session.warehouse.relations, relation.database, [relation.schema])
            found: Sequence[StoredRelation] = self._session.call_if_allowed(str(relation), listing, ())
            return any(each.relation == relation and not each.is_view for each in found)
        beneath = {relation}
        while more := beneath.union(*(self._reads.get(view, ()) for view in beneath)) - beneath:
            beneath |= more
        return all(self.queries.get(each) != UNKNOWN_QUERY for each in beneath.difference(self._config.built))

    def _schemas_of_views(self) -> set[Schema]:
        return {(table.database, table.schema) for read in self._reads.values() for table in read}

    def _unlisted(self, schemas: Iterable[Schema]) -> list[Schema]:
        full = ((database or self._config.database, name) for database, name in sorted(schemas) if name)
        return [each for each in full if (each[0].lower(), each[1].lower()) not in self._listed]

    def _list(self, schemas: Iterable[Schema], is_required: bool) -> None:
        by_database: dict[str, dict[str, Schema]] = {}
        for database, name in self._unlisted(schemas):
            self._listed.add((database.lower(), name.lower()))
            by_database.setdefault(database.lower(), {}).setdefault(name.lower(), (database, name))
        for wanted in by_database.values():
            databases, names = zip(*wanted.values(), strict=True)
            what = f"the list of tables in {databases[0]}"
            listing = partial(self._session.warehouse.relations, databases[0], names)
            if is_required:
                found = self._session.call(what, listing)
            else:
                found = self._session.call_if_allowed(what, listing, otherwise=())
            for stored in found:
                if stored.relation.key[1] in wanted:
                    self._add(stored)

    def _add_wildcards(self) -> None:
        if isinstance(warehouse := self._session.warehouse, WildcardWarehouse):
            named = self._config.wildcards.union(*self._reads.values()) - self.queries.keys()
            for pattern in sorted(named, key=lambda relation: relation.key):
                if pattern.name.endswith("*") and (found := warehouse.wildcard(pattern)):
                    self._add(found)

    def _add(self, stored: StoredRelation) -> None:
        relation = stored.relation
        self._stored.setdefault(relation, []).append(relation)
        self.queries[relation] = UNKNOWN_QUERY if stored.is_view else None
        # The project has the query of each view that dbt builds.
        if not stored.is_view or relation in self._config.built:
            return
        if callable(stored.definition):
            what, hidden = f"the definition of {relation}", StoredRelation(relation, is_view=True)
            stored = self._session.call_if_allowed(what, stored.definition, otherwise=hidden)
        with suppress(sqlglot.errors.SqlglotError, RecursionError):
            self._add_query(stored)

    def _add_query(self, view: StoredRelation) -> None:
        assert isinstance(view.definition, str)
        dialect = self._config.dialect
        query = _query_of(view.definition, dialect, keeps_surplus=bool(view.fixed_width))
        if query is None:
            return
        tables = qualify(query, view.home or (view.relation.database, view.relation.schema), dialect)
        if view.fixed_width and any(select.is_star for select in query.find_all(exp.Select)):
            nothing = exp.select(*[exp.null() for _ in range(view.fixed_width)]).where(exp.false())
            query = exp.select("*").from_(query.subquery("declared")).union(nothing, distinct=False)
        self.queries[view.relation] = query.sql(dialect)
        self.calls[view.relation] = unknown_calls(query)
        self._reads[view.relation] = {table for table in tables if not _BUILT_IN.search(str(table))}


def _query_of(definition: str, dialect: str, keeps_surplus: bool) -> exp.Query | None:
    """A view's query, with the names that its CREATE statement lists. Surplus columns are those past them."""
    statement = sqlglot.parse_one(definition, read=dialect)
    query = statement.expression if isinstance(statement, exp.Create) else statement
    query = query.unnest() if isinstance(query, exp.Subquery) else query
    if not isinstance(query, exp.Query):
        return None
    header = statement.this if isinstance(statement, exp.Create) else None
    listed = header.expressions if isinstance(header, exp.Schema) else []
    names = [each if isinstance(each, exp.Identifier) else each.this for each in listed]
    if not names or [name.name.lower() for name in names] == [name.lower() for name in query.named_selects]:
        return query
    alias = exp.TableAlias(this=exp.to_identifier("listed"), columns=names)
    shown: list[exp.Expr] = [exp.Star()] if keeps_surplus else [exp.column(name) for name in names]
    return exp.select(*shown).from_(exp.Subquery(this=query, alias=alias))


def qualify(query: exp.Query, home: Schema, dialect: str) -> set[Relation]:
    """Give each table its database and schema, and return them all."""
    arrays = _outer_arrays(query) if dialect == "bigquery" else set()
    tables = [table for table in named_tables(query) if id(table) not in arrays]
    for table in tables:
        for part, name in zip(("catalog", "db"), home, strict=True):
            if name and not table.text(part):
                table.set(part, exp.to_identifier(name, quoted=True))
    return {Relation(table.catalog, table.db, table.name) for table in tables}


def unknown_calls(query: exp.Query) -> set[str]:
    """The bare names, in lower case, of the functions that are not known as the dialect's own."""
    return {call.name.lower() for call in query.find_all(exp.Anonymous)}


def _outer_arrays(query: exp.Query) -> set[int]:
    """The ids of names such as `o.items` in a subquery's FROM, where `o` is a source of a query around it."""
    found: set[int] = set()
    for scope in traverse_scope(query):
        inner, aliases = scope, set[str]()
        while inner.is_subquery and inner.parent:
            inner = inner.parent
            aliases.update(map(str.lower, inner.selected_sources))
        found.update(
            id(table) for table in scope.tables if table.db and table.parts[0].name.lower() in aliases
        )
    return found
