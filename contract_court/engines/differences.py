"""How two tables differ."""

from dataclasses import dataclass

# Sums of floats in another order differ by about 1e-13; one cent in a billion is 1e-11.
FLOAT_TOLERANCE = 1e-12
SAMPLE_ROWS = 3


@dataclass(frozen=True)
class ColumnDiff:
    """A column whose values differ. `before` and `after` are totals, for numeric columns only.

    `factor` is set when every value moved by that one factor; `rounded` says that this holds only to
    the last place of the new values, as when 1999 becomes 20.
    """

    name: str
    before: float | None = None
    after: float | None = None
    nulls_before: int = 0
    nulls_after: int = 0
    factor: float | None = None
    rounded: bool = False

    @property
    def ratio(self) -> float | None:
        if not self.before or self.after is None:
            return None
        return float(f"{self.after / self.before:.12g}")


@dataclass(frozen=True)
class Retype:
    name: str
    before: str
    after: str


@dataclass(frozen=True)
class Samples:
    """A few rows that only one side has, as text. When `paired`, the nth of each side is the same row."""

    columns: tuple[str, ...] = ()
    before: tuple[tuple[str | None, ...], ...] = ()
    after: tuple[tuple[str | None, ...], ...] = ()
    paired: bool = False


@dataclass(frozen=True)
class TableDiff:
    """Columns go by their names in the earlier table, except those `added`.

    Taken together, the shared columns that are not in `columns` hold the same multiset of rows on both
    sides, provided that the row counts are equal. When the counts differ, `columns` lists those whose
    values differ as multisets. A total that is not finite is None. `noisy` columns are equal within
    FLOAT_TOLERANCE but not bit for bit.
    """

    rows_before: int
    rows_after: int
    columns: tuple[ColumnDiff, ...] = ()
    missing: tuple[str, ...] = ()
    added: tuple[str, ...] = ()
    retyped: tuple[Retype, ...] = ()
    noisy: tuple[str, ...] = ()
    samples: Samples = Samples()

    @property
    def changed(self) -> bool:
        return bool(self.columns or self.missing) or self.rows_before != self.rows_after
