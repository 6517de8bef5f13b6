"""Which rows a migration wrote in one of the application's tables."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from contract_court.landing.loaders import letters
from contract_court.landing.transfer import PackedRows, Runner, as_text, derived, fetched, text_batches
from contract_court.sql.relations import Column, Table


@dataclass(frozen=True)
class TableChange:
    """An application's table before and after a migration. `before` is None for a new one.

    `renames` maps old column names to new ones. `keys` are the declared ones, by their old names.
    `copied` are the columns that a new one was filled from.
    """

    before: Table | None
    after: Table
    renames: Mapping[str, str] = field(default_factory=dict)
    keys: Sequence[Sequence[str]] = ()
    copied: frozenset[str] = frozenset()

    def pairs(self) -> list["ColumnPair"]:
        old = self.before.columns if self.before else ()
        taken = {name.lower() for name in self.renames.values()}
        later = [
            self.after.column(self.renames.get(c.name, c.name))
            if c.name in self.renames or c.name.lower() not in taken
            else None
            for c in old
        ]
        added = [(None, column) for column in self.after.columns if column not in later]
        return [ColumnPair(at, *each) for at, each in enumerate([*zip(old, later, strict=True), *added])]


@dataclass(frozen=True)
class ColumnPair:
    """One column before and after. A dropped one has no `new`, and an added one no `old`."""

    number: int
    old: Column | None
    new: Column | None

    @property
    def is_renamed(self) -> bool:
        return bool(self.old and self.new and letters(self.old.name) != letters(self.new.name))

    @property
    def is_retyped(self) -> bool:
        return bool(self.old and self.new and self.old.type != self.new.type)


@dataclass(frozen=True)
class WrittenRows:
    """The rows that were updated, deleted or inserted, as text.

    A row has its `kind`, then `o<number>` for each pair's old value and `n<number>` for the new value of each
    pair in `involved`. An inserted row has its other values under `o<number>`.

    With no `key`, rows can't be told apart, so all count as deleted and inserted again. `is_all` says that
    every row of the table is here.
    """

    names: Sequence[str]
    rows: PackedRows
    key: Sequence[ColumnPair]
    involved: frozenset[int]
    is_all: bool


def written_rows(runner: Runner, change: TableChange, landed: Sequence[ColumnPair]) -> WrittenRows:
    """`landed` are the pairs whose old column is in the warehouse. Only they can serve as the key."""
    pairs = change.pairs()
    olds, news = [p for p in pairs if p.old], [p for p in pairs if p.new]
    after = _numbered(runner, change.after, {p.number: p.new for p in pairs if p.new}, "n")
    if change.before is None:
        before = derived(runner, lambda name: f"SELECT 1 AS present FROM {name} WHERE FALSE", after)
    else:
        before = _numbered(runner, change.before, {p.number: p.old for p in pairs if p.old}, "o")
    key = next((k for k in _candidates(change, landed) if _is_key(runner, k, before, after)), [])
    on = " AND ".join(f"b.o{p.number} = a.n{p.number}" for p in key) or "b.present = -a.present"
    differs = {
        p.number: f"a.n{p.number} IS DISTINCT FROM {f'b.o{p.number}' if p.old else 'NULL'}" for p in news
    }

    def joined(b: str, a: str) -> str:
        return f"{b} AS b FULL JOIN {a} AS a ON {on}"

    involved = {p.number for p in news if p.is_retyped or not p.old or p.old.name in change.copied}
    if key:
        counts = ", ".join(f"count(CASE WHEN {test} THEN 1 END) AS d{at}" for at, test in differs.items())
        [found] = fetched(
            runner,
            lambda b, a: f"SELECT {counts} FROM {joined(b, a)} WHERE b.present = a.present",
            before,
            after,
        )
        involved.update(at for at, count in zip(differs, found, strict=True) if count)
    elif _has_same_rows(runner, news, before, after):
        return WrittenRows((), PackedRows(), (), frozenset(), is_all=False)
    else:
        involved.update(differs)

    values = {"kind": "CASE WHEN b.present IS NULL THEN 'insert' WHEN a.present IS NULL THEN 'delete' "}
    values["kind"] += "ELSE 'update' END"
    for pair in olds:
        shared = pair.new and pair.number not in involved
        values[f"o{pair.number}"] = f"coalesce(b.o{pair.number}{f', a.n{pair.number}' if shared else ''})"
    values |= {f"n{at}": f"a.n{at}" for at in sorted(involved)}
    listed = ", ".join(f"{value} AS {name}" for name, value in values.items())
    is_written = " OR ".join(["b.present IS NULL", "a.present IS NULL", *map(differs.__getitem__, involved)])
    order = ", ".join(str(at + 1) for at in range(len(values)))
    written = derived(
        runner,
        lambda b, a: f"SELECT {listed} FROM {joined(b, a)} WHERE {is_written} ORDER BY {order}",
        before,
        after,
    )
    [(old_rows,)] = fetched(
        runner, lambda t: f"SELECT count(*) AS n FROM {t} WHERE kind <> 'insert'", written
    )
    is_all = bool(before.rows) and old_rows == before.rows
    return WrittenRows(
        list(values), PackedRows(text_batches(runner, written)), key, frozenset(involved), is_all
    )


def _numbered(runner: Runner, table: Table, columns: Mapping[int, Column], letter: str) -> Table:
    listed = "".join(f", {as_text(column)} AS {letter}{number}" for number, column in columns.items())
    return derived(runner, lambda name: f"SELECT 1 AS present{listed} FROM {name}", table)


def _candidates(change: TableChange, landed: Sequence[ColumnPair]) -> Iterator[list[ColumnPair]]:
    """The declared keys; or else, as a copy of the rows shows none, the columns that usually are one."""
    usable = {pair.old.name: pair for pair in landed if pair.old and pair.new}
    first = [column.name for column in change.before.columns[:2]] if change.before else []
    like_ids = [name for name in usable if re.search(r"(?i)(id|key|code|number)$", name)]
    guesses = [[name] for name in sorted(like_ids, key=lambda name: name.lower() != "id")]
    for names in change.keys or (*guesses, first[:1], first, like_ids):
        if names and usable.keys() >= set(names):
            yield [usable[name] for name in names]


def _is_key(runner: Runner, key: Sequence[ColumnPair], before: Table, after: Table) -> bool:
    def is_unique(table: Table, letter: str) -> bool:
        names = [f"{letter}{pair.number}" for pair in key]
        filled = " AND ".join(f"{name} IS NOT NULL" for name in names)
        distinct = derived(
            runner, lambda t: f"SELECT DISTINCT {', '.join(names)} FROM {t} WHERE {filled}", table
        )
        return distinct.rows == table.rows

    return is_unique(before, "o") and is_unique(after, "n")


def _has_same_rows(runner: Runner, kept: Sequence[ColumnPair], before: Table, after: Table) -> bool:
    if before.rows != after.rows or not kept:
        return before.rows == after.rows
    olds = ", ".join(f"o{p.number}" if p.old else "CAST(NULL AS VARCHAR)" for p in kept)
    news = ", ".join(f"n{p.number}" for p in kept)
    return not derived(
        runner, lambda b, a: f"SELECT {news} FROM {a} EXCEPT ALL SELECT {olds} FROM {b}", before, after
    ).rows
