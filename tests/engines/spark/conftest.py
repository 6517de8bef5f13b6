from contextlib import ExitStack
from datetime import UTC, datetime

import pytest

from contract_court.engines.protocol import SandboxConfig
from tests.support.services import service_url

INSTANT = datetime(2026, 3, 1, 12, tzinfo=UTC)


@pytest.fixture(scope="module")
def open_sandbox():
    """Sandboxes on the cluster, closed when the module ends."""
    from contract_court.engines.spark.sandbox import SparkSandbox

    with ExitStack() as stack:

        def open_sandbox(open_reader=None, **session):
            session = SandboxConfig(INSTANT, **{"dialect": "spark", "schema": "default", **session})
            sandbox = SparkSandbox(session, open_reader, service_url("spark"))
            stack.callback(sandbox.close)
            return sandbox

        yield open_sandbox


@pytest.fixture(scope="module")
def sandbox(open_sandbox):
    return open_sandbox()


@pytest.fixture(scope="session")
def spark():
    """A session of the test's own, to set up the cluster's catalog and to look at it."""
    from contract_court.engines.spark.connect import open_spark

    spark = open_spark(service_url("spark"), None)
    yield spark
    spark.stop()
