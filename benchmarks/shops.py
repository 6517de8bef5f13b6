"""A generated dbt-postgres project on a database of 200 tables, with five reports on the first."""

import json
import shutil
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

from psycopg.conninfo import conninfo_to_dict

from contract_court.engines.postgres.connections import connect

TABLES, FEW_ROWS = 200, 100
DATABASE = "shop"
MIGRATION = Path("migrations/001_dollars.sql")
DOLLARS = "UPDATE raw.t0 SET cents = cents / 100;\n"
TOUCH = """
    CREATE SCHEMA raw;
    CREATE FUNCTION raw.touch() RETURNS trigger LANGUAGE plpgsql
        AS $$ BEGIN NEW.updated_at := now(); RETURN NEW; END $$
"""
TABLE = """
    CREATE TABLE raw.t{n} (
        id int PRIMARY KEY, account int, status text, cents bigint, day date, updated_at timestamptz);
    CREATE TRIGGER touch BEFORE UPDATE ON raw.t{n} FOR EACH ROW EXECUTE FUNCTION raw.touch()
"""
# Postgres and DuckDB both run this.
ROWS = """
    SELECT i::int AS id, (i % 997)::int AS account, (ARRAY['paid', 'open', 'void'])[i % 3 + 1] AS status,
        i::bigint * 37 % 99991 AS cents, date '2025-01-01' + (i % 365)::int AS day,
        timestamptz '2025-01-01 00:00:00+00' AS updated_at
    FROM generate_series({first}, {last}) AS numbers (i)
"""
GROUPS = ("status", "account", "day", "date_trunc('month', day)", "account % 10")


def execute(server: str, database: str, *statements: str) -> None:
    with closing(connect(server, dbname=database)) as connection:
        for statement in statements:
            connection.execute(statement)


def filling(table: int, first: int, last: int) -> str:
    return f"INSERT INTO raw.t{table} {ROWS.format(first=first, last=last)}"


def fill_source(server: str, rows: int) -> None:
    """`rows` are those of the first table."""
    execute(server, "template1", f"CREATE DATABASE {DATABASE}")
    filled = [filling(n, 1, FEW_ROWS if n else rows) for n in range(TABLES)]
    execute(server, DATABASE, TOUCH, *(TABLE.format(n=n) for n in range(TABLES)), *filled)


def add_copy(server: str, name: str, *statements: str) -> str:
    """The URL of a copy of the source that the statements have altered."""
    execute(server, "template1", f"CREATE DATABASE {name} TEMPLATE {DATABASE}")
    execute(server, name, *statements)
    return url(server, name)


def reports(prefix: str, model: str) -> dict[str, str]:
    return {
        f"{prefix}_{number}": "{{ config(materialized='table') }}\n"
        f"select {group} as g, count(*) as n, sum(cents) as cents from {{{{ ref('{model}') }}}} group by 1"
        for number, group in enumerate(GROUPS)
    }


def write_project(root: Path, **servers: str) -> None:
    """A staging view on each of the first twenty tables, and the reports. Each server is a dbt target."""
    models = {f"stg_t{n}": f"select * from {{{{ source('raw', 't{n}') }}}}" for n in range(20)}
    sources = [{"name": "raw", "tables": [{"name": f"t{n}"} for n in range(TABLES)]}]
    outputs = {name: _target(server) for name, server in servers.items()}
    write_files(root, outputs, sources, models | reports("revenue", "stg_t0"))


def write_files(
    root: Path, outputs: Mapping[str, object], sources: object, models: Mapping[str, str]
) -> None:
    """A new project with the migration. The first of the profile's `outputs` is its target."""
    shutil.rmtree(root, ignore_errors=True)
    files = {
        "dbt_project.yml": json.dumps({"name": "shop", "profile": "shop"}),
        "profiles.yml": json.dumps({"shop": {"target": next(iter(outputs)), "outputs": outputs}}),
        "models/sources.yml": json.dumps({"version": 2, "sources": sources}),
        str(MIGRATION): DOLLARS,
        **{f"models/{name}.sql": sql for name, sql in models.items()},
    }
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


def _target(server: str) -> dict[str, object]:
    parts = conninfo_to_dict(server)
    kept = {key: parts[key] for key in ("host", "user", "password")}
    return {"type": "postgres", **kept, "port": int(str(parts["port"])), "dbname": DATABASE, "schema": "main"}


def url(server: str, database: str) -> str:
    parts = conninfo_to_dict(server)
    return "postgresql://{user}:{password}@/{database}?host={host}&port={port}".format(
        database=database, **parts
    )


def require_moved(result: Mapping[str, Any], prefix: str, pass_: str, rehearsed_on: str) -> None:
    """The migration ran on that engine, and the pass found the `reports` of this prefix changed."""
    statuses = [result["models"][name][pass_] for name in reports(prefix, "")]
    found = (result["verdict"], result["rehearsed_on"].split()[0], set(statuses))
    if found != ("silent", rehearsed_on, {"changed"}):
        raise SystemExit(f"Wrong result: {found}")
