"""The rehearsal on Postgres, the next run and the landing, each at a usual size and at ten times that.

Each figure is a whole `simulate` of an UPDATE of every row. Peak memory is that of our process, DuckDB
included. Postgres's own is not counted: its servers are started beforehand.

It needs the `postgres` extra, dbt-postgres and PostgreSQL's programs.
"""

import json
import shutil
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

import duckdb
import shops
from timing import BIN, parser, run, side_by_side

from contract_court.engines.postgres.private_server import private_server
from contract_court.engines.postgres.scratch_server import OLDEST_VERSION

# A process starts with its parent's peak, so a small one stands between. It adds a line with the KiB.
_MEASURING = (
    "import resource, subprocess, sys; status = subprocess.call(sys.argv[1:]);"
    "peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss;"
    "print(peak // 1024 if sys.platform == 'darwin' else peak); sys.exit(status)"
)
_SOURCES = [{"name": name, "tables": [{"name": "t0"}]} for name in ("raw", "landed")]
_MODELS = {
    "stg_orders": "{{ config(materialized='incremental', unique_key='id') }}\n"
    "select * from {{ source('raw', 't0') }}\n"
    "{% if is_incremental() %} where day >= (select max(day) - 30 from {{ this }}) {% endif %}",
    "stg_versions": "select * from {{ ref('orders_snapshot') }}",
    "stg_landed": "select account, status, cents, day from {{ source('landed', 't0') }} "
    "where not _fivetran_deleted",
    **shops.reports("stored", "stg_orders"),
    **shops.reports("versions", "stg_versions"),
    **shops.reports("landed", "stg_landed"),
}
_SNAPSHOT = """\
{% snapshot orders_snapshot %}
{{ config(target_schema='main', unique_key='id', strategy='check', check_cols=['status', 'cents']) }}
select * from {{ source('raw', 't0') }}
{% endsnapshot %}
"""


@dataclass
class Simulation:
    """`require` checks the JSON result. `peak` is the most KiB that a run has taken."""

    root: Path
    settings: Mapping[str, object]
    require: Callable[[Mapping[str, object]], None]
    peak: int = 0

    def __call__(self) -> None:
        shutil.rmtree(self.root / ".court", ignore_errors=True)
        (self.root / "court.yml").write_text(json.dumps(self.settings))
        command = (BIN / "contract-court", "simulate", shops.MIGRATION, "--format", "json")
        said = run(sys.executable, "-c", _MEASURING, *command, cwd=self.root, expect=[1])
        result, _, peak = said.rstrip().rpartition("\n")
        self.require(json.loads(result))
        self.peak = max(self.peak, int(peak))


def warehouse(work: Path, rows: int) -> Path:
    """A DuckDB project that dbt has built. It is made once.

    An incremental model and a snapshot read `raw.t0`. `landed.t0` is Fivetran's copy of the application's.
    """
    root = work.resolve() / f"stages-{rows}"
    if not (root / "ready").exists():
        shops.write_files(root, {"dev": {"type": "duckdb", "path": "shop.duckdb"}}, _SOURCES, _MODELS)
        (root / "snapshots").mkdir()
        (root / "snapshots" / "orders_snapshot.sql").write_text(_SNAPSHOT)
        with duckdb.connect(root / "shop.duckdb") as connection:
            connection.execute(
                "CREATE SCHEMA raw; CREATE SCHEMA landed;"
                f"CREATE TABLE raw.t0 AS {shops.ROWS.format(first=1, last=rows)};"
                "CREATE TABLE landed.t0 AS "
                "SELECT *, false AS _fivetran_deleted, updated_at AS _fivetran_synced FROM raw.t0"
            )
        run(BIN / "dbt", "build", cwd=root)
        # Only now that its table exists is the incremental model compiled with its filter.
        run(BIN / "dbt", "compile", cwd=root)
        (root / "ready").touch()
    return root


def stages(shop: Path, built: Path, source: str, scratch: str) -> dict[str, Simulation]:
    """`shop` is the project on Postgres and `built` that on DuckDB. The other two are URLs."""

    def moved(pass_: str, engine: str, *prefixes: str) -> Callable[[Mapping[str, object]], None]:
        def require(result: Mapping[str, object]) -> None:
            for prefix in prefixes:
                shops.require_moved(result, prefix, pass_, engine)

        return require

    application = {"url": source, "loader": "fivetran", "tables": {"raw.t0": "landed.t0"}}
    return {
        "rehearsal": Simulation(
            shop, {"source": source, "scratch_url": scratch}, moved("broken_pass", "postgres", "revenue")
        ),
        "next run": Simulation(built, {}, moved("next_run", "duckdb", "stored", "versions")),
        "landing": Simulation(
            built,
            {"application": application, "scratch_url": scratch},
            moved("broken_pass", "postgres", "landed"),
        ),
    }


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--rows", type=int, default=50_000, help="the usual size")
    options.set_defaults(runs=1)
    given = options.parse_args()
    usual, large, shop = given.rows, 10 * given.rows, given.work.resolve() / "stages"
    with private_server(OLDEST_VERSION) as server, private_server(OLDEST_VERSION) as other:
        shops.fill_source(server, usual)
        sources = {
            usual: shops.url(server, shops.DATABASE),
            large: shops.add_copy(server, "large", shops.filling(0, usual + 1, large)),
        }
        shops.write_project(shop, source=server)
        run(BIN / "dbt", "compile", cwd=shop)
        scratch = shops.url(other, "template1")
        small, big = (stages(shop, warehouse(given.work, n), url, scratch) for n, url in sources.items())
        for name in small:
            both = {f"{name}, {usual:,} rows": small[name], f"{name}, {large:,} rows": big[name]}
            short, long = side_by_side(both, given.runs).values()
            peaks = " and ".join(f"{each.peak // 1024:,}" for each in both.values())
            print(f"Ten times the rows take {long / short:.1f} times as long. The peaks are {peaks} MiB.")


if __name__ == "__main__":
    main()
