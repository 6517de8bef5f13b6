"""The cluster's own tables as a source. They are read where they are."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from pyspark.sql import DataFrame

from contract_court.engines.protocol import SandboxConfig
from contract_court.engines.sources.schema_objects import UNKNOWN_QUERY
from contract_court.engines.spark.cluster import Cluster
from contract_court.engines.spark.failures import SPARK_ERRORS, if_allowed, is_refusal
from contract_court.engines.spark.scratch_schema import SCRATCH_TABLE
from contract_court.sql.relations import Relation, quote

_HAS_NO_VIEWS = re.compile(r"MISSING_CATALOG_ABILITY\.VIEWS|does not support views")


class ClusterCatalog:
    """A manifest compiled for another warehouse may name a database that is no catalog here.

    The current catalog then stands in for it. Call every method while the cluster is `running`.
    """

    def __init__(self, cluster: Cluster, version: int | None) -> None:
        self._sql = cluster.sql
        self._current = cluster.spark.catalog.currentCatalog()
        self._version = version
        self._listed: set[str] = set()
        self._places: dict[Relation, Relation] = {}
        self._relations: dict[Relation, str | None] = {}

    def relations(self, config: SandboxConfig) -> Mapping[Relation, str | None]:
        """What the project's databases hold: a view's query, or None for a table. Ask before any `frame`.

        The catalogs that their views name are listed too, since a view there may lead back.
        """
        for database in dict.fromkeys((config.database, *config.databases)):
            if database and self._is_catalog(database):
                self._list(database, database)
            elif database == config.database:
                self._list(self._current, database)
        while named := self._named_by_views():
            for catalog in named:
                self._listed.add(catalog.lower())
                with if_allowed():
                    self._list(catalog, catalog)
        return self._relations

    def frame(self, relation: Relation) -> DataFrame:
        """A Delta table is held at one version, so that a write during the run is not taken for an effect."""
        name = self._places[relation].sql("`")
        version = self._version
        if version is None:
            with if_allowed():
                version = self._sql(f"DESCRIBE HISTORY {name} LIMIT 1").collect()[0]["version"]
        return self._sql(f"SELECT * FROM {name}" + ("" if version is None else f" VERSION AS OF {version:d}"))

    def _catalogs(self) -> list[str]:
        return [row[0] for row in self._sql("SHOW CATALOGS").collect()]

    def _is_catalog(self, name: str) -> bool:
        with if_allowed():
            self._sql(f"SHOW SCHEMAS IN {quote(name, '`')}").collect()
            # Spark loads a catalog at its first use, and takes an unknown one for a schema of the current.
            return name.lower() in map(str.lower, self._catalogs())
        return False

    def _named_by_views(self) -> list[str]:
        text = " ".join(filter(None, self._relations.values()))
        return [
            name
            for name in (self._catalogs() if text else ())
            if name.lower() not in self._listed and re.search(rf"(?i)(?<!\w){re.escape(name)}`?\s*\.", text)
        ]

    def _list(self, catalog: str, database: str) -> None:
        self._listed.add(catalog.lower())
        with self._using(catalog):
            for [listed] in self._sql(f"SHOW SCHEMAS IN {quote(catalog, '`')}").collect():
                if (schema := listed.strip("`")).lower() != "information_schema":
                    for name, query in self._queries(Relation(catalog, schema, "")).items():
                        self._places[Relation(database, schema, name)] = Relation(catalog, schema, name)
                        self._relations[Relation(database, schema, name)] = query

    @contextmanager
    def _using(self, catalog: str) -> Iterator[None]:
        """Databricks lists the views of the current catalog only."""
        is_switched = False
        if catalog.lower() != self._current.lower():
            with if_allowed():
                self._sql(f"SET CATALOG {quote(catalog, '`')}")
                is_switched = True
        try:
            yield
        finally:
            if is_switched:
                self._sql(f"SET CATALOG {quote(self._current, '`')}")

    def _queries(self, schema: Relation) -> dict[str, str | None]:
        """There are none if the schema is closed to this user."""
        tables: set[str] = set()
        with if_allowed():
            tables = self._names("TABLES", schema)
        try:
            views = unsure = self._names("VIEWS", schema)
        except SPARK_ERRORS as error:
            if not is_refusal(error):
                raise
            views, unsure = set(), set() if _HAS_NO_VIEWS.search(str(error)) else tables
        return {
            name: self._query(Relation(schema.database, schema.schema, name), name in views)
            if name in unsure
            else None
            for name in tables | views
        }

    def _names(self, kind: str, schema: Relation) -> set[str]:
        rows = self._sql(f"SHOW {kind} IN {schema.sql('`')}").collect()
        return {row[1] for row in rows if not row[2] and not SCRATCH_TABLE.fullmatch(row[1])}

    def _query(self, relation: Relation, is_view: bool) -> str | None:
        """Only what is seen to be a table is taken for one."""
        details: dict[str, str] = {}
        with if_allowed():
            rows = self._sql(f"DESCRIBE EXTENDED {relation.sql('`')}").collect()
            # The columns come first, and may have any name.
            starts = (place for place, row in enumerate(rows) if row[0].startswith("# Detailed"))
            details = {row[0]: row[1] for row in rows[max(starts, default=len(rows)) :]}
        if is_view or "View Text" in details or "VIEW" in details.get("Type", "VIEW").upper():
            return details.get("View Text") or UNKNOWN_QUERY
        return None
