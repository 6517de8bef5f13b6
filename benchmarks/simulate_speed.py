"""A cold `simulate` beside the two dbt runs that make the same passes, and on ten times the models."""

from functools import partial

import ledgers
from timing import parser, side_by_side


def main() -> None:
    options = parser(__doc__).parse_args()
    small, large = (ledgers.project(options.work, 300, rows) for rows in (100_000, 1_000_000))
    wide = ledgers.project(options.work, 3000, 100_000, "compile")
    ours_small, dbt_small, ours_large, dbt_large, ours_wide = side_by_side(
        {
            "simulate, 300 models, 100,000 rows": partial(ledgers.simulate_cold, small),
            "two dbt runs, 300 models, 100,000 rows": ledgers.two_dbt_runs(small),
            "simulate, 300 models, 1,000,000 rows": partial(ledgers.simulate_cold, large),
            "two dbt runs, 300 models, 1,000,000 rows": ledgers.two_dbt_runs(large),
            "simulate, 3,000 models, 100,000 rows": partial(ledgers.simulate_cold, wide),
        },
        options.runs,
    ).values()
    print(f"At 100,000 rows: {dbt_small / ours_small:.1f} times faster than dbt")
    print(f"At 1,000,000 rows: {dbt_large / ours_large:.1f} times faster than dbt")
    print(f"Ten times the rows take {ours_large / ours_small:.1f} times as long")
    print(f"Ten times the models take {ours_wide / ours_small:.1f} times as long")


if __name__ == "__main__":
    main()
