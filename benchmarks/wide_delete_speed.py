"""A cold `simulate` of changes to many values of a table of 500 columns, beside a rescale of one column."""

import json
import shutil
from collections import Counter
from functools import partial
from pathlib import Path

import duckdb
from timing import BIN, parser, run, side_by_side

COLUMNS, ROWS = 500, 50_000
# After `id` and `amount_cents`, the columns take these types in turn.
VALUES = (
    "(hash(i, {n}) % 100000)::INT",
    "'label ' || hash(i, {n}) % 1000",
    "(hash(i, {n}) % 100000) / 100",
    "DATE '2025-01-01' + (hash(i, {n}) % 730)::INT",
)
OTHERS = range(COLUMNS - 2)
WHOLE_NUMBERS = [f"c{n}" for n in OTHERS[:: len(VALUES)]]
# Each change, and how many effects of each kind it has.
CHANGES = {
    "rescale": ("UPDATE raw.wide SET amount_cents = amount_cents * 100", {"rescaled": 1}),
    "delete": ("DELETE FROM raw.wide WHERE id % 10 = 0", {"rows_removed": 1}),
    "insert": (
        f"INSERT INTO raw.wide SELECT id + {ROWS}, amount_cents, {', '.join(f'c{n}' for n in OTHERS)} "
        "FROM raw.wide WHERE id % 10 = 0",
        {"rows_added": 1},
    ),
    "update": (
        f"UPDATE raw.wide SET amount_cents = 0, {', '.join(f'{c} = {c} + 1' for c in WHOLE_NUMBERS)} "
        "WHERE id % 10 = 0",
        {"rewritten": 1 + len(WHOLE_NUMBERS)},
    ),
}
FILES = {
    "profiles.yml": "wide:\n  target: dev\n  outputs:\n    dev: {type: duckdb, path: wide.duckdb}\n",
    "dbt_project.yml": "name: wide\nprofile: wide\n",
    "models/sources.yml": "sources:\n  - {name: raw, tables: [{name: wide}]}\n",
    "models/staging/stg_wide.sql": "select * from {{ source('raw', 'wide') }}\n",
    "models/marts/revenue.sql": "select c1, sum(amount_cents) cents from {{ ref('stg_wide') }} group by 1\n",
    **{f"changes/{name}.sql": f"{sql};\n" for name, (sql, _) in CHANGES.items()},
}


def project(work: Path) -> Path:
    """The project, compiled by dbt. It is made once."""
    root = work.resolve() / f"wide-{COLUMNS}-{ROWS}"
    if not (root / "ready").exists():
        shutil.rmtree(root, ignore_errors=True)
        for name, text in FILES.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_text(text)
        others = ", ".join(f"{VALUES[n % len(VALUES)].format(n=n)} AS c{n}" for n in OTHERS)
        with duckdb.connect(root / "wide.duckdb") as connection:
            connection.execute(
                "CREATE SCHEMA raw; CREATE TABLE raw.wide AS "
                f"SELECT i AS id, (100 + hash(i) % 99900)::INT AS amount_cents, {others} "
                f"FROM range({ROWS}) numbers(i)"
            )
        run(BIN / "dbt", "compile", cwd=root)
        (root / "ready").touch()
    return root


def simulate_cold(root: Path, change: str) -> None:
    shutil.rmtree(root / ".court", ignore_errors=True)
    command = ("simulate", f"changes/{change}.sql", "--format", "json")
    result = json.loads(run(BIN / "contract-court", *command, cwd=root, expect=[1]))
    effects = Counter(effect["kind"] for effect in result["effects"])
    moved = list(result["models"]["revenue"]["columns"])
    if (result["verdict"], effects, moved) != ("silent", CHANGES[change][1], ["cents"]):
        raise SystemExit(f"Wrong result of the {change}: {result['verdict']}, {effects}, columns {moved}")


def main() -> None:
    options = parser(__doc__).parse_args()
    root = project(options.work)
    seconds = side_by_side({name: partial(simulate_cold, root, name) for name in CHANGES}, options.runs)
    rescale = seconds.pop("rescale")
    for name, taken in seconds.items():
        print(f"The {name} takes {taken / rescale:.1f} times as long as the rescale")


if __name__ == "__main__":
    main()
