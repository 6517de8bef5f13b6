"""The exact, keyless diff, in the cluster. Only summaries and a few rows come back.

Hashes only ever prove that something differs; equality is always shown on the values.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from sqlglot import exp

from contract_court.engines.differences import FLOAT_TOLERANCE, SAMPLE_ROWS, ColumnDiff, Samples, TableDiff
from contract_court.engines.pairing import Pair, digits, factor_guesses, pair_columns
from contract_court.engines.spark.cluster import Cluster, Rows
from contract_court.sql.relations import Column, Table, quote

_BEFORE, _AFTER = -1, 1
_WHOLE_FLOATS = 2**53
# Spark's sums are not compensated, so totals prove a difference only well beyond the tolerance.
_TOTALS_TOLERANCE = 1e-7
_FEW_ROWS = 100_000
_CONTEXT_COLUMNS, _SHOWN_COLUMNS = 2, 6
_JSON = "map('ignoreNullFields', 'false', 'timestampFormat', '{0}', 'timestampNTZFormat', '{0}')".format(
    "yyyy-MM-dd HH:mm:ss.SSSSSS"
)


@dataclass(frozen=True)
class _Summary:
    """`beyond_doubles` counts exact numbers that face floats and that no float can hold."""

    digest: int = 0
    nulls: int = 0
    total: float | None = None
    magnitude: float | None = None
    beyond_doubles: int = 0


def _value(pair: Pair, column: Column) -> str:
    """The column as it is compared: in the common type, with no collation, in a form that Spark groups."""
    name = quote(column.name, "`")
    if pair.inexact:
        return f"CAST({name} AS DOUBLE) + 0D"
    if pair.type == "VARCHAR" and pair.numeric:
        return rf"regexp_replace(CAST({name} AS STRING), r'(\.\d*[1-9])0+$|\.0+$', '$1')"
    if "MAP(" in column.type or "VARIANT" in column.type:
        return f"IF({name} IS NULL, NULL, to_json(array({name}), {_JSON}))"
    if pair.type in ("VARCHAR", "INTERVAL"):
        return f"CAST(CAST({name} AS STRING) AS BINARY)"
    if column.type == pair.type:
        return name
    return f"CAST({name} AS {exp.DataType.build(pair.type, dialect='duckdb').sql('spark')})"


def _summary(pair: Pair, column: Column) -> str:
    """A struct with the fields of a _Summary."""
    name = quote(column.name, "`")
    fields = [f"sum(CAST(xxhash64({_value(pair, column)}) AS DECIMAL(20, 0)))", f"count(*) - count({name})"]
    if pair.numeric:
        exact, number = digits(column.type), f"CAST({name} AS DOUBLE)"
        summed = f"CAST({name} AS DECIMAL(28, {exact[1]}))" if exact and sum(exact) <= 28 else number
        fields += [f"coalesce(CAST(try_sum({summed}) AS DOUBLE), 0)", f"sum(abs({number}))"]
        lost = f"abs({number}) >= {_WHOLE_FLOATS} AND NOT try_cast({number} AS BIGINT) <=> {name}"
        fields.append(f"count_if({lost if pair.inexact and exact else 'false'})")
    return f"struct({', '.join(fields)})"


def _misses(pair: Pair, name: str, factor: float, rounded: bool) -> str:
    """The new value is not the old one times the factor."""
    before, after = f"before_{name}", f"after_{name}"
    expected = f"{before} * {factor!r}D"
    slack = f"{pair.last_place * 0.999999!r}D" if rounded else f"1e-11 * abs({expected})"
    return f"coalesce(abs({after} - {expected}) > {slack}, ({before} IS NULL) <> ({after} IS NULL))"


def _apart(before: str, after: str) -> str:
    """Two floats differ by more than noise. Whole numbers carry none."""
    size = f"greatest(abs({before}), abs({after}))"
    whole = f"{before} = rint({before}) AND {after} = rint({after}) AND {size} <= {_WHOLE_FLOATS}"
    close = (
        f"abs({before} - {after}) <= {FLOAT_TOLERANCE} * {size} AND {size} < double('inf') AND NOT ({whole})"
    )
    return f"NOT ({before} <=> {after} OR coalesce({close}, false))"


def _finite(number: float | None) -> float | None:
    return number if number is not None and math.isfinite(number) else None


class Comparison:
    """Most queries read both tables as one, with a `side`. The nth pair's value is called `vn` there."""

    def __init__(
        self, cluster: Cluster, before: Table, after: Table, renames: Mapping[str, str] | None
    ) -> None:
        self._cluster = cluster
        self._tables = {_BEFORE: before, _AFTER: after}
        self._pairs, self._shape = pair_columns(before, after, renames)
        self._names = {pair: f"v{index}" for index, pair in enumerate(self._pairs)}
        self._summaries: dict[Pair, tuple[_Summary, _Summary]] = {}
        self._noisy: set[Pair] = set()

    def diff(self, brief: bool) -> TableDiff:
        if not (self._shape.rows_before or self._shape.rows_after) or not self._pairs:
            return self._shape
        self._summarise()
        differing = self._differing() if self._shape.rows_before == self._shape.rows_after else self._pairs
        noisy = tuple(pair.name for pair in self._pairs if pair in self._noisy and pair not in differing)
        if brief or not differing:
            return replace(
                self._shape, columns=tuple(ColumnDiff(pair.name) for pair in differing), noisy=noisy
            )
        steady = [pair for pair in self._pairs if pair not in differing and not pair.inexact]
        columns = tuple(self._describe(pair, steady) for pair in differing)
        return replace(self._shape, columns=columns, noisy=noisy, samples=self._samples(differing, steady))

    def _rows(self) -> str:
        def select(side: int) -> str:
            fields = [f"{side} AS side"]
            for pair, name in self._names.items():
                column = pair.before if side == _BEFORE else pair.after
                fields.append(f"{_value(pair, column)} AS {name}")
                fields.append(f"substr(CAST({quote(column.name, '`')} AS STRING), 1, 80) AS text_{name}")
                if pair.numeric:
                    fields.append(f"CAST({quote(column.name, '`')} AS DOUBLE) AS number_{name}")
            return f"SELECT {', '.join(fields)} FROM {self._tables[side].handle}"

        return self._gathered(f"{select(_BEFORE)} UNION ALL {select(_AFTER)}")

    def _gathered(self, query: str) -> str:
        """A few rows are put in one partition, which needs no shuffle: one job of one task does it all."""
        few = max(table.rows for table in self._tables.values()) <= _FEW_ROWS
        return f"(SELECT /*+ COALESCE(1) */ * FROM ({query}))" if few else f"({query})"

    def _listed(self, pairs: Sequence[Pair], *others: str) -> str:
        return ", ".join([*(self._names[pair] for pair in pairs), *others])

    def _summarise(self) -> None:
        def select(side: int) -> str:
            fields = [_summary(pair, pair.before if side == _BEFORE else pair.after) for pair in self._pairs]
            rows = self._gathered(f"SELECT * FROM {self._tables[side].handle}")
            return f"SELECT {side}, {', '.join(fields)} FROM {rows}"

        rows = self._cluster.run(f"{select(_BEFORE)} UNION ALL {select(_AFTER)}")
        before, after = (
            [_Summary(*fields) for fields in row[1:]] for row in sorted(rows, key=lambda r: r[0])
        )
        self._summaries = dict(zip(self._pairs, zip(before, after, strict=True), strict=True))

    def _differing(self) -> list[Pair]:
        found = {pair for pair in self._pairs if self._values_differ(pair)}
        undecided = [pair for pair in self._pairs if pair not in found]
        if undecided and not self._same_rows(undecided):
            # Some values now stand in other rows. The earlier column wins, as keys tend to come first.
            agreed: list[Pair] = []
            for pair in undecided:
                if self._same_rows([*agreed, pair]):
                    agreed.append(pair)
                else:
                    found.add(pair)
        return [pair for pair in self._pairs if pair in found]

    def _values_differ(self, pair: Pair) -> bool:
        """True only if the column, taken alone, certainly holds other values."""
        before, after = self._summaries[pair]
        if before.nulls != after.nulls or before.beyond_doubles or after.beyond_doubles:
            return True
        if before.digest == after.digest or not pair.inexact:
            return before.digest != after.digest
        self._noisy.add(pair)
        return abs((before.total or 0) - (after.total or 0)) > _TOTALS_TOLERANCE * (before.magnitude or 0)

    def _same_rows(self, pairs: Sequence[Pair]) -> bool:
        floats = [pair for pair in pairs if pair.inexact]
        if self._noisy.isdisjoint(floats):
            unmatched = f"SELECT 1 FROM {self._rows()} GROUP BY {self._listed(pairs)} HAVING sum(side) <> 0"
            same = not self._cluster.run(f"{unmatched} LIMIT 1")
            if same or not floats:
                return same
            self._noisy.update(floats)
        # Floats sort coarsely first, so that noise in one can't put the next out of order.
        names = [self._names[pair] for pair in floats]
        order = [f"CAST({name} AS FLOAT)" for name in names if len(names) > 1] + names
        facing = self._facing([pair for pair in pairs if not pair.inexact], order, names)
        apart = " OR ".join(_apart(f"before_{name}", f"after_{name}") for name in names)
        return not self._cluster.run(f"SELECT 1 FROM {facing} WHERE sides <> 2 OR {apart} LIMIT 1")

    def _facing(self, exact: Sequence[Pair], order: Sequence[str], names: Sequence[str]) -> str:
        """Among rows that agree in the `exact` columns, the nth of each side in this order, side by side."""
        place = f"row_number() OVER (PARTITION BY {self._listed(exact, 'side')} ORDER BY {', '.join(order)})"
        values = ", ".join(
            f"max(IF(side = {side}, {name}, NULL)) AS {label}_{name}"
            for name in names
            for side, label in ((_BEFORE, "before"), (_AFTER, "after"))
        )
        numbered = f"SELECT *, {place} AS place FROM {self._rows()}"
        return (
            f"(SELECT count(*) AS sides, {values} FROM ({numbered}) GROUP BY {self._listed(exact, 'place')})"
        )

    def _describe(self, pair: Pair, steady: Sequence[Pair]) -> ColumnDiff:
        before, after = self._summaries[pair]
        found = ColumnDiff(pair.name, _finite(before.total), _finite(after.total), before.nulls, after.nulls)
        same_size = self._shape.rows_before == self._shape.rows_after and before.nulls == after.nulls
        if not (same_size and before.magnitude and after.magnitude):
            return found
        sign = -1 if (before.total or 0) * (after.total or 0) < 0 else 1
        guesses = factor_guesses(sign * after.magnitude / before.magnitude)
        if not guesses:
            return found
        name = f"number_{self._names[pair]}"
        misses = ", ".join(f"count_if({_misses(pair, name, *guess)})" for guess in guesses)
        facing = self._facing(steady, [f"{name} * IF(side = {_AFTER}, {sign}, 1)"], [name])
        [counts] = self._cluster.run(f"SELECT {misses} FROM {facing}")
        for (factor, rounded), missed in zip(guesses, counts, strict=True):
            if not missed:
                return replace(found, factor=factor, rounded=rounded)
        return found

    def _samples(self, differing: Sequence[Pair], steady: Sequence[Pair]) -> Samples:
        context = steady[:_CONTEXT_COLUMNS]
        shown = [*context, *differing][:_SHOWN_COLUMNS]
        # A thin slice of a large table usually holds enough examples.
        stride = max(table.rows for table in self._tables.values()) // _FEW_ROWS + 1
        rows = self._unmatched(shown, f"pmod(xxhash64({self._listed(context or shown)}), {stride}) = 0")
        if not rows and stride > 1:
            rows = self._unmatched(shown, "true")
        before, after = (tuple(row[1:] for row in rows if row[0] * side > 0) for side in (_BEFORE, _AFTER))
        keys = [row[: len(context)] for row in before]
        paired = keys == [row[: len(context)] for row in after] and len(set(keys)) == len(keys)
        return Samples(tuple(pair.name for pair in shown), before, after, paired)

    def _unmatched(self, shown: Sequence[Pair], condition: str) -> Rows:
        """Each side's first rows that it has more often than the other: that surplus, then the text."""
        texts = [f"text_{self._names[pair]}" for pair in shown]
        surplus = (
            f"SELECT sum(side) AS surplus, {', '.join(f'min({text}) AS {text}' for text in texts)} "
            f"FROM {self._rows()} WHERE {condition} GROUP BY {self._listed(shown)}"
        )
        first = f"ORDER BY {', '.join(texts)} LIMIT {SAMPLE_ROWS}"
        firsts = (
            f"(SELECT * FROM unmatched WHERE surplus * {side} > 0 {first})" for side in (_BEFORE, _AFTER)
        )
        return self._cluster.run(f"WITH unmatched AS ({surplus}) {' UNION ALL '.join(firsts)}")
