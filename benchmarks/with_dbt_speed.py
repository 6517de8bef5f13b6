"""A cold `simulate --with-dbt` beside two selective dbt runs, with 20 introspecting models in reach."""

import json
import shutil
from functools import partial
from pathlib import Path

import ledgers
from timing import BIN, parser, run, side_by_side

MODELS, ROWS, INTROSPECTING = 300, 100_000, 20
MACRO = """\
{% macro columns_of(relation, except) %}
  {% for column in adapter.get_columns_in_relation(relation) if column.name != except %}
    {{ column.name }}{{ "," if not loop.last }}
  {% endfor %}
{% endmacro %}
"""
SOURCE = "source('raw', 't0')"


def _introspecting(number: int) -> str:
    """A twentieth of the source's rows, in whichever columns it has while dbt compiles."""
    return (
        f"select {{{{ columns_of({SOURCE}, 'status') }}}} from {{{{ {SOURCE} }}}} "
        f"where id % {INTROSPECTING} = {number}\n"
    )


def project(work: Path) -> Path:
    """The ledgers project, with the introspecting models as further readers of its first table."""
    root = work.resolve() / "ledgers-introspecting"
    if not (root / "introspecting").exists():
        shutil.rmtree(root, ignore_errors=True)
        shutil.copytree(ledgers.project(work, MODELS, ROWS), root)
        (root / "macros").mkdir()
        (root / "macros" / "columns_of.sql").write_text(MACRO)
        for number in range(INTROSPECTING):
            (root / "models" / "marts" / f"slice_{number}.sql").write_text(_introspecting(number))
        run(BIN / "dbt", "compile", cwd=root)
        (root / "introspecting").touch()
    return root


def simulate(root: Path, cold: bool) -> None:
    if cold:
        shutil.rmtree(root / ".court", ignore_errors=True)
    command = ("simulate", "migrations/001_dollars.sql", "--with-dbt", "--format", "json")
    environment = {"CONTRACT_COURT_DBT": str(BIN / "dbt")}
    result = json.loads(run(BIN / "contract-court", *command, cwd=root, expect=[1], env=environment))
    slices = [model for name, model in result["models"].items() if name.startswith("slice_")]
    passes = [(model["broken_pass"], model["patched_pass"]) for model in slices]
    if passes != [("changed", "changed")] * INTROSPECTING:
        raise SystemExit(f"Wrong result: {passes}")


def main() -> None:
    options = parser(__doc__).parse_args()
    root = project(options.work)
    cold, _, theirs = side_by_side(
        {
            "simulate --with-dbt, cold": partial(simulate, root, cold=True),
            "simulate --with-dbt, again": partial(simulate, root, cold=False),
            "two dbt runs of the models in reach": ledgers.two_dbt_runs(root),
        },
        options.runs,
    ).values()
    print(f"A cold --with-dbt takes {cold / theirs:.2f} times as long as the two dbt runs")


if __name__ == "__main__":
    main()
