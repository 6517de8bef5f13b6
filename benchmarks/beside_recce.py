"""A cold `simulate` beside Recce's routine for a pull request: build, docs generate, `recce run`."""

import json
import shutil
from functools import partial
from importlib.metadata import version

import ledgers
from timing import parser, rival, run, side_by_side

CHECKS = [
    {"name": "Row counts", "type": "row_count_diff", "params": {"select": "state:modified+"}},
    {"name": "Schemas", "type": "schema_diff"},
    {"name": "Revenue", "type": "value_diff", "params": {"model": "monthly_f0", "primary_key": "month"}},
]


def main() -> None:
    options = parser(__doc__).parse_args()
    pins = [f"{name}=={version(name)}" for name in ("dbt-core", "dbt-duckdb", "duckdb")]
    tools = rival(options.work, "recce", "recce==1.69.1", *pins)
    root = ledgers.project(options.work, 300, 100_000)
    review = ledgers.migrated(root, "recce", patched=True)
    (review / "recce.yml").write_text(json.dumps({"checks": CHECKS}))
    (review / ".recce").mkdir()
    (review / ".recce" / "profile.yml").write_text("user_id: benchmark\nanonymous_tracking: false\n")
    # The deployed side is ready before the clock starts, as it would be in CI.
    base = shutil.copytree(root, review / "deployed")
    run(tools / "dbt", "docs", "generate", "--target-path", review / "target-base", cwd=base)
    shutil.rmtree(base)
    (review / "profiles.yml").write_text(ledgers.PROFILE.replace("schema: main", "schema: review"))
    run(tools / "dbt", "parse", cwd=review)

    def routine() -> None:
        run(tools / "dbt", "build", cwd=review)
        run(tools / "dbt", "docs", "generate", cwd=review)
        # Recce reports errors and looks for updates whatever its settings say, so it gets no network.
        run("unshare", "-rn", tools / "recce", "run", cwd=review, env={"HOME": str(review)})
        runs = json.loads((review / "recce_state.json").read_text())["runs"]
        if not any(each["type"] == "value_diff" and each.get("result") for each in runs):
            raise SystemExit("Recce compared no values")

    ours, theirs = side_by_side(
        {
            "simulate": partial(ledgers.simulate_cold, root),
            "dbt build, dbt docs generate, recce run": routine,
        },
        options.runs,
    ).values()
    print(f"{theirs / ours:.1f} times faster than Recce's routine")


if __name__ == "__main__":
    main()
