"""What a simulation found, as plain values that can be stored and shown."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from enum import StrEnum

from contract_court.blind_spots import BlindSpot, Caution
from contract_court.engines.differences import TableDiff
from contract_court.sql.relations import Column


class Status(StrEnum):
    UNCHANGED = "unchanged"
    CHANGED = "changed"
    BROKEN = "broken"
    UNMEASURED = "unmeasured"


class Verdict(StrEnum):
    SILENT = "silent"
    BREAKS = "breaks"
    INCONCLUSIVE = "inconclusive"
    SAFE = "safe"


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
    values from the old row, in DuckDB's spelling, where the migration shows that.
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

    @property
    def subject(self) -> str:
        return f"{self.table}.{self.column}" if self.column else self.table


@dataclass(frozen=True)
class Outcome:
    """A model in one pass.

    `reason` is the error, or why it is unmeasured. `upstream` names the model at the root when the fault
    is not this model's own. `causes` are the subjects of the effects that reach it. `blind_spots`
    are those that it lies behind; an unmeasured model has at least one.
    """

    status: Status = Status.UNCHANGED
    rows: int | None = None
    diff: TableDiff | None = None
    reason: str = ""
    upstream: str | None = None
    causes: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    blind_spots: tuple[BlindSpot, ...] = ()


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

    @property
    def outcomes(self) -> tuple[Outcome, ...]:
        """One for each pass."""
        return self.broken_pass, self.patched_pass

    def has(self, status: Status) -> bool:
        return any(outcome.status is status for outcome in self.outcomes)

    @property
    def affected(self) -> bool:
        return self.has(Status.BROKEN) or self.has(Status.CHANGED)

    @property
    def shown(self) -> Outcome:
        """The pass whose numbers stand for this model: the patched one, unless only the other moved."""
        only_broken_moved = (
            self.broken_pass.status is Status.CHANGED and self.patched_pass.status is not Status.CHANGED
        )
        return self.broken_pass if only_broken_moved else self.patched_pass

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
class SourceSummary:
    """A table that the change wrote to, as it was before."""

    name: str
    owner: str
    columns: tuple[Column, ...]
    rows: int
    diff: TableDiff | None = None


@dataclass(frozen=True)
class Measurement:
    """`change` is the change's name and `file` its path in the project. `findings` hold every model.

    `after` names the pending changes that were applied first. `sample` is the share of rows that was read.
    `blind_spots` are those with a report behind them. `measured_tables` are the source tables that were
    read or written, and `dialect` is the one that the migration was taken to be written in.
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

    @property
    def reports(self) -> tuple[Finding, ...]:
        return tuple(finding for finding in self.findings if finding.is_report)

    @property
    def affected_reports(self) -> tuple[Finding, ...]:
        return tuple(report for report in self.reports if report.affected)

    @property
    def verdict(self) -> Verdict:
        return verdict_of([(f.is_report, outcome.status) for f in self.findings for outcome in f.outcomes])


@dataclass(frozen=True)
class Baseline:
    """The first stage. `rows` are keyed by model name. Stages with one `inputs` digest belong together."""

    change: str
    inputs: str
    rows: Mapping[str, int]
    failures: Mapping[str, str]
    source_rows: Mapping[str, int]
    cached: int = 0


@dataclass(frozen=True)
class PassResult:
    """The broken or the patched pass. `outcomes` and `patches` are keyed by model name."""

    change: str
    inputs: str
    effects: tuple[Effect, ...]
    outcomes: Mapping[str, Outcome]
    tests: TestRun = TestRun()
    patches: Mapping[str, str] = field(default_factory=dict)
    built: int = 0


@dataclass(frozen=True)
class SweepTrial:
    """`broken` names reports in the broken pass, `changed` and `unmeasured` in either."""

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
