"""One Spark session: its views, its queries and their time limit."""

import secrets
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from typing import Any

from pyspark import StorageLevel
from pyspark.sql import DataFrame

from contract_court.engines.protocol import Failure, SandboxConfig
from contract_court.engines.spark.connect import active, open_spark, shown
from contract_court.engines.spark.failures import SPARK_ERRORS, describe, failure
from contract_court.engines.spark.types import columns_of
from contract_court.errors import CourtError
from contract_court.sql.relations import Table

Rows = list[tuple[Any, ...]]


class QueryFailed(Exception):
    def __init__(self, failure: Failure) -> None:
        super().__init__(failure.message)
        self.failure = failure


class Cluster:
    """All that it makes is temporary views, which end with the session even if this process is killed."""

    def __init__(self, config: SandboxConfig, remote: str | None) -> None:
        self.spark = open_spark(remote, config.memory_limit)
        self.remote = remote is not None
        self._seconds = config.query_seconds
        self._prefix = f"court_{secrets.token_hex(8)}"
        self._serial = count()
        self._views: set[str] = set()
        self._closed = False
        zone = next((value for name, value in config.settings.items() if name.lower() == "timezone"), "UTC")
        try:
            self.version = self.spark.version
            self.spark.conf.set("spark.sql.session.timeZone", zone)
            # A cast that would fail in production must not quietly give NULL.
            self.spark.conf.set("spark.sql.ansi.enabled", "true")
            # Otherwise `${env:NAME}` in a model would read the cluster's environment.
            self.spark.conf.set("spark.sql.variable.substitute", "false")
        except SPARK_ERRORS as error:
            self.close()
            raise CourtError(
                f"Spark can't be used: {describe(error)}",
                file=remote and shown(remote),
                remedy="Check --spark-remote, and that the cluster is running." if remote else "",
            ) from None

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

    def run(self, sql: str) -> Rows:
        with self.running():
            return [tuple(row) for row in self.spark.sql(sql).collect()]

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
        level = StorageLevel.MEMORY_AND_DISK_2 if self.remote else StorageLevel.MEMORY_AND_DISK
        with active(self.spark):
            return self.view(frame.localCheckpoint(eager=False, storageLevel=level))

    def drop(self, name: str) -> None:
        self._views.discard(name)
        with suppress(*SPARK_ERRORS):
            self.spark.catalog.dropTempView(name)

    def close(self) -> None:
        if self._closed:
            return
        self._closed = True
        with suppress(*SPARK_ERRORS):
            self.spark.interruptAll()
        if self.remote:
            with suppress(*SPARK_ERRORS):
                self.spark.client.release_session()
            self.spark.client.close()
        else:
            for name in list(self._views):
                self.drop(name)

    def _new_name(self) -> str:
        return f"{self._prefix}_{next(self._serial)}"
