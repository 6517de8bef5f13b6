"""The sandbox protocol on Spark: the source stays where it is, and so do the rows."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager

from pyspark.sql import DataFrame

from contract_court.engines.comparison import compare_tables
from contract_court.engines.differences import TableDiff
from contract_court.engines.duck.sandbox import OpenReader
from contract_court.engines.pairing import pair_columns
from contract_court.engines.protocol import Failure, Sample, SandboxConfig, Statement
from contract_court.engines.sources.reader import Constraints
from contract_court.engines.sources.schema_objects import SchemaObjects
from contract_court.engines.spark.catalog import ClusterCatalog
from contract_court.engines.spark.cluster import Cluster
from contract_court.engines.spark.compare import SparkDiffQueries
from contract_court.engines.spark.failures import QueryFailed
from contract_court.engines.spark.migrate import ViewMigration
from contract_court.engines.spark.queries import NATIVE_DIALECTS, plan
from contract_court.engines.spark.staging import Staging
from contract_court.engines.spark.types import columns_of
from contract_court.errors import CourtError
from contract_court.sql.relations import Column, Relation, Table, quote

_SAMPLE_STEPS = 1_000_000


class SparkSandbox:
    """Without `open_reader`, the source is the cluster's catalog. `version` is that of its Delta tables."""

    dialect = "spark"
    # Most of a small job's time goes on planning and waiting, so several run well at once.
    workers = 4

    def __init__(
        self,
        config: SandboxConfig,
        open_reader: OpenReader | None = None,
        remote: str | None = None,
        version: int | None = None,
        scratch_schema: str | None = None,
    ) -> None:
        self._config = config
        self._frames: dict[Relation, DataFrame] = {}
        self._constraints: dict[Relation, Constraints] = {}
        self._built: set[str] = set()
        with ExitStack() as opened:
            self._cluster = Cluster(config, remote, scratch_schema)
            opened.callback(self._cluster.close)
            self._staging = Staging(self._cluster, config, open_reader)
            opened.callback(self._staging.close)
            with self._reading("The cluster's catalog"):
                self._catalog = None if open_reader else ClusterCatalog(self._cluster, version)
                listed = self._catalog.relations(config) if self._catalog else {}
            self._opened = opened.pop_all()
        self.engine = f"spark {self._cluster.version}"
        self._in_cluster = {r: view for r, view in listed.items() if r not in config.external}

    def catalog(self) -> Mapping[Relation, str | None]:
        return {**self._staging.reader.catalog(), **self._in_cluster}

    def columns(self, relation: Relation) -> tuple[Column, ...]:
        with self._reading(str(relation)):
            return columns_of(self._frame(relation).schema)

    def constraints(self, relation: Relation) -> Constraints:
        if relation not in self._in_cluster:
            return self._staging.reader.constraints(relation)
        with self._reading(str(relation)):
            fields = self._frame(relation).schema.fields
        return Constraints(not_null=tuple(field.name for field in fields if not field.nullable))

    def schema_objects(self, called: Collection[str]) -> SchemaObjects:
        return self._staging.reader.schema_objects(called)

    def enums(self) -> Mapping[str, tuple[str, ...]]:
        return self._staging.reader.enums()

    def load(self, relations: Collection[Relation], sample: Sample | None = None) -> Mapping[Relation, Table]:
        tables = {}
        for relation in relations:
            self._constraints[relation] = self.constraints(relation)
            with self._reading(str(relation)):
                frame = self._frame(relation)
                if sample and relation in sample.keys:
                    key = quote(sample.keys[relation], "`")
                    drawn = f"pmod(xxhash64(CAST({key} AS STRING)), {_SAMPLE_STEPS})"
                    frame = frame.where(f"{drawn} < {round(sample.share * _SAMPLE_STEPS)}")
                tables[relation] = self._cluster.view(frame)
        return tables

    def seal(self) -> None:
        self._staging.release()

    def migrate(
        self, statements: Sequence[Statement], tables: Mapping[Relation, Table], writes: Collection[Relation]
    ) -> Mapping[Relation, Table]:
        self._cluster.keep(tables.values())
        return ViewMigration(self._cluster, self._config, tables, writes, self._constraints).apply(statements)

    def build(
        self, sql: str, inputs: Mapping[Relation, Table], dialect: str | None = None
    ) -> Table | Failure:
        dialect = dialect or self._config.dialect
        try:
            with self._cluster.running(transpiled=dialect not in NATIVE_DIALECTS):
                table = self._cluster.store(plan(self._cluster, self._config, sql, inputs, dialect))
        except QueryFailed as error:
            return error.failure
        self._built.add(table.handle)
        return table

    def compare(
        self, before: Table, after: Table, renames: Mapping[str, str] | None = None, brief: bool = False
    ) -> TableDiff | Failure:
        if self._cluster.inexact and after.handle in self._built:
            return Failure("unsupported", self._cluster.inexact)
        pairs, shape = pair_columns(before, after, renames)
        queries = SparkDiffQueries(self._cluster, pairs, before, after)
        try:
            return compare_tables(pairs, shape, queries, brief=brief)
        except QueryFailed as error:
            # The queries are ours, so whatever went wrong says nothing about the model.
            return Failure("limit" if error.failure.kind == "limit" else "unsupported", error.failure.message)

    def fetch(self, table: Table, limit: int) -> list[tuple[object, ...]]:
        try:
            return self._cluster.run(f"SELECT * FROM {table.handle} LIMIT {limit:d}")
        except QueryFailed as error:
            raise CourtError(str(error), remedy="Check the cluster, and run this again.") from error

    def drop(self, tables: Collection[Table]) -> None:
        for table in tables:
            self._cluster.drop(table.handle)

    def close(self) -> None:
        self._opened.close()

    def _frame(self, relation: Relation) -> DataFrame:
        if relation not in self._frames:
            source = self._catalog if self._catalog and relation in self._in_cluster else self._staging
            self._frames[relation] = source.frame(relation)
        return self._frames[relation]

    @contextmanager
    def _reading(self, what: str) -> Iterator[None]:
        try:
            with self._cluster.running():
                yield
        except QueryFailed as error:
            raise CourtError(
                f"{what} cannot be read: {error}",
                remedy="Check the cluster, and that it can be queried there.",
            ) from error
