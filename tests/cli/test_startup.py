"""What a plain `simulate` leaves unloaded."""

import subprocess
import sys

from tests.support.projects import make_project, write_migration

UNUSED = ("dagster", "dbt", "jinja2", "openai", "psycopg", "pydantic", "rich", "soupsieve")


def test_a_plain_simulate_imports_no_library_that_it_does_not_use(tmp_path):
    models = {"total": "select sum(n) as n from {{ source('raw', 't') }}"}
    root = make_project(tmp_path, "CREATE TABLE raw.t AS SELECT 1 AS n", models)
    code = (
        "import atexit, sys; from contract_court.cli import main;"
        f"atexit.register(lambda: print(sys.modules.keys() & {UNUSED}, file=sys.stderr)); main()"
    )
    migration = write_migration(root, "UPDATE raw.t SET n = 2")
    command = [sys.executable, "-c", code, "simulate", migration, "--format", "json"]
    done = subprocess.run(command, cwd=root, capture_output=True, text=True, check=False)
    assert (done.returncode, done.stderr) == (1, "set()\n")
