"""What a simulation found, as plain values that can be stored and shown."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from enum import StrEnum

from contract_court.blind_spots import BlindSpot, Caution
from contract_court.engines.differences import TableDiff
from contract_court.sql.relations import Column


class Status(StrEnum):
    """How a model fared in one pass, against the baseline.

    `unchanged`: the same rows and columns. `changed`: it builds, with other results. `broken`: it no longer
    builds. `unmeasured`: it lies behind a blind spot.

    Example:
        >>> print(court.simulate("001_rename").reports[0].broken_pass.status)
        broken
    """

    UNCHANGED = "unchanged"
    CHANGED = "changed"
    BROKEN = "broken"
    UNMEASURED = "unmeasured"


class Verdict(StrEnum):
    """A whole change in one word. The first that applies is given.

    `silent`: a report's results change. `breaks`: a model no longer builds. `inconclusive`: a report is
    unmeasured. `safe`: none of those.

    Example:
        >>> court.simulate("001_rename").verdict is Verdict.BREAKS
        True
    """

    SILENT = "silent"
    BREAKS = "breaks"
    INCONCLUSIVE = "inconclusive"
    SAFE = "safe"


def _statuses(finding: "Finding") -> list[Status]:
    """A column that comes or goes in a rebuild is not silent where dbt's next run fails on it."""
    diff, next_run = finding.broken_pass.diff, finding.on_next_run
    only_shape = diff and not diff.columns and diff.rows_before == diff.rows_after
    is_loud = only_shape and next_run.status is Status.BROKEN and not next_run.skipped_by
    return [each.status for each in finding.outcomes if not (is_loud and each == finding.broken_pass)]


def verdict_of(statuses: Collection[tuple[bool, Status]]) -> Verdict:
    """From each model's status in each pass, paired with whether the model is a report."""
    if (True, Status.CHANGED) in statuses:
        return Verdict.SILENT
    if any(status is Status.BROKEN for _, status in statuses):
        return Verdict.BREAKS
    return Verdict.INCONCLUSIVE if (True, Status.UNMEASURED) in statuses else Verdict.SAFE


class EffectKind(StrEnum):
    ADDED = "added"
    RENAMED = "renamed"
    DROPPED = "dropped"
    RETYPED = "retyped"
    RESCALED = "rescaled"
    REWRITTEN = "rewritten"
    ROWS_ADDED = "rows_added"
    ROWS_REMOVED = "rows_removed"
    TABLE_RENAMED = "table_renamed"
    TABLE_DROPPED = "table_dropped"


@dataclass(frozen=True)
class Effect:
    """One thing that a change did to a source table. A column can have several: renamed, retyped, rescaled.

    `table` and `column` are the names before the change; an added column goes by its own, and names the
    column that it was filled from in `predecessor`. `lossless` is false when old values can't be had back.
    A retype that alters values comes with a `rescaled` or `rewritten` effect. `expression` gives the new
    values from the old row, in DuckDB's spelling, where the migration shows that. `relabelled` says that
    a rewrite only gives labels new names, one to one.
    """

    kind: EffectKind
    table: str
    column: str | None = None
    new_name: str | None = None
    old_type: str | None = None
    new_type: str | None = None
    factor: float | None = None
    rows: int | None = None
    lossless: bool = True
    predecessor: str | None = None
    expression: str | None = None
    relabelled: bool = False

    @property
    def subject(self) -> str:
        return f"{self.table}.{self.column}" if self.column else self.table


@dataclass(frozen=True)
class Outcome:
    """A model in one pass.

    `reason` is the error, or why it is unmeasured. `upstream` names the model at the root when the fault
    is not this model's own. `causes` are the subjects of the effects that reach it. `blind_spots`
    are those that it lies behind; an unmeasured model has at least one. `skipped_by` names the failing
    tests because of which dbt's next run would skip it.
    """

    status: Status = Status.UNCHANGED
    rows: int | None = None
    diff: TableDiff | None = None
    reason: str = ""
    upstream: str | None = None
    causes: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    blind_spots: tuple[BlindSpot, ...] = ()
    skipped_by: tuple[str, ...] = ()


@dataclass(frozen=True)
class Reference:
    """A place in the user's model files that reads a changed column."""

    file: str
    line: int
    subject: str


@dataclass(frozen=True)
class Finding:
    """One model across the passes. `parents` are names of models and of source tables.

    `reached` models lie downstream of the change. `rows_before` is None where nothing had to be built.
    `next_run` is None where it equals the broken pass; `on_next_run` gives it in either case.
    `changed_rows` counts the rows with other values, in the pass that is `shown`, where that tells something.
    """

    id: str
    name: str
    is_report: bool = False
    team: str = ""
    path: str = ""
    parents: tuple[str, ...] = ()
    exposures: tuple[str, ...] = ()
    reached: bool = False
    rows_before: int | None = None
    broken_pass: Outcome = Outcome()
    patched_pass: Outcome = Outcome()
    references: tuple[Reference, ...] = ()
    notes: tuple[str, ...] = ()
    next_run: Outcome | None = None
    changed_rows: int | None = None

    @property
    def on_next_run(self) -> Outcome:
        return self.next_run or self.broken_pass

    @property
    def outcomes(self) -> tuple[Outcome, ...]:
        """The broken pass, the patched pass, and the next run where it differs from the first."""
        return self.broken_pass, self.patched_pass, *filter(None, [self.next_run])

    def has(self, status: Status) -> bool:
        return any(outcome.status is status for outcome in self.outcomes)

    @property
    def affected(self) -> bool:
        return self.has(Status.BROKEN) or self.has(Status.CHANGED)

    @property
    def shown(self) -> Outcome:
        """The pass whose numbers stand for this model: the patched one, unless only another moved.

        If its values move with no fix at all, as under a loader that keeps the old column, those count.
        """
        diff = self.broken_pass.diff
        if self.broken_pass.status is Status.CHANGED and diff and diff.columns and not diff.missing:
            return self.broken_pass
        passes = (self.patched_pass, self.broken_pass, self.on_next_run)
        moved = next((outcome for outcome in passes if outcome.status is Status.CHANGED), None)
        only_next_run = all(outcome.status is Status.UNCHANGED for outcome in passes[:2]) and self.next_run
        return moved or (
            only_next_run if only_next_run and only_next_run.status is not Status.UNCHANGED else passes[0]
        )

    @property
    def causes(self) -> tuple[str, ...]:
        return tuple(sorted({cause for outcome in self.outcomes for cause in outcome.causes}))


@dataclass(frozen=True)
class TestRun:
    """The project's dbt tests in one pass. Those on models that the case didn't need are not run."""

    __test__ = False

    total: int = 0
    passed: int = 0
    failed: tuple[str, ...] = ()
    already_failing: tuple[str, ...] = ()
    blocked: tuple[str, ...] = ()


@dataclass(frozen=True)
class Remedy:
    """The edit that restores the numbers. `diff` is empty unless a further pass proved it."""

    proven: bool
    summary: str
    diff: str = ""


@dataclass(frozen=True)
class WhatIf:
    """What the reports would do if `share` of the rows took a newly allowed value. No part of the verdict."""

    subject: str
    value: str
    share: float
    rows: int
    outcomes: Mapping[str, Outcome]


@dataclass(frozen=True)
class StoredHistory:
    """An incremental model or a snapshot that the change reaches, after dbt's next run.

    `built_from_source` says that the warehouse had no table, so one was built from today's source.
    `stale_rows` keep values in `stale_columns` that a rebuild would change, by one factor if `old_unit`.
    `extra_rows` is how many more rows the table has than after a run with no migration.
    """

    model: str
    is_snapshot: bool
    stored_rows: int
    built_from_source: bool = False
    stale_rows: int = 0
    stale_columns: tuple[str, ...] = ()
    old_unit: bool = False
    extra_rows: int = 0


@dataclass(frozen=True)
class LostRows:
    """Stored rows that the source no longer gives. `rows` is None if they could not be counted.

    `samples` holds a few of them as text, in `columns`: their keys, where the model has any.
    """

    model: str
    rows: int | None
    columns: tuple[str, ...] = ()
    samples: tuple[tuple[str | None, ...], ...] = ()


@dataclass(frozen=True)
class FullRefresh:
    """The fewest incremental models whose full refresh is proven to restore the reports, but for `lost`."""

    models: tuple[str, ...]
    lost: tuple[LostRows, ...] = ()


@dataclass(frozen=True)
class Conversion:
    """SQL that converts the models' stored rows, proven to restore the reports. It loses no row."""

    models: tuple[str, ...]
    sql: str


@dataclass(frozen=True)
class SourceSummary:
    """A table that the change wrote to, as it was before."""

    name: str
    owner: str
    columns: tuple[Column, ...]
    rows: int
    diff: TableDiff | None = None


@dataclass(frozen=True)
class Landing:
    """How a change to an application's database reaches the warehouse.

    `tables` gives the warehouse's copy of each replicated table that the change writes. With `keeps_columns`,
    the loader leaves a dropped column there, and NULL in it from then on.
    """

    loader: str
    keeps_columns: bool
    tables: Mapping[str, str] = field(default_factory=dict)

    def warehouse_table(self, table: str) -> str:
        return self.tables.get(table, table)


@dataclass(frozen=True)
class Measurement:
    """What one change does to every model. `Court.simulate` returns it.

    Attributes:
        change, file: The migration's name, and its path in the project.
        effects: What it does to the source tables.
        findings: One for each model, with its outcome in each pass.
        sql: The statements that were run.
        tables: The tables that it writes to, as they were before.
        tests: dbt's tests, by pass.
        remedy: An edit to the models that restores the numbers.
        what_ifs: What the reports would do if rows took a newly allowed value.
        added_models, removed_models: Against the manifest of `--state`.
        after: The pending changes that had to be applied first.
        engine, transpiled_from, dialect: Where it ran, and the dialects of the models and of the migration.
        sample: The share of rows that was read, if not all.
        blind_spots: What could not be measured, where a report lies behind it.
        cautions: Risks to future rows.
        measured_tables: The source tables and stored tables that were read or written.
        history: The incremental models and snapshots that it reaches, after dbt's next run.
        full_refresh, conversion: The proven ways to make their stored rows right.
        rehearsed_on: The name and version of what executed the migration, such as `postgres 16.4`.
        landing: Set where the migration runs on an application. Effects and `tables` are then in its names.

    Example:
        >>> measurement = court.simulate("001_rename")
        >>> [(effect.kind.value, effect.subject) for effect in measurement.effects]
        [('renamed', 'raw.plans.cents')]
    """

    change: str
    file: str
    effects: tuple[Effect, ...]
    findings: tuple[Finding, ...]
    sql: str = ""
    tables: tuple[SourceSummary, ...] = ()
    tests: Mapping[str, TestRun] = field(default_factory=dict)
    remedy: Remedy | None = None
    what_ifs: tuple[WhatIf, ...] = ()
    added_models: tuple[str, ...] = ()
    removed_models: tuple[str, ...] = ()
    after: tuple[str, ...] = ()
    engine: str = ""
    transpiled_from: str | None = None
    sample: float | None = None
    notes: tuple[str, ...] = ()
    blind_spots: tuple[BlindSpot, ...] = ()
    cautions: tuple[Caution, ...] = ()
    measured_tables: tuple[str, ...] = ()
    dialect: str = ""
    history: tuple[StoredHistory, ...] = ()
    full_refresh: FullRefresh | None = None
    conversion: Conversion | None = None
    rehearsed_on: str = ""
    landing: Landing | None = None

    @property
    def reports(self) -> tuple[Finding, ...]:
        return tuple(finding for finding in self.findings if finding.is_report)

    @property
    def affected_reports(self) -> tuple[Finding, ...]:
        return tuple(report for report in self.reports if report.affected)

    @property
    def verdict(self) -> Verdict:
        return verdict_of([(f.is_report, status) for f in self.findings for status in _statuses(f)])


@dataclass(frozen=True)
class RehearsalResult:
    """The first stage: what the migration did to a copy of the source, and what executed it.

    `tables` holds each written table's rows before and after, or None where there is no such table.
    """

    change: str
    rehearsed_on: str
    effects: tuple[Effect, ...]
    tables: Mapping[str, tuple[int | None, int | None]]
    after: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Baseline:
    """The models on today's data. `rows` are by name. Stages with one `inputs` digest belong together."""

    change: str
    inputs: str
    rows: Mapping[str, int]
    failures: Mapping[str, str]
    source_rows: Mapping[str, int]
    cached: int = 0


@dataclass(frozen=True)
class PassResult:
    """The broken pass, the patched pass or the next run. `outcomes` and `patches` are keyed by model name."""

    change: str
    inputs: str
    effects: tuple[Effect, ...]
    outcomes: Mapping[str, Outcome]
    tests: TestRun = TestRun()
    patches: Mapping[str, str] = field(default_factory=dict)
    built: int = 0
    history: tuple[StoredHistory, ...] = ()


@dataclass(frozen=True)
class SweepTrial:
    """`broken` names reports in the broken pass or the next run, `changed` and `unmeasured` in any pass."""

    table: str
    column: str
    kind: str
    verdict: Verdict
    sql: str = ""
    broken: tuple[str, ...] = ()
    changed: tuple[str, ...] = ()
    unmeasured: tuple[str, ...] = ()
    blind_spots: tuple[BlindSpot, ...] = ()


@dataclass(frozen=True)
class SkippedTrial:
    table: str
    column: str
    kind: str
    reason: str


@dataclass(frozen=True)
class Sweep:
    """`trials` are ranked, worst first. `unread` holds the subjects that no report reads."""

    trials: tuple[SweepTrial, ...]
    skipped: tuple[SkippedTrial, ...] = ()
    unread: tuple[str, ...] = ()
    resumed: int = 0
    engine: str = ""
    sample: float | None = None
    blind_spots: tuple[BlindSpot, ...] = ()
    measured_tables: tuple[str, ...] = ()
    dialect: str = ""
