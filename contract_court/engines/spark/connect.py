"""A Spark session of our own: in this process, or through Spark Connect."""

import atexit
import os
import re
import shutil
import uuid
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from types import SimpleNamespace

from pyspark.errors import PySparkException
from pyspark.logger import PySparkLogger
from pyspark.sql import SparkSession

from contract_court.engines.scratch import Scratch
from contract_court.engines.spark.failures import SPARK_ERRORS
from contract_court.errors import CourtError

_MEMORY = re.compile(r"(\d+(?:\.\d+)?)\s*([MGT])i?B?", re.IGNORECASE)
_MEGABYTES = {"M": 1, "G": 1024, "T": 1024**2}
_RETRIES = 4
_ROUTING_HEADERS = ("x-databricks-cluster-id", "x-databricks-session-id")


def open_spark(remote: str | None, memory_limit: str | None, session_id: str | None = None) -> SparkSession:
    """Its views and settings are private to it, unless `session_id` names a remote session to join."""
    # These print every failed query, and a failed query is an ordinary result here.
    for name in ("SQLQueryContextLogger", "DataFrameQueryContextLogger"):
        PySparkLogger.getLogger(name).disabled = True
    # PySpark warns about pandas 3, but rows never pass through pandas here.
    warnings.filterwarnings("ignore", "PySpark does not yet fully support pandas", FutureWarning)
    if remote:
        return _connect(remote, session_id or str(uuid.uuid4()))
    return (SparkSession.getActiveSession() or _start_local(_heap(memory_limit))).newSession()


def end_session(spark: SparkSession) -> None:
    """End a remote session, and with it its views and checkpoints."""
    with suppress(*SPARK_ERRORS):
        spark.client.release_session()
    spark.client.close()


@contextmanager
def active(spark: SparkSession) -> Iterator[None]:
    """Spark Connect gives a checkpoint to the thread's active session, which no public call chooses."""
    thread = getattr(type(spark), "_active_session", SimpleNamespace())
    previous, thread.session = getattr(thread, "session", None), spark
    try:
        yield
    finally:
        thread.session = previous


def shown(remote: str) -> str:
    """The address without its parameters, which hold the token."""
    return re.split(r"/?[;?]", re.sub(r"//[^/;]*@", "//", remote))[0]


def _connect(remote: str, session_id: str) -> SparkSession:
    from pyspark.sql.connect.client import DefaultChannelBuilder
    from pyspark.sql.connect.client.retries import DefaultPolicy

    remedy = "Give sc://host:port, with any parameters after it, as in sc://host:443/;token=..."
    if not remote.startswith("sc://"):
        raise CourtError("spark_remote is not a Spark Connect address", remedy=remedy)
    try:
        # The builder of pyspark.sql.SparkSession would put the address, token and all, in the environment.
        from pyspark.sql.connect.session import SparkSession as RemoteSession

        channel = DefaultChannelBuilder(remote)
        channel.set("session_id", channel.session_id or session_id)
        # Databricks routes by one of two headers, and to serverless compute by the second.
        if not any(name.lower() in _ROUTING_HEADERS for name, _ in channel.metadata()):
            channel.set(_ROUTING_HEADERS[1], channel.session_id)
        spark = RemoteSession(channel)
    except (PySparkException, ValueError):
        raise CourtError(f"{shown(remote)} is not a Spark Connect address", remedy=remedy) from None
    # By default a server that is gone is tried for ten minutes.
    spark.client.set_retry_policies([DefaultPolicy(max_retries=_RETRIES, max_backoff=1000)])
    return spark  # type: ignore[return-value]


def _heap(memory_limit: str | None) -> str:
    size = _MEMORY.fullmatch((memory_limit or "2GB").strip())
    if size is None:
        raise CourtError(f"memory_limit {memory_limit!r} is not a size", remedy="Write it like 4GB.")
    return f"{max(512, round(float(size[1]) * _MEGABYTES[size[2].upper()]))}m"


@cache
def _start_local(heap: str) -> SparkSession:
    """One JVM serves the whole process, as it takes seconds to start."""
    if not (os.environ.get("JAVA_HOME") or shutil.which("java")):
        raise CourtError(
            "Spark needs Java, and none was found", remedy="Install Java 17, or use --spark-remote."
        )
    scratch = Scratch()
    atexit.register(scratch.close)
    settings = {
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.memory": heap,
        "spark.local.dir": str(scratch.path),
        "spark.log.level": "OFF",
        "spark.sql.shuffle.partitions": str(2 * (os.cpu_count() or 1)),
        "spark.sql.warehouse.dir": str(scratch.path / "warehouse"),
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
    }
    try:
        return SparkSession.builder.master("local[*]").config(map=dict(settings)).getOrCreate()
    except PySparkException as error:
        raise CourtError(f"Spark did not start: {error}", remedy="Check that Java is 17 or later.") from error
