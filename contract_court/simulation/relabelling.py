"""Whether a column's new values are its old ones under other labels."""

from itertools import islice, permutations

from contract_court.engines.differences import TableDiff
from contract_court.simulation.query_runner import QueryRunner
from contract_court.sql.relations import Table, literal, quote

_MOST_LABELS = 20
_MOST_PAIRINGS = 24

Labels = tuple[tuple[str, str], ...]


def relabelling(runner: QueryRunner, before: Table, after: Table, old: str, new: str) -> Labels:
    """Each label that went, with the one that took its place in every row. Empty unless that is all.

    A new label must be one that the column didn't hold. A swap gives old labels new meanings, and a reader
    can't be told to ignore that.
    """
    texts = (before.column(old), after.column(new))
    if before.rows != after.rows or not all(c and c.type.startswith(("VARCHAR", "ENUM")) for c in texts):
        return ()
    gone, came = _only_in(runner, before, old, after, new), _only_in(runner, after, new, before, old)
    if not 0 < len(gone) == len(came) <= _MOST_LABELS:
        return ()
    for order in islice(permutations(came), _MOST_PAIRINGS):
        pairs = list(zip(gone, order, strict=True))
        labels = tuple((was[0], now[0]) for was, now in pairs)
        if all(was[1] == now[1] for was, now in pairs) and _explains(runner, before, after, old, new, labels):
            return labels
    return ()


def _only_in(runner: QueryRunner, table: Table, name: str, other: Table, its: str) -> list[tuple[str, int]]:
    """The labels that the other table lacks, each with its number of rows, the rarest first."""
    found = runner.derive(
        lambda one, two: (
            f"SELECT {_text(name)} AS label, count(*) AS times FROM {one} WHERE {_text(name)} NOT IN "
            f"(SELECT {_text(its)} FROM {two} WHERE {quote(its)} IS NOT NULL) GROUP BY 1"
        ),
        table,
        other,
    )
    rows = runner.sandbox.fetch(found, _MOST_LABELS + 1) if isinstance(found, Table) else []
    counted = [(str(label), int(str(times))) for label, times in rows if label is not None]
    return sorted(counted, key=lambda each: each[::-1])


def _explains(runner: QueryRunner, before: Table, after: Table, old: str, new: str, labels: Labels) -> bool:
    others = [quote(c.name) for c in before.columns if c.name not in (old, new) and after.column(c.name)]
    cases = " ".join(f"WHEN {literal(was)} THEN {literal(now)}" for was, now in labels)

    def rows(table: Table, value: str) -> Table | None:
        listed = ", ".join([*others, f"{value} AS {quote(old)}"])
        found = runner.derive(lambda name: f"SELECT {listed} FROM {name}", table)
        return found if isinstance(found, Table) else None

    expected, found = (
        rows(before, f"CASE {_text(old)} {cases} ELSE {_text(old)} END"),
        rows(after, _text(new)),
    )
    diff = runner.compare(expected, found) if expected and found else None
    return isinstance(diff, TableDiff) and not diff.changed


def _text(column: str) -> str:
    return f"CAST({quote(column)} AS VARCHAR)"
