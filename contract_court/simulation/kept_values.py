"""Which columns only lost or gained the values of the rows that were removed or added."""

from collections.abc import Mapping, Sequence

from contract_court.simulation.query_runner import QueryRunner
from contract_court.sql.relations import Table, quote

# Columns that pass together pass singly, so only a group that fails is asked about in smaller ones.
_GROUP_SIZES = (64, 8, 1)


def kept_columns(runner: QueryRunner, before: Table, after: Table, names: Mapping[str, str]) -> set[str]:
    """The columns in which the shorter table's values are all among the longer one's, repeats counted.

    `names` maps each column to ask about to its name in `after`.
    """
    step = 1 if before.rows < after.rows else -1

    def is_kept(group: Sequence[str]) -> bool:
        old, new = (
            ", ".join(f"{quote(name)} AS c{i}" for i, name in enumerate(side))
            for side in (group, [names[name] for name in group])
        )
        keys = ", ".join(f"c{i}" for i in range(len(group)))
        strays = runner.derive(
            lambda b, a: (
                f"SELECT 1 AS stray FROM (SELECT {old}, {step} AS step FROM {b} "
                f"UNION ALL SELECT {new}, {-step} AS step FROM {a}) AS both_sides "
                f"GROUP BY {keys} HAVING sum(step) > 0 LIMIT 1"
            ),
            before,
            after,
        )
        return isinstance(strays, Table) and not strays.rows

    kept: set[str] = set()
    for size in _GROUP_SIZES:
        rest = [name for name in names if name not in kept]
        for start in range(0, len(rest), size):
            if is_kept(group := rest[start : start + size]):
                kept.update(group)
    return kept
