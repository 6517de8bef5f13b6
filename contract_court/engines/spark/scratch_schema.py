"""Tables in a schema that the user names, for compute that refuses checkpoints.

A run's tables have its id in their names and in a property, and go when it closes. If it is killed, its
janitor drops them. If that dies too, the run's lease ends, and the next run drops them.
"""

import re
import secrets
import threading
import time
from collections import defaultdict
from contextlib import suppress
from itertools import count

from pyspark.sql import DataFrame, SparkSession

from contract_court.engines.protocol import Failure
from contract_court.engines.spark.failures import SPARK_ERRORS, QueryFailed, describe, if_allowed
from contract_court.engines.spark.janitor import Janitor
from contract_court.engines.spark.stored_types import restored, storable
from contract_court.errors import CourtError
from contract_court.sql.relations import Relation, quote

SCRATCH_TABLE = re.compile(r"contract_court_([0-9a-f]{16})_(\d+|lease)")

_RUN, _UNTIL = "contract_court.run", "contract_court.until"
_LEASE_SECONDS = 30 * 60
_RENEWAL_SECONDS = 5 * 60
_PART = r"(`[^`]+`|[^.`\s]+)"
_SCHEMA = re.compile(rf"(?:{_PART}\.)?{_PART}")
_REMEDY = "Set spark_scratch_schema to CATALOG.SCHEMA: one that exists, and in which you may create tables."


class ScratchSchema:
    """Its methods raise Spark's errors."""

    def __init__(self, spark: SparkSession, remote: str, name: str) -> None:
        parts = _SCHEMA.fullmatch(name.strip())
        if parts is None:
            raise CourtError(f"{name!r} is not the name of a schema", remedy=_REMEDY)
        catalog = parts[1].strip("`") if parts[1] else spark.catalog.currentCatalog()
        self._spark = spark
        self._schema = Relation(catalog, parts[2].strip("`"), "").sql("`")
        self._run = secrets.token_hex(8)
        self._serial = count()
        self._closed = threading.Event()
        # Leases go by the cluster's clock, since those of two clients may differ.
        self._clock_offset = spark.sql("SELECT unix_timestamp()").collect()[0][0] - time.time()
        self._renewer = threading.Thread(target=self._keep_lease, name="lease", daemon=True)
        self._janitor = Janitor(remote, spark.session_id, self._schema, self._run)  # type: ignore[attr-defined]
        try:
            self._take_lease()
        except SPARK_ERRORS as error:
            self._janitor.dismiss()
            raise CourtError(f"No table can be made in {name}: {describe(error)}", remedy=_REMEDY) from None
        self._renewer.start()

    def drop_abandoned(self) -> None:
        """Drop the tables of runs whose lease has ended, as far as this user may."""
        for run, tables in _tables_by_run(self._spark, self._schema).items():
            with if_allowed():
                if run != self._run and not self._has_lease(run):
                    _drop_tables(self._spark, run, tables)

    def store(self, frame: DataFrame) -> tuple[str, DataFrame]:
        """A new table with the frame's rows, and a frame like it that reads them."""
        schema, name = frame.schema, f"contract_court_{self._run}_{next(self._serial)}"
        table, view = f"{self._schema}.{name}", f"{name}_rows"
        storable(frame).createTempView(view)
        try:
            self._spark.sql(
                f"CREATE TABLE {table} TBLPROPERTIES ('{_RUN}' = '{self._run}') AS SELECT * FROM {view}"
            )
            return table, restored(self._spark.sql(f"SELECT * FROM {table}"), schema)
        except SPARK_ERRORS as error:
            # Only what fails without the write too is the query's own fault.
            self._spark.sql(f"SELECT max(length(CAST(struct(*) AS STRING))) FROM {view}").collect()
            cause = f"its rows could not be kept in spark_scratch_schema: {describe(error)}"
            raise QueryFailed(Failure("limit", cause)) from error
        finally:
            with suppress(*SPARK_ERRORS):
                self._spark.catalog.dropTempView(view)

    def drop(self, table: str) -> None:
        self._spark.sql(f"DROP TABLE IF EXISTS {table}")

    def close(self) -> None:
        self._closed.set()
        self._renewer.join()
        try:
            drop_run(self._spark, self._schema, self._run)
        except BaseException:
            self._janitor.call()
            raise
        self._janitor.dismiss()

    def _lease(self, run: str) -> str:
        return f"{self._schema}.contract_court_{run}_lease"

    def _take_lease(self) -> str:
        until = round(time.time() + self._clock_offset + _LEASE_SECONDS)
        properties = f"TBLPROPERTIES ('{_RUN}' = '{self._run}', '{_UNTIL}' = '{until}')"
        self._spark.sql(f"CREATE TABLE IF NOT EXISTS {self._lease(self._run)} (unused INT) {properties}")
        return properties

    def _keep_lease(self) -> None:
        while not self._closed.wait(_RENEWAL_SECONDS):
            with suppress(*SPARK_ERRORS):
                self._spark.sql(f"ALTER TABLE {self._lease(self._run)} SET {self._take_lease()}")

    def _has_lease(self, run: str) -> bool:
        """A lease is made before a run's other tables, and dropped after them."""
        try:
            until = _properties(self._spark, self._lease(run)).get(_UNTIL, "")
        except SPARK_ERRORS as error:
            if "TABLE_OR_VIEW_NOT_FOUND" in str(error):
                return False
            raise
        return not until.isdecimal() or int(until) > time.time() + self._clock_offset


def drop_run(spark: SparkSession, schema: str, run: str) -> None:
    """The schema is listed, since a write that was interrupted may still have made its table."""
    _drop_tables(spark, run, _tables_by_run(spark, schema)[run])


def _tables_by_run(spark: SparkSession, schema: str) -> defaultdict[str, list[str]]:
    """The tables that are named like ours, each run's lease last."""
    found = defaultdict(list)
    for name in sorted(row[1] for row in spark.sql(f"SHOW TABLES IN {schema}").collect() if not row[2]):
        if ours := SCRATCH_TABLE.fullmatch(name):
            found[ours[1]].append(f"{schema}.{quote(name, '`')}")
    return found


def _drop_tables(spark: SparkSession, run: str, tables: list[str]) -> None:
    for table in tables:
        with if_allowed():
            if _properties(spark, table).get(_RUN) == run:
                spark.sql(f"DROP TABLE IF EXISTS {table}")


def _properties(spark: SparkSession, table: str) -> dict[str, str]:
    return {row[0]: row[1] for row in spark.sql(f"SHOW TBLPROPERTIES {table}").collect()}
