"""From a query in any dialect to a Spark DataFrame over the sandbox's tables."""

from collections.abc import Mapping
from contextlib import suppress

from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame

from contract_court.engines.protocol import Failure, SandboxConfig
from contract_court.engines.spark.cluster import Cluster
from contract_court.engines.spark.failures import QueryFailed
from contract_court.engines.spark.query_text import prepare
from contract_court.engines.transpile import transpile
from contract_court.sql.relations import Relation, Table

NATIVE_DIALECTS = ("spark", "databricks")


def plan(
    cluster: Cluster, config: SandboxConfig, sql: str, inputs: Mapping[Relation, Table], dialect: str
) -> DataFrame:
    """Nothing is computed yet. Call it while the cluster is `running`."""
    carried = transpile(
        sql, dialect, "spark", {relation: table.columns for relation, table in inputs.items()}
    )
    views = {relation: table.handle for relation, table in inputs.items()}
    texts = carried if isinstance(carried, Failure) else prepare(carried, views, config)
    if isinstance(texts, Failure):
        raise QueryFailed(texts)
    for text in texts[:-1]:
        with suppress(AnalysisException):
            return cluster.sql(text)
    return cluster.sql(texts[-1])
