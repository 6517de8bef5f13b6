"""A verdict on Postgres beside what one does by hand: restore a dump, run dbt, migrate, and run dbt again.

It needs the `postgres` extra, dbt-postgres and PostgreSQL's programs, and starts its own servers.
"""

import json
from functools import partial
from pathlib import Path

from psycopg.conninfo import make_conninfo
from shops import (
    DATABASE,
    FEW_ROWS,
    MIGRATION,
    add_copy,
    execute,
    fill_source,
    filling,
    require_moved,
    url,
    write_project,
)
from timing import BIN, parser, run, side_by_side

from contract_court.engines.postgres.private_server import find_program, private_server
from contract_court.engines.postgres.scratch_server import OLDEST_VERSION

ROWS, UNTOUCHED_ROWS = 100_000, 1_000_000


def simulate(root: Path, *options: str) -> None:
    command = ("simulate", MIGRATION, "--engine", "postgres", "--format", "json", *options)
    result = json.loads(run(BIN / "contract-court", *command, cwd=root, expect=[1]))
    require_moved(result, "revenue", "broken_pass", "postgres")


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
        fill_source(source, ROWS)
        # Neither the migration nor a reached model touches this table.
        more_rows = add_copy(source, "bigger", filling(1, FEW_ROWS + 1, UNTOUCHED_ROWS))
        write_project(root, source=source, copy=other)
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
                    simulate, root, *shared, "--source", more_rows
                ),
                "restore, dbt run, migrate, dbt run": partial(by_hand, root, other),
            },
            options.runs,
        ).values()
    print(f"A verdict takes {private / theirs:.2f} of that time, or {given / theirs:.2f} with --scratch-url")
    print(f"With the untouched rows it takes {bigger / given:.2f} times as long")


if __name__ == "__main__":
    main()
