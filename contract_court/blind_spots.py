"""What a run could not measure, and what it only warns of. Every kind is declared here.

A report is `unmeasured` only behind a blind spot, and a blind spot always makes the reports behind it
`unmeasured`. A caution is about rows that don't exist yet, so it leaves the verdict alone.
"""

from dataclasses import dataclass
from enum import StrEnum


class BlindSpotKind(StrEnum):
    """docs/blind-spots.md has a row for each."""

    TRIGGER = "trigger"
    CASCADE = "cascade"
    PARTITION = "partition"
    FUNCTION = "function"
    TYPE = "type"
    COLLATION = "collation"
    TIME_ZONE = "time-zone"
    ROW_SECURITY = "row-security"
    MATERIALIZED_VIEW = "materialized-view"
    UNTRANSLATED_STATEMENT = "untranslated-statement"
    RETYPE = "retype"
    DIALECT = "dialect"
    STORED_HISTORY = "stored-history"
    NO_ROWS = "no-rows"
    FIXTURE = "fixture"
    SAMPLE = "sample"
    UNREAD_MIGRATION = "unread-migration"
    UNRECORDED_READ = "unrecorded-read"
    FROZEN_SQL = "frozen-sql"
    UNRUNNABLE_MODEL = "unrunnable-model"
    UNRUN_TEST = "unrun-test"
    FAILING_BASELINE = "failing-baseline"
    RESOURCE_LIMIT = "resource-limit"
    ROW_ORDER = "row-order"
    LOST_VALUES = "lost-values"
    EDITED_SEED = "edited-seed"
    LOADER = "loader"


@dataclass(frozen=True)
class BlindSpot:
    """Something that a change reaches and that the run could not execute, or had no rows to show.

    Attributes:
        kind: Which kind of gap it is.
        subject: What it touches: a table, a column, a function, a model or a file.
        reason: What was not measured, in whole sentences and without row values.
        remedy: What would close it.
        reports: The names of the reports behind it. Only a measurement's own list fills this in.
    """

    kind: BlindSpotKind
    subject: str
    reason: str
    remedy: str = ""
    reports: tuple[str, ...] = ()

    def __str__(self) -> str:
        return f"{self.reason} {self.remedy}".strip()


class CautionKind(StrEnum):
    """docs/blind-spots.md has a row for each."""

    DEFAULT = "default"
    NULLABLE = "nullable"
    UNIQUENESS = "uniqueness"
    CONSTRAINT = "constraint"
    NARROWED_TYPE = "narrowed-type"
    NEW_VALUE = "new-value"
    TRIGGER = "trigger"
    TARGET = "target"


@dataclass(frozen=True)
class Caution:
    """A risk to future rows only.

    Attributes:
        kind: Which kind of risk it is.
        subject: The table or column, as `schema.table` or `schema.table.column`, or a model's name.
        message: What can now happen, in whole sentences.
        reports: The names of the reports that read the subject. Only a measurement fills this in.
    """

    kind: CautionKind
    subject: str
    message: str
    reports: tuple[str, ...] = ()
