"""Lining up two large tables whose rows come in different orders, by a column that seems to be a key.

The key is a guess, and nothing rests on it. It only decides which row faces which, each row once, and the
values that face each other are then compared. A bad guess shows fewer columns to be equal, never more.
"""

import math
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

from contract_court.engines.comparison import SIDES, Side
from contract_court.engines.duck.database import Database, cores
from contract_court.engines.duck.values import compared
from contract_court.engines.pairing import Pair, digits

_CANDIDATES = 8
_HEAD_ROWS = 8192
# A smaller slice needs less memory, but each slice reads the tables again.
_SLICE_VALUES = 12_500_000


class Key(NamedTuple):
    """`ascending` holds the sides that seem to be in the key's order already."""

    pair: Pair
    ascending: frozenset[Side]


class LinedUp:
    """`tables` has each side's FROM clause, and both have `rows` rows."""

    def __init__(self, database: Database, tables: Mapping[Side, str], rows: int) -> None:
        self._database = database
        self._tables = tables
        self._rows = rows

    def likely_key(self, pairs: Sequence[Pair]) -> Key | None:
        """An early column whose first values don't repeat. One that spares a sort is best."""
        candidates = [pair for pair in pairs if not pair.inexact][:_CANDIDATES]
        keys = self._keys(candidates[:1])
        if not any(key.ascending for key in keys):
            keys += self._keys(candidates[1:])
        return min(keys, key=lambda key: not key.ascending, default=None)

    def _keys(self, candidates: Sequence[Pair]) -> list[Key]:
        if not candidates:
            return []

        def head(side: Side) -> str:
            values = ", ".join(f"{compared(pair, side)} AS c{i}" for i, pair in enumerate(candidates))
            traits = ", ".join(
                f"[count(DISTINCT c{i}) + 1 >= count(*), list(c{i}) = list_sort(list(c{i}), 'ASC')]"
                for i in range(len(candidates))
            )
            return f"SELECT {traits} FROM (SELECT {values} FROM {self._tables[side]} LIMIT {_HEAD_ROWS})"

        (before,), (after,) = self._database.run_together([head(side) for side in SIDES])
        return [
            Key(pair, frozenset(side for side, (_, rises) in zip(SIDES, sides, strict=True) if rises))
            for pair, *sides in zip(candidates, before, after, strict=True)
            if all(is_unique for is_unique, _ in sides)
        ]

    def equal(self, key: Key, pairs: Sequence[Pair]) -> list[Pair]:
        """The columns that agree in every row, once both sides are in the key's order."""
        # If both sides began in order and the key still moved, the disorder is further down.
        in_order = key.ascending if len(key.ascending) == 1 else frozenset[Side]()
        place = f"c{pairs.index(key.pair)}"

        def rows(side: Side, condition: str) -> str:
            values = ", ".join(f"{compared(pair, side)} AS c{i}" for i, pair in enumerate(pairs))
            order = "" if side in in_order else f" ORDER BY {place} ASC NULLS LAST"
            return f"(FROM (SELECT {values} FROM {self._tables[side]}) WHERE {condition}{order}) {side[0]}"

        counts = ", ".join(f"count_if(b.c{i} IS DISTINCT FROM a.c{i})" for i in range(len(pairs)))
        slices = self._database.run_together(
            [
                f"SELECT count(*), {counts} FROM {rows('before', each)} POSITIONAL JOIN {rows('after', each)}"
                for each in self._slices(key.pair, place, len(pairs))
            ]
        )
        lengths, *moved = zip(*(row for (row,) in slices), strict=True)
        # The shorter side of a slice is padded with NULLs, which are no row's values.
        if sum(lengths) != self._rows:
            return []
        return [pair for pair, found in zip(pairs, moved, strict=True) if not any(found)]

    def _slices(self, key: Pair, name: str, width: int) -> list[str]:
        """Conditions on the key, called `name`, of which each row meets exactly one."""
        count = cores() * math.ceil(self._rows * width / (cores() * _SLICE_VALUES))
        size = digits(key.type)
        if not size or size[1]:
            return [f"(hash({name}) >> 24) % {count} = {index}" for index in range(count)]
        # A range lets DuckDB skip most of a table that is in order.
        value = compared(key, "before")
        (ends,) = self._database.run(f"SELECT min({value}), max({value}) FROM {self._tables['before']}")
        low, high = (int(end or 0) for end in ends)
        cuts = [low + (high - low) * index // count for index in range(1, count + 1)]
        bounds = [f"'{cut}'::{key.type}" for cut in cuts[:-1] or cuts]
        return [
            f"{name} <= {bounds[0]}",
            *(f"{name} > {start} AND {name} <= {end}" for start, end in pairwise(bounds)),
            f"{name} > {bounds[-1]}",
            f"{name} IS NULL",
        ]
