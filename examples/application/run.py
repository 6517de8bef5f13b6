"""An Alembic application on Postgres, dlt, and a dbt project: measure a migration, then apply it for real.

Everything happens in a temporary folder, on a Postgres server that lasts as long as this script.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from urllib.parse import urlencode

import duckdb
import psycopg
from psycopg.conninfo import conninfo_to_dict

from contract_court.engines.postgres.private_server import private_server

PROGRAMS = Path(sys.executable).parent


def run(folder, program, *arguments, quiet=True):
    print(f"{folder.name}$ {program} {' '.join(arguments)}", flush=True)
    done = subprocess.run([PROGRAMS / program, *arguments], cwd=folder, capture_output=quiet, text=True)
    if quiet and done.returncode:
        sys.exit(done.stdout + done.stderr)


def sync_and_build(analytics):
    run(analytics, Path(sys.executable).name, "load.py")
    run(analytics, "dbt", "build")
    with duckdb.connect(analytics / "warehouse.duckdb", read_only=True) as warehouse:
        print(f"dbt passed, and revenue is {warehouse.sql('from revenue').fetchall()[0][0]:,} cents.\n")


def main():
    with tempfile.TemporaryDirectory() as work, private_server(15) as server:
        shop, analytics = (
            shutil.copytree(Path(__file__).with_name(name), Path(work, name))
            for name in ("shop", "analytics")
        )
        url = f"postgresql://?{urlencode(conninfo_to_dict(server))}"
        os.environ.update(DATABASE_URL=url, CONTRACT_COURT_APPLICATION_URL=url)
        run(shop, "alembic", "upgrade", "0001")
        with psycopg.connect(url) as database:
            database.execute((shop / "rows.sql").read_text())
        sync_and_build(analytics)

        run(analytics, "contract-court", "simulate", "0002_dollars", quiet=False)

        print("\nThe same migration, shipped without a contract:")
        run(shop, "alembic", "upgrade", "head")
        sync_and_build(analytics)


if __name__ == "__main__":
    main()
