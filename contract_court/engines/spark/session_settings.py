"""The settings that a session needs, on compute that may refuse them."""

from pyspark.sql import SparkSession

from contract_court.engines.spark.failures import SPARK_ERRORS, if_allowed

_UTC = {"utc", "etc/utc", "gmt", "etc/gmt", "z", "+00:00"}


def set_semantics(spark: SparkSession, zone: str) -> str:
    """Set the time zone and ANSI mode. If the session still computes otherwise, this says how.

    A setting that can't be set often can't be read either, so a query shows what holds.
    """
    gaps = []
    if not _set(spark, "spark.sql.session.timeZone", zone):
        actual = spark.sql("SELECT current_timezone()").collect()[0][0]
        if actual != zone and not {actual.lower(), zone.lower()} <= _UTC:
            gaps.append(f"the time zone {zone} (it keeps {actual})")
    # A cast that would fail in production must not quietly give NULL.
    if not _set(spark, "spark.sql.ansi.enabled", "true") and not _casts_strictly(spark):
        gaps.append("ANSI mode")
    return f"the cluster refuses {' and '.join(gaps)}, so its results may be wrong" if gaps else ""


def stop_substitution(spark: SparkSession) -> bool:
    """Whether it could be stopped. Otherwise `${env:NAME}` in a model would read the cluster's variables."""
    return _set(spark, "spark.sql.variable.substitute", "false")


def _set(spark: SparkSession, name: str, value: str) -> bool:
    with if_allowed():
        spark.conf.set(name, value)
        return True
    return False


def _casts_strictly(spark: SparkSession) -> bool:
    try:
        spark.sql("SELECT CAST('x' AS INT)").collect()
    except SPARK_ERRORS as error:
        if "CAST_INVALID_INPUT" in str(error):
            return True
        raise
    return False
