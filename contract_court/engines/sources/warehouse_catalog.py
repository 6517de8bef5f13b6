"""The tables and views of a cloud warehouse that a project can reach."""

from collections.abc import Collection, Iterable, Iterator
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

Schema = tuple[str, str]


class WarehouseCatalog:
    """It lists the project's schemas, and then those that their views read, until no more are named."""

    def __init__(self, session: WarehouseSession, config: SandboxConfig) -> None:
        self._session = session
        self._config = config
        self._stored: dict[Relation, list[Relation]] = {}
        self._listed: set[Schema] = set()
        self.queries: dict[Relation, str | None] = {}
        self._wildcards = set(config.wildcards)
        schemas: Collection[Schema] = {*config.schemas, (config.database, config.schema)}
        while schemas:
            schemas = {schema for stored in list(self._list(schemas)) for schema in self._add(stored)}
        if isinstance(session.warehouse, WildcardWarehouse):
            for pattern in sorted(self._wildcards - self.queries.keys(), key=lambda relation: relation.key):
                if found := session.warehouse.wildcard(pattern):
                    self._add(found)

    def stored_as(self, relation: Relation) -> Relation:
        """The warehouse's own spelling."""
        found = self._stored[relation]
        if len(found) > 1:
            names = " and ".join(each.sql() for each in found)
            address = self._session.warehouse.address
            raise CourtError(f"{names} differ only in letter case", file=address, remedy="Rename one.")
        return found[0]

    def _list(self, schemas: Iterable[Schema]) -> Iterator[StoredRelation]:
        unlisted: dict[str, list[Schema]] = {}
        for written, schema in sorted(schemas):
            database = written or self._config.database
            if schema and (key := (database.lower(), schema.lower())) not in self._listed:
                self._listed.add(key)
                unlisted.setdefault(key[0], []).append((database, schema))
        for pairs in unlisted.values():
            database, names = pairs[0][0], [schema for _, schema in pairs]
            listing = partial(self._session.warehouse.relations, database, names)
            wanted = {name.lower() for name in names}
            found = self._session.call(f"the list of tables in {database}", listing)
            yield from (stored for stored in found if stored.relation.key[1] in wanted)

    def _add(self, stored: StoredRelation) -> set[Schema]:
        """Gives the schemas that it reads, if it is a view."""
        relation = stored.relation
        self._stored.setdefault(relation, []).append(relation)
        self.queries[relation] = UNKNOWN_QUERY if stored.is_view else None
        # The project has the query of each view that dbt builds.
        if not stored.is_view or relation in self._config.built:
            return set()
        if callable(stored.definition):
            stored = self._session.call(f"the definition of {relation}", stored.definition)
        assert isinstance(stored.definition, str)
        query = _query_of(stored.definition, self._config.dialect, keeps_surplus=bool(stored.fixed_width))
        if query is None:
            return set()
        tables = _qualify(query, stored.home or (relation.database, relation.schema))
        if stored.fixed_width and any(select.is_star for select in query.find_all(exp.Select)):
            nothing = exp.select(*[exp.null() for _ in range(stored.fixed_width)]).where(exp.false())
            query = exp.select("*").from_(query.subquery("declared")).union(nothing, distinct=False)
        self.queries[relation] = query.sql(self._config.dialect)
        self._wildcards.update(table for table in tables if table.name.endswith("*"))
        return {(table.database, table.schema) for table in tables}


def _query_of(definition: str, dialect: str, keeps_surplus: bool) -> exp.Query | None:
    """A view's query, with the names that its CREATE statement lists. Surplus columns are those past them."""
    try:
        statement = sqlglot.parse_one(definition, read=dialect)
        query = statement.expression if isinstance(statement, exp.Create) else statement
        if not isinstance(query, exp.Query):
            return None
        query = query.unnest() if isinstance(query, exp.Subquery) else query
        traverse_scope(query)
    except sqlglot.errors.SqlglotError:
        return None
    assert isinstance(query, exp.Query)
    header = statement.this if isinstance(statement, exp.Create) else None
    listed = header.expressions if isinstance(header, exp.Schema) else []
    names = [each if isinstance(each, exp.Identifier) else each.this for each in listed]
    if not names or [name.name.lower() for name in names] == [name.lower() for name in query.named_selects]:
        return query
    alias = exp.TableAlias(this=exp.to_identifier("listed"), columns=names)
    shown: list[exp.Expr] = [exp.Star()] if keeps_surplus else [exp.column(name) for name in names]
    return exp.select(*shown).from_(exp.Subquery(this=query, alias=alias))


def _qualify(query: exp.Query, home: Schema) -> set[Relation]:
    """Give each table its database and schema, and return them all."""
    tables = set()
    for scope in traverse_scope(query):
        for table in scope.sources.values():
            if isinstance(table, exp.Table) and isinstance(table.this, exp.Identifier):
                for part, name in zip(("catalog", "db"), home, strict=True):
                    if name and not table.text(part):
                        table.set(part, exp.to_identifier(name, quoted=True))
                tables.add(Relation(table.catalog, table.db, table.name))
    return tables
