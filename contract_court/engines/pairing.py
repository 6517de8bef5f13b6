"""The parts of a diff that need no rows: which columns face each other, and as what they compare."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from contract_court.engines.differences import ColumnDiff, Retype, TableDiff
from contract_court.sql.relations import Column, Table, split_collation

_INTEGER_DIGITS = {
    "TINYINT": 3,
    "UTINYINT": 3,
    "SMALLINT": 5,
    "USMALLINT": 5,
    "INTEGER": 10,
    "UINTEGER": 10,
    "BIGINT": 19,
    "UBIGINT": 20,
    "HUGEINT": 39,
    "UHUGEINT": 39,
}
_FLOATS = ("FLOAT", "DOUBLE")
_DECIMAL = re.compile(r"DECIMAL\((\d+),\s*(\d+)\)")
_MOMENTS = ("DATE", "TIMESTAMP_S", "TIMESTAMP_MS", "TIMESTAMP", "TIMESTAMP_NS", "TIMESTAMP WITH TIME ZONE")
_WIDEST_DECIMAL = 38


def digits(type_: str) -> tuple[int, int] | None:
    """An exact number's digits before and after the point; None for any other type."""
    if type_ in _INTEGER_DIGITS:
        return _INTEGER_DIGITS[type_], 0
    if match := _DECIMAL.fullmatch(type_):
        return int(match[1]) - int(match[2]), int(match[2])
    return None


def is_numeric(type_: str) -> bool:
    return type_ in _FLOATS or digits(type_) is not None


def common_type(first: str, second: str) -> str:
    """A type in which equal values of both are equal and different ones differ.

    Text is the last resort, because a cast the other way would make '00501' equal 501.
    """
    if (first in _FLOATS and is_numeric(second)) or (second in _FLOATS and is_numeric(first)):
        return "DOUBLE"
    if first == second:
        return first
    if (left := digits(first)) and (right := digits(second)):
        whole, places = max(left[0], right[0]), max(left[1], right[1])
        if whole + places <= _WIDEST_DECIMAL:
            return f"DECIMAL({whole + places},{places})"
    if first in _MOMENTS and second in _MOMENTS and "TIMESTAMP_NS" not in (first, second):
        return max(first, second, key=_MOMENTS.index)
    return "VARCHAR"


def strictly(diff: TableDiff) -> TableDiff:
    """The diff as a model's readers see it: 501 and '501' print alike, but only one can be summed."""
    named = {column.name for column in diff.columns}
    turned = [
        ColumnDiff(retype.name)
        for retype in diff.retyped
        if any(split_collation(side)[0] == "VARCHAR" for side in (retype.before, retype.after))
        and any(is_numeric(side) or side in (*_MOMENTS, "BOOLEAN") for side in (retype.before, retype.after))
        and retype.name not in named
    ]
    return replace(diff, columns=(*diff.columns, *turned)) if turned and diff.rows_after else diff


@dataclass(frozen=True, eq=False)
class Pair:
    """One column on both sides. It is equal only to itself, which keeps lists of hundreds quick to search."""

    before: Column
    after: Column

    @property
    def name(self) -> str:
        return self.before.name

    @cached_property
    def type(self) -> str:
        return common_type(self.before.type, self.after.type)

    @cached_property
    def numeric(self) -> bool:
        return is_numeric(self.before.type) and is_numeric(self.after.type)

    @property
    def inexact(self) -> bool:
        return self.type == "DOUBLE"

    @property
    def last_place(self) -> float:
        """The step of the new values. Floats that were rounded were most likely rounded to cents."""
        exact = digits(self.after.type)
        return 10.0 ** -exact[1] if exact else 0.01


def pair_columns(
    before: Table, after: Table, renames: Mapping[str, str] | None = None
) -> tuple[list[Pair], TableDiff]:
    """The shared columns, and a diff that holds all that the two shapes show."""
    new_names = {old.lower(): new.lower() for old, new in (renames or {}).items()}
    free = {column.name.lower(): column for column in after.columns}
    claimed = {old: free.pop(new) for old, new in new_names.items() if new in free}
    pairs, missing = [], []
    for column in before.columns:
        name = column.name.lower()
        if partner := claimed.get(name) or free.pop(name, None):
            pairs.append(Pair(column, partner))
        else:
            missing.append(column.name)
    retyped = tuple(
        Retype(pair.name, pair.before.declared_type, pair.after.declared_type)
        for pair in pairs
        if pair.before.declared_type != pair.after.declared_type
    )
    added = tuple(column.name for column in free.values())
    return pairs, TableDiff(before.rows, after.rows, missing=tuple(missing), added=added, retyped=retyped)


def factor_guesses(ratio: float) -> list[tuple[float, bool]]:
    """The factors that a ratio of totals suggests, each with whether rounding may be allowed for.

    Only a power of ten gets that allowance: small whole numbers fit almost any factor to within one.
    """
    if not ratio or not math.isfinite(ratio):
        return []
    power = math.copysign(float(f"1e{round(math.log10(abs(ratio)))}"), ratio)
    guesses = [(float(f"{ratio:.12g}"), False)]
    if abs(ratio / power - 1) < 0.25:
        guesses = [(power, False), *guesses, (power, True)]
    return [guess for guess in dict.fromkeys(guesses) if guess[0] != 1]
