"""A process that waits for a run to die, and then drops the run's scratch tables.

It reads its orders from a pipe, as the address holds a token. The pipe closes however the run ends.
"""

import json
import os
import subprocess
import sys
from contextlib import suppress


class Janitor:
    def __init__(self, remote: str, session_id: str, schema: str, run: str) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env={**os.environ, "PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
            # A signal to the run's process group must not reach it.
            start_new_session=True,
        )
        assert self._process.stdin
        self._pipe = self._process.stdin
        self._pipe.write(json.dumps([remote, session_id, schema, run]).encode())
        self._pipe.flush()

    def call(self) -> None:
        """Have it clean up now. This doesn't wait."""
        self._pipe.close()

    def dismiss(self) -> None:
        self._process.kill()
        self._process.wait()
        self._pipe.close()


def _clean_up(remote: str, session_id: str, schema: str, run: str) -> None:
    # Only now, so that a janitor which is dismissed has cost little.
    from contract_court.engines.spark.connect import end_session, open_spark
    from contract_court.engines.spark.failures import SPARK_ERRORS
    from contract_court.engines.spark.scratch_schema import drop_run

    # The cluster would go on with the dead run's writes.
    dead = open_spark(remote, None, session_id)
    with suppress(*SPARK_ERRORS):
        dead.interruptAll()
    end_session(dead)
    spark = open_spark(remote, None)
    try:
        drop_run(spark, schema, run)
    finally:
        end_session(spark)


if __name__ == "__main__":
    _clean_up(*json.load(sys.stdin))
