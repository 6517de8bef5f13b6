"""A verdict on Postgres beside what one does by hand: restore a dump, run dbt, migrate, and run dbt again.

It needs the `postgres` extra, dbt-postgres and PostgreSQL's programs, and starts its own servers.
"""

import json
import shutil
from contextlib import closing
from functools import partial
from pathlib import Path

from psycopg.conninfo import conninfo_to_dict, make_conninfo
from timing import BIN, parser, run, side_by_side

from contract_court.engines.postgres.connections import connect
from contract_court.engines.postgres.private_server import find_program, private_server
from contract_court.engines.postgres.scratch_server import OLDEST_VERSION

TABLES, ROWS, FEW_ROWS, UNTOUCHED_ROWS, REPORTS = 200, 100_000, 100, 1_000_000, 5
DATABASE, BIGGER = "shop", "bigger"
MIGRATION = Path("migrations/001_dollars.sql")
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
FILL = """
    INSERT INTO raw.t{n} SELECT i, i % 997, (ARRAY['paid', 'open', 'void'])[i % 3 + 1], i * 37 % 99991,
        date '2025-01-01' + i % 365, '2025-01-01' FROM generate_series({first}, {last}) AS i
"""
GROUPS = ("status", "account", "day", "date_trunc('month', day)", "account % 10")


def execute(server: str, database: str, *statements: str) -> None:
    with closing(connect(server, dbname=database)) as connection:
        for statement in statements:
            connection.execute(statement)


def fill_source(server: str) -> None:
    """`bigger` differs only by rows in a table that neither the migration nor a reached model touches."""
    execute(server, "template1", f"CREATE DATABASE {DATABASE}")
    rows = [FILL.format(n=n, first=1, last=FEW_ROWS if n else ROWS) for n in range(TABLES)]
    execute(server, DATABASE, TOUCH, *(TABLE.format(n=n) for n in range(TABLES)), *rows)
    execute(server, "template1", f"CREATE DATABASE {BIGGER} TEMPLATE {DATABASE}")
    execute(server, BIGGER, FILL.format(n=1, first=FEW_ROWS + 1, last=UNTOUCHED_ROWS))


def write_project(root: Path, source: str, copy: str) -> None:
    """A staging view on each of the first twenty tables, and the reports on the one that changes."""
    shutil.rmtree(root, ignore_errors=True)
    models = {f"stg_t{n}": f"select * from {{{{ source('raw', 't{n}') }}}}" for n in range(20)}
    for number, group in enumerate(GROUPS):
        models[f"revenue_{number}"] = (
            "{{ config(materialized='table') }}\n"
            f"select {group} as g, count(*) as n, sum(cents) as cents from {{{{ ref('stg_t0') }}}} group by 1"
        )
    sources = [{"name": "raw", "tables": [{"name": f"t{n}"} for n in range(TABLES)]}]
    files = {
        "dbt_project.yml": json.dumps({"name": "shop", "profile": "shop"}),
        "profiles.yml": json.dumps(
            {
                "shop": {
                    "target": "source",
                    "outputs": {"source": _target(source, DATABASE), "copy": _target(copy, DATABASE)},
                }
            }
        ),
        "models/sources.yml": json.dumps({"version": 2, "sources": sources}),
        str(MIGRATION): "UPDATE raw.t0 SET cents = cents / 100;\n",
        **{f"models/{name}.sql": sql for name, sql in models.items()},
    }
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


def _target(server: str, database: str) -> dict[str, object]:
    parts = conninfo_to_dict(server)
    kept = {key: parts[key] for key in ("host", "user", "password")}
    return {"type": "postgres", **kept, "port": int(str(parts["port"])), "dbname": database, "schema": "main"}


def url(server: str, database: str) -> str:
    parts = conninfo_to_dict(server)
    return "postgresql://{user}:{password}@/{database}?host={host}&port={port}".format(
        database=database, **parts
    )


def simulate(root: Path, *options: str) -> None:
    command = ("simulate", MIGRATION, "--engine", "postgres", "--format", "json", *options)
    result = json.loads(run(BIN / "contract-court", *command, cwd=root, expect=[1]))
    changed = [name for name, model in result["models"].items() if model["broken_pass"] == "changed"]
    if result["verdict"] != "silent" or len(changed) != REPORTS + 1:
        raise SystemExit(f"Wrong result: {result['verdict']}, {changed}")


def by_hand(root: Path, server: str) -> None:
    """The dump is there already, the server is running, dbt's parse is warm, and nothing is compared."""
    execute(server, "template1", f"DROP DATABASE IF EXISTS {DATABASE}", f"CREATE DATABASE {DATABASE}")
    copy = make_conninfo(server, dbname=DATABASE)
    run(find_program("pg_restore", OLDEST_VERSION), "--dbname", copy, "source.dump", cwd=root)
    dbt = (BIN / "dbt", "run", "--select", "source:raw.t0+", "--target", "copy", "--target-path", "copy")
    run(*dbt, cwd=root)
    execute(server, DATABASE, (root / MIGRATION).read_text())
    run(*dbt, cwd=root)


def main() -> None:
    options = parser(__doc__).parse_args()
    root = options.work.resolve() / "rehearsal"
    with private_server(OLDEST_VERSION) as source, private_server(OLDEST_VERSION) as other:
        fill_source(source)
        write_project(root, source, other)
        run(BIN / "dbt", "compile", cwd=root)
        run(BIN / "dbt", "parse", "--target", "copy", "--target-path", "copy", cwd=root)
        dump = ("--format=custom", "--file=source.dump", make_conninfo(source, dbname=DATABASE))
        run(find_program("pg_dump", OLDEST_VERSION), *dump, cwd=root)
        shared = ("--scratch-url", url(other, "template1"))
        private, given, bigger, theirs = side_by_side(
            {
                "simulate, on a server that it starts": partial(simulate, root),
                "simulate --scratch-url": partial(simulate, root, *shared),
                f"the same, with {UNTOUCHED_ROWS:,} rows in another table": partial(
                    simulate, root, *shared, "--source", url(source, BIGGER)
                ),
                "restore, dbt run, migrate, dbt run": partial(by_hand, root, other),
            },
            options.runs,
        ).values()
    print(f"A verdict takes {private / theirs:.2f} of that time, or {given / theirs:.2f} with --scratch-url")
    print(f"With the untouched rows it takes {bigger / given:.2f} times as long")


if __name__ == "__main__":
    main()
