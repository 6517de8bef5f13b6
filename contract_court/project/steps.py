"""How dbt's next ordinary run adds to a table that it has stored, as plain values."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from contract_court.sql.relations import Relation

Strategy = Literal["append", "delete+insert", "merge", "insert_overwrite"]
Period = Literal["hour", "day", "month", "year"]


@dataclass(frozen=True)
class Microbatch:
    """The next run builds the current period and `lookback` earlier ones, each by itself.

    `filters` holds the event time of each input that dbt cuts to the period. With `replaces_period`, a
    batch takes the place of the period's stored rows, and with `trims_batch` its other rows are dropped.
    """

    event_time: str
    period: Period
    lookback: int
    filters: Mapping[Relation, str]
    replaces_period: bool
    trims_batch: bool


@dataclass(frozen=True)
class IncrementalStep:
    """`sql` selects the new rows, and may read the model's own table. Expressions are in its dialect.

    `keys` match new rows with stored ones; under `insert_overwrite` they are the partitions.
    """

    sql: str
    strategy: Strategy
    keys: tuple[str, ...] = ()
    predicates: tuple[str, ...] = ()
    update_columns: tuple[str, ...] = ()
    exclude_columns: tuple[str, ...] = ()
    on_schema_change: str = "ignore"
    microbatch: Microbatch | None = None


@dataclass(frozen=True)
class SnapshotStep:
    """`sql` selects today's rows. `check` lists the columns whose change makes a new version.

    It is empty for `check_cols: all`, and None for the timestamp strategy. `names` maps the usual names of
    dbt's bookkeeping columns to the configured ones.
    """

    sql: str
    keys: tuple[str, ...]
    updated_at: str = ""
    check: tuple[str, ...] | None = None
    hard_deletes: str = "ignore"
    valid_to_current: str = ""
    names: Mapping[str, str] = field(default_factory=dict)

    def column(self, usual_name: str) -> str:
        return self.names.get(usual_name) or usual_name


@dataclass(frozen=True)
class UnknownStep:
    """A step that only dbt can take. `reason` says why, and `remedy` what to do.

    `storage` holds the options and macros that decide the step, so that an edit to them is seen.
    """

    reason: str
    remedy: str
    sql: str = ""
    storage: tuple[str, ...] = ()


NextRunStep = IncrementalStep | SnapshotStep | UnknownStep
