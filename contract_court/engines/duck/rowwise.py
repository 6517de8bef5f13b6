"""Recognising a query that only picks rows and computes cheap values from one table, each row by itself.

Such a query gives the same rows in the same order whenever it runs, so its result need not be stored. And
each of its columns follows from a few input columns, so where those are equal row by row, it is too.
"""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import count
from typing import NamedTuple

import sqlglot
from sqlglot import exp
from sqlglot.errors import SqlglotError

from contract_court.sql.relations import Relation, matching, quote

_CHEAP = frozenset(
    {exp.Alias, exp.Column, exp.Identifier, exp.Paren, exp.Var, exp.Where}
    | {exp.Boolean, exp.Interval, exp.Literal, exp.Null}
    | {exp.Cast, exp.DataType, exp.DataTypeParam, exp.TryCast}
    | {exp.Abs, exp.Add, exp.Div, exp.IntDiv, exp.Mod, exp.Mul, exp.Neg, exp.Round, exp.Sub}
    | {exp.Between, exp.EQ, exp.GT, exp.GTE, exp.In, exp.Is, exp.LT, exp.LTE, exp.NEQ}
    | {exp.And, exp.Case, exp.Coalesce, exp.If, exp.Not, exp.Nullif, exp.Or}
    | {exp.DateTrunc, exp.TimestampTrunc}
)


@dataclass(frozen=True)
class RowWise:
    """`sql` reads the input by its handle. `computed` names the columns that are not just handed on.

    `tokens` are keyed by lower-case name. Columns with one token hold the same values in the same order.
    `filters` has a token for each WHERE.
    """

    sql: str
    tokens: Mapping[str, str]
    computed: tuple[str, ...]
    filters: tuple[str, ...]


def row_wise(sql: str, relation: Relation, handle: str, tokens: Mapping[str, str]) -> RowWise | None:
    """None unless the query is certainly of that kind. `tokens` are those of `relation`."""
    reading = _Reading(sql, relation, tokens)
    try:
        tree = sqlglot.parse_one(sql, "duckdb")
        # DuckDB ignores the case of ASCII letters alone.
        _require(all(identifier.name.isascii() for identifier in tree.find_all(exp.Identifier)))
        found = reading.query(tree, {})
    except (SqlglotError, RecursionError, _OtherKindError):
        return None
    for table in sorted(reading.tables, key=lambda table: -table.this.meta["start"]):
        start, end = table.parts[0].meta["start"], table.this.meta["end"] + 1
        sql = sql[:start] + handle + ("" if table.alias else f" AS {quote(table.name)}") + sql[end:]
    computed = tuple(name for name, value in found.items() if value.computed)
    return RowWise(
        sql, {name: value.token for name, value in found.items()}, computed, tuple(reading.filters)
    )


class _Value(NamedTuple):
    token: str
    computed: bool = False


_Columns = Mapping[str, _Value]


class _OtherKindError(Exception):
    pass


def _require(condition: object) -> None:
    if not condition:
        raise _OtherKindError


def _has_only(node: exp.Expr | None, *args: str) -> None:
    _require(node is None or not any(value for key, value in node.args.items() if key not in args))


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()


class _Reading:
    def __init__(self, sql: str, relation: Relation, tokens: Mapping[str, str]) -> None:
        self._text = _digest(sql)
        self._relation = relation
        self._columns = {name: _Value(token) for name, token in tokens.items()}
        self._place = count()
        self.tables: list[exp.Table] = []
        self.filters: list[str] = []

    def query(self, select: exp.Expr, ctes: Mapping[str, _Columns]) -> _Columns:
        _require(type(select) is exp.Select and select.args.get("from_"))
        _has_only(select, "with_", "expressions", "from_", "where")
        if with_ := select.args.get("with_"):
            _has_only(with_, "expressions")
            for cte in with_.expressions:
                _has_only(cte, "this", "alias")
                _has_only(cte.args["alias"], "this")
                ctes = {**ctes, cte.alias.lower(): self.query(cte.this, ctes)}
        source = select.args["from_"].this
        name, inputs = source.alias_or_name.lower(), self._source(source, ctes)
        if where := select.args.get("where"):
            kept = self._value(where, name, inputs).token
            self.filters.append(kept)
            inputs = {key: _Value(_digest(kept, each.token), each.computed) for key, each in inputs.items()}
        outputs: list[tuple[str, _Value]] = []
        for item in select.expressions:
            if isinstance(item, exp.Star):
                _has_only(item)
                outputs += inputs.items()
            else:
                _require(isinstance(item, exp.Alias | exp.Column))
                outputs.append((item.alias_or_name.lower(), self._value(item.unalias(), name, inputs)))
        _require(len(dict(outputs)) == len(outputs))
        return dict(outputs)

    def _source(self, source: exp.Expr, ctes: Mapping[str, _Columns]) -> _Columns:
        _has_only(source, "this", "db", "catalog", "alias")
        _has_only(source.args.get("alias"), "this")
        if isinstance(source, exp.Subquery):
            return self.query(source.this, ctes)
        if not isinstance(source, exp.Table) or not all("start" in part.meta for part in source.parts):
            raise _OtherKindError
        _require(isinstance(source.this, exp.Identifier))
        if not source.db:
            _require(source.name.lower() in ctes)
            return ctes[source.name.lower()]
        _require(matching((part.name for part in source.parts), [self._relation]))
        self.tables.append(source)
        return self._columns

    def _value(self, value: exp.Expr, source: str, inputs: _Columns) -> _Value:
        _require(all(type(node) in _CHEAP for node in value.walk()))
        read = []
        for column in value.find_all(exp.Column):
            # Any other name is an alias, a struct's field or the whole row.
            _require(column.table.lower() in ("", source) and not column.db and column.name.lower() in inputs)
            read.append(inputs[column.name.lower()])
        if isinstance(value, exp.Column):
            return read[0]
        return _Value(_digest(self._text, next(self._place), [each.token for each in read]), computed=True)
