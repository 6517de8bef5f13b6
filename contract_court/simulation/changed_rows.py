"""How many of a report's rows hold other values, which a total that hardly moves would hide."""

from dataclasses import replace

from contract_court.simulation.results import Finding, Measurement, Status
from contract_court.simulation.run import SimulationRun
from contract_court.sql.relations import Table, quote


def with_changed_rows(measurement: Measurement, run: SimulationRun) -> Measurement:
    findings = (replace(each, changed_rows=_changed_rows(each, run)) for each in measurement.findings)
    return replace(measurement, findings=tuple(findings))


def _changed_rows(finding: Finding, run: SimulationRun) -> int | None:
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
    if not (before and after):
        return None
    shared = ", ".join(
        quote(c.name) for c in before.columns if after.column(c.name) and c.name not in diff.noisy
    )
    rest = run.runner.derive(
        lambda old, new: f"SELECT {shared} FROM {new} EXCEPT ALL SELECT {shared} FROM {old}", before, after
    )
    return rest.rows if isinstance(rest, Table) and rest.rows else None
