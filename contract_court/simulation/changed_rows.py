"""How many of a report's rows hold other values, which a total that hardly moves would hide."""

from dataclasses import replace

from contract_court.engines.differences import TableDiff
from contract_court.simulation.query_runner import QueryRunner
from contract_court.simulation.results import Finding, Measurement, Status
from contract_court.simulation.run import SimulationRun
from contract_court.sql.relations import Table, quote


def with_changed_rows(measurement: Measurement, run: SimulationRun) -> Measurement:
    tables = [_tables(finding, run) for finding in measurement.findings]
    counts = run.runner.map(lambda both: _changed_rows(run.runner, *both) if both else None, tables)
    findings = (replace(each, changed_rows=n) for each, n in zip(measurement.findings, counts, strict=True))
    return replace(measurement, findings=tuple(findings))


def _tables(finding: Finding, run: SimulationRun) -> tuple[Table, Table, TableDiff] | None:
    """None unless the report keeps its number of rows. If one factor moves every value, that says it all."""
    shown, diff = finding.shown, finding.shown.diff
    if not (finding.is_report and shown.status is Status.CHANGED and diff):
        return None
    if diff.rows_before != diff.rows_after or all(c.factor and not c.rounded for c in diff.columns):
        return None
    is_stepped = shown is finding.next_run
    done = run.next_run_tables()[1] if is_stepped else run.pass_tables(patched=shown is finding.patched_pass)
    before = done.baseline.models.get(finding.id)
    after = done.state(done.selection.project.models[finding.id].relation).table
    return (before, after, diff) if before and after else None


def _changed_rows(runner: QueryRunner, before: Table, after: Table, diff: TableDiff) -> int | None:
    shared = ", ".join(
        quote(c.name) for c in before.columns if after.column(c.name) and c.name not in diff.noisy
    )
    rest = runner.derive(
        lambda old, new: f"SELECT {shared} FROM {new} EXCEPT ALL SELECT {shared} FROM {old}", before, after
    )
    return rest.rows if isinstance(rest, Table) and rest.rows else None
