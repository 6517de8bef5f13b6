"""How `check` grows with the number of pending migrations, and `simulate` with the statements in a file.

With `--engine postgres` it needs the `postgres` extra, dbt-postgres and PostgreSQL's programs.
"""

import json
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import ledgers
from timing import BIN, parser, run, side_by_side

ROWS = 1000
# Each pair of sizes, with the most that the larger may take, as a multiple of the smaller.
SIZES: Mapping[str, Sequence[tuple[int, int, int | None]]] = {
    "first": ((6, 24, 5), (10, 100, 12)),
    "chain": ((6, 24, None),),
    "tables": ((200, 2000, 12),),
}
TITLES = {
    "first": "check of {:,} migrations that each need the first",
    "chain": "check of {:,} migrations that each need the one before",
    "tables": "simulate of {:,} CREATE TABLEs in one file",
}


@dataclass(frozen=True)
class Site:
    """A compiled project, and the options that choose its engine."""

    root: Path
    engine: str
    options: tuple[str, ...] = ()

    def folder(self, name: str, files: Mapping[str, str]) -> Path:
        folder = self.root / "growth" / name
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        for stem, sql in files.items():
            (folder / f"{stem}.sql").write_text(sql)
        return folder

    def answer(self, folder: Path, *command: str | Path) -> str:
        """With an empty cache."""
        shutil.rmtree(self.root / ".court", ignore_errors=True)
        (self.root / "court.yml").write_text(json.dumps({"migrations": str(folder)}))
        return run(BIN / "contract-court", *command, "--format", "json", *self.options, cwd=self.root)


@contextmanager
def on_duckdb(work: Path) -> Iterator[Site]:
    yield Site(ledgers.project(work, 300, ROWS, "compile"), "duckdb")


@contextmanager
def on_postgres(work: Path) -> Iterator[Site]:
    import shops

    from contract_court.engines.postgres.private_server import private_server
    from contract_court.engines.postgres.scratch_server import OLDEST_VERSION

    root = work.resolve() / "growth"
    with private_server(OLDEST_VERSION) as source:
        shops.fill_source(source, ROWS)
        shops.write_project(root, source=source)
        run(BIN / "dbt", "compile", cwd=root)
        yield Site(root, "postgres", ("--engine", "postgres"))


def checking(site: Site, count: int, is_chain: bool) -> Callable[[], None]:
    """Each migration adds a column to a table that models read, and fills it by an earlier one's."""
    names = [f"{number:03}_note" for number in range(count)]
    files = {names[0]: "ALTER TABLE raw.t0 ADD COLUMN note_0 INT;\n"}
    for number in range(1, count):
        needed = f"note_{number - 1 if is_chain else 0}"
        files[names[number]] = (
            f"ALTER TABLE raw.t0 ADD COLUMN note_{number} INT;\n"
            f"UPDATE raw.t0 SET note_{number} = {number} WHERE {needed} = 0;\n"
        )
    folder = site.folder(f"{'chain' if is_chain else 'first'}-{count}", files)
    expected = [names[: number if is_chain else min(number, 1)] for number in range(count)]

    def work() -> None:
        judged = json.loads(site.answer(folder, "check"))["changes"]
        measured = [each["simulation"] for each in judged[:count]]
        if len(judged) != count + 1 or [each["after"] for each in measured] != expected:
            raise SystemExit(f"Wrong result: {[each['after'] for each in measured]}")
        if any(not each["rehearsed_on"].startswith(site.engine) for each in measured):
            raise SystemExit(f"Not all were rehearsed on {site.engine}")

    return work


def creating(site: Site, count: int) -> Callable[[], None]:
    columns = "id INT PRIMARY KEY, name TEXT NOT NULL, made_on DATE"
    sql = "".join(f"CREATE TABLE raw.new_{number} ({columns});\n" for number in range(count))
    folder = site.folder(f"tables-{count}", {"001_tables": sql})

    def work() -> None:
        result = json.loads(site.answer(folder, "simulate", folder / "001_tables.sql"))
        found = (
            result["verdict"],
            result["rehearsed_on"].split()[0],
            result["effects"],
            result["blind_spots"],
        )
        if found != ("safe", site.engine, [], []):
            raise SystemExit(f"Wrong result: {found}")

    return work


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--engine", choices=("duckdb", "postgres"), default="duckdb")
    options.add_argument("--only", choices=SIZES, help="one kind of workload")
    given = options.parse_args()
    with (on_postgres if given.engine == "postgres" else on_duckdb)(given.work) as site:
        for kind in [given.only] if given.only else SIZES:
            prepare = creating if kind == "tables" else partial(checking, is_chain=kind == "chain")
            for few, many, most in SIZES[kind]:
                contenders = {TITLES[kind].format(count): prepare(site, count) for count in (few, many)}
                short, long = side_by_side(contenders, given.runs).values()
                goal = f" (goal: at most {most})" if most else ""
                print(f"{many:,} take {long / short:.1f} times as long as {few:,}{goal}")


if __name__ == "__main__":
    main()
