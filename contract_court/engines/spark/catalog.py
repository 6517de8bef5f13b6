"""The cluster's own tables as a source. They are read where they are."""

from collections.abc import Mapping
from contextlib import suppress

from pyspark.errors import AnalysisException, UnsupportedOperationException
from pyspark.sql import DataFrame

from contract_court.engines.protocol import SandboxConfig
from contract_court.engines.spark.cluster import Cluster
from contract_court.sql.relations import Relation, quote


class ClusterCatalog:
    """A manifest compiled for another warehouse may name a database that is no catalog here.

    The current catalog then stands in for it. Call every method while the cluster is `running`.
    """

    def __init__(self, cluster: Cluster, version: int | None) -> None:
        self._spark = cluster.spark
        self._version = version
        self._places: dict[Relation, Relation] = {}
        self._relations: dict[Relation, str | None] = {}

    def relations(self, config: SandboxConfig) -> Mapping[Relation, str | None]:
        """What the project's databases hold: a view's query, or None for a table. Ask before any `frame`."""
        for database in dict.fromkeys((config.database, *config.databases)):
            if database and self._is_catalog(database):
                self._list(database, database)
            elif database == config.database:
                self._list(self._spark.catalog.currentCatalog(), database)
        return self._relations

    def frame(self, relation: Relation) -> DataFrame:
        """A Delta table is held at one version, so that a write during the run is not taken for an effect."""
        name = self._places[relation].sql("`")
        version = self._version
        if version is None:
            with suppress(AnalysisException, UnsupportedOperationException):
                version = self._spark.sql(f"DESCRIBE HISTORY {name} LIMIT 1").collect()[0]["version"]
        return self._spark.sql(
            f"SELECT * FROM {name}" + ("" if version is None else f" VERSION AS OF {version:d}")
        )

    def _is_catalog(self, name: str) -> bool:
        try:
            self._spark.sql(f"SHOW SCHEMAS IN {quote(name, '`')}").collect()
        except AnalysisException:
            return False
        # Spark loads a catalog at its first use, and takes an unknown one for a schema of the current one.
        return name.lower() in {row[0].lower() for row in self._spark.sql("SHOW CATALOGS").collect()}

    def _list(self, catalog: str, database: str) -> None:
        for [listed] in self._spark.sql(f"SHOW SCHEMAS IN {quote(catalog, '`')}").collect():
            schema = listed.strip("`")
            if schema.lower() == "information_schema":
                continue
            views = self._names("VIEWS", Relation(catalog, schema, ""))
            for name in self._names("TABLES", Relation(catalog, schema, "")) | views:
                relation, place = Relation(database, schema, name), Relation(catalog, schema, name)
                self._places[relation] = place
                self._relations[relation] = self._view_text(place) if name in views else None

    def _names(self, kind: str, schema: Relation) -> set[str]:
        """None, if the schema is closed to this user or its catalog has no views."""
        with suppress(AnalysisException):
            return {
                row[1] for row in self._spark.sql(f"SHOW {kind} IN {schema.sql('`')}").collect() if not row[2]
            }
        return set()

    def _view_text(self, view: Relation) -> str | None:
        details = self._spark.sql(f"DESCRIBE EXTENDED {view.sql('`')}").collect()
        return next((row[1] for row in reversed(details) if row[0] == "View Text"), None)
