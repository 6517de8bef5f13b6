"""One Spark session: its views, its queries and their time limit."""

import secrets
import threading
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from typing import Any

from pyspark import StorageLevel
from pyspark.sql import DataFrame

from contract_court.engines.protocol import Failure, SandboxConfig
from contract_court.engines.spark.connect import active, end_session, open_spark, shown
from contract_court.engines.spark.failures import SPARK_ERRORS, QueryFailed, describe, failure, if_allowed
from contract_court.engines.spark.scratch_schema import ScratchSchema
from contract_court.engines.spark.session_settings import set_semantics, stop_substitution
from contract_court.engines.spark.types import columns_of
from contract_court.errors import CourtError
from contract_court.sql.relations import Table

Rows = list[tuple[Any, ...]]


class Cluster:
    """Its views and checkpoints end with the session, even if this process is killed.

    `scratch_schema` is used only if checkpoints are refused. `inexact` is empty unless a setting that
    results depend on was refused, and then says which.
    """

    def __init__(self, config: SandboxConfig, remote: str | None, scratch_schema: str | None = None) -> None:
        self.spark = open_spark(remote, config.memory_limit)
        self.remote = remote is not None
        self._seconds = config.query_seconds
        self._prefix = f"court_{secrets.token_hex(8)}"
        self._serial = count()
        self._views: set[str] = set()
        self._scratch: ScratchSchema | None = None
        self._scratch_tables: dict[str, str] = {}
        self._closed = False
        zone = next((value for name, value in config.settings.items() if name.lower() == "timezone"), "UTC")
        try:
            self.version = self.spark.version
            self.inexact = set_semantics(self.spark, zone)
            self._substitutes = not stop_substitution(self.spark)
            if remote and not self._allows_checkpoints():
                self._open_scratch(remote, scratch_schema)
        except SPARK_ERRORS as error:
            self.close()
            raise CourtError(
                f"Spark can't be used: {describe(error)}",
                file=remote and shown(remote),
                remedy="Check --spark-remote, and that the cluster is running." if remote else "",
            ) from None
        except BaseException:
            self.close()
            raise

    def _allows_checkpoints(self) -> bool:
        with if_allowed():
            self._checkpoint(self.spark.range(1))
            return True
        return False

    def _open_scratch(self, remote: str, name: str | None) -> None:
        if not name:
            raise CourtError(
                "This compute refuses checkpoints, as Databricks serverless does, so the models' rows need "
                "a schema to be kept in during the run",
                file=shown(remote),
                remedy="Set spark_scratch_schema to a CATALOG.SCHEMA in which you may create tables.",
            )
        self._scratch = ScratchSchema(self.spark, remote, name)
        self._scratch.drop_abandoned()

    @contextmanager
    def running(self, *, transpiled: bool = False) -> Iterator[None]:
        """Around all work in Spark. Raises QueryFailed, also when the time is up."""
        tag, late, over = self._new_name(), threading.Event(), threading.Event()

        def interrupt() -> None:
            late.set()
            # The time may run out between two jobs, when there is nothing to interrupt yet.
            while not over.is_set():
                with suppress(*SPARK_ERRORS):
                    self.spark.interruptTag(tag)
                over.wait(1)

        alarm = threading.Timer(self._seconds, interrupt)
        alarm.daemon = True
        try:
            self.spark.addTag(tag)
            alarm.start()
            yield
            self.spark.removeTag(tag)
        except SPARK_ERRORS as error:
            if late.is_set():
                overdue = f"the query ran longer than {self._seconds:g} s (query_seconds)"
                raise QueryFailed(Failure("limit", overdue)) from error
            raise QueryFailed(failure(error, transpiled=transpiled)) from error
        finally:
            alarm.cancel()
            over.set()

    def sql(self, text: str) -> DataFrame:
        """Call it while `running`."""
        if self._substitutes and "${" in text:
            raise QueryFailed(Failure("unsupported", "it holds ${, which this cluster takes for a variable"))
        return self.spark.sql(text)

    def run(self, sql: str) -> Rows:
        with self.running():
            return [tuple(row) for row in self.sql(sql).collect()]

    def view(self, frame: DataFrame, rows: int | None = None) -> Table:
        """Name the frame without copying it. Call it while `running`."""
        columns = columns_of(frame.schema)
        for column, times in Counter(column.name.lower() for column in columns).items():
            if times > 1:
                raise QueryFailed(
                    Failure("error", f"[COLUMN_ALREADY_EXISTS] Two columns are called {column}")
                )
        name = self._new_name()
        frame.createTempView(name)
        self._views.add(name)
        return Table(name, columns, frame.count() if rows is None else rows)

    def store(self, frame: DataFrame) -> Table:
        """Compute the frame once and keep its rows in the cluster. Call it while `running`.

        A cache would quietly compute lost rows again, and perhaps differently. A checkpoint is read from
        its second copy, or fails.
        """
        if self._scratch is None:
            return self.view(self._checkpoint(frame))
        stored, rows = self._scratch.store(frame)
        table = self.view(rows)
        self._scratch_tables[table.handle] = stored
        return table

    def keep(self, tables: Collection[Table]) -> None:
        """Views are about to be made over these, so their rows must stay until the end."""
        for table in tables:
            self._scratch_tables.pop(table.handle, None)

    def _checkpoint(self, frame: DataFrame) -> DataFrame:
        level = StorageLevel.MEMORY_AND_DISK_2 if self.remote else StorageLevel.MEMORY_AND_DISK
        with active(self.spark):
            return frame.localCheckpoint(eager=False, storageLevel=level)

    def drop(self, name: str) -> None:
        self._views.discard(name)
        with suppress(*SPARK_ERRORS):
            self.spark.catalog.dropTempView(name)
            if self._scratch and name in self._scratch_tables:
                self._scratch.drop(self._scratch_tables.pop(name))

    def close(self) -> None:
        if self._closed:
            return
        self._closed = True
        with suppress(*SPARK_ERRORS):
            self.spark.interruptAll()
        if self._scratch:
            with suppress(*SPARK_ERRORS):
                self._scratch.close()
        if self.remote:
            end_session(self.spark)
        else:
            for name in list(self._views):
                self.drop(name)

    def _new_name(self) -> str:
        return f"{self._prefix}_{next(self._serial)}"
