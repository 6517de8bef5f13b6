"""The diff's SQL for Spark."""

from collections.abc import Sequence

from sqlglot import exp

from contract_court.engines.comparison import Side, column_on
from contract_court.engines.grouped_diff import FEW_ROWS, GroupedDiffQueries
from contract_court.engines.pairing import Pair, digits
from contract_court.engines.spark.cluster import Cluster, Rows
from contract_court.sql.relations import Table, quote

_JSON = "map('ignoreNullFields', 'false', 'timestampFormat', '{0}', 'timestampNTZFormat', '{0}')".format(
    "yyyy-MM-dd HH:mm:ss.SSSSSS"
)


class SparkDiffQueries(GroupedDiffQueries):
    def __init__(self, cluster: Cluster, pairs: Sequence[Pair], before: Table, after: Table) -> None:
        super().__init__(pairs, before.handle, after.handle, max(before.rows, after.rows))
        self._cluster = cluster

    def run(self, sql: str) -> Rows:
        return self._cluster.run(sql)

    def subquery(self, query: str) -> str:
        """A few rows are put in one partition, which needs no shuffle: one job of one task does it all."""
        return f"(SELECT /*+ COALESCE(1) */ * FROM ({query}))" if self.rows <= FEW_ROWS else f"({query})"

    def column(self, pair: Pair, side: Side) -> str:
        return quote(column_on(pair, side).name, "`")

    def value(self, pair: Pair, side: Side) -> str:
        name, type_ = self.column(pair, side), column_on(pair, side).type
        if pair.inexact:
            return f"CAST({name} AS DOUBLE) + 0D"
        if pair.type == "VARCHAR" and pair.numeric:
            return rf"regexp_replace(CAST({name} AS STRING), r'(\.\d*[1-9])0+$|\.0+$', '$1')"
        if "MAP(" in type_ or "VARIANT" in type_:
            return f"IF({name} IS NULL, NULL, to_json(array({name}), {_JSON}))"
        if pair.type in ("VARCHAR", "INTERVAL"):
            return f"CAST(CAST({name} AS STRING) AS BINARY)"
        if type_ == pair.type:
            return name
        return f"CAST({name} AS {exp.DataType.build(pair.type, dialect='duckdb').sql('spark')})"

    def text(self, value: str) -> str:
        return f"CAST({value} AS STRING)"

    def double(self, value: str) -> str:
        return f"CAST({value} AS DOUBLE)"

    def coarse(self, double: str) -> str:
        return f"CAST({double} AS FLOAT)"

    def hashed(self, values: Sequence[str]) -> str:
        return f"CAST(xxhash64({', '.join(values)}) AS DECIMAL(20, 0))"

    def total(self, pair: Pair, side: Side) -> str:
        name, exact = self.column(pair, side), digits(column_on(pair, side).type)
        summed = f"CAST({name} AS DECIMAL(28, {exact[1]}))" if exact and sum(exact) <= 28 else None
        return self.double(f"try_sum({summed or self.double(name)})")

    def fits_double(self, column: str) -> str:
        return f"try_cast({self.double(column)} AS BIGINT) <=> {column}"
