"""dbt's next ordinary run in words: the stored rows, the tests that stop it, and the remedies for history."""

from collections.abc import Iterable
from dataclasses import dataclass

from contract_court.reporting.phrases import agreeing, count, listed, shortened
from contract_court.simulation.results import LostRows, Measurement, StoredHistory


@dataclass(frozen=True)
class HistoryRemedy:
    """A proven way to make stored rows right. `sql` is the statement, if it is one."""

    title: str
    text: str
    sql: str = ""


def history_facts(history: Iterable[StoredHistory]) -> list[str]:
    """What is wrong with each stored table after the run, as `stg_sales keeps 50 rows in the old unit`."""
    facts = []
    for table in history:
        noun, said = "version" if table.is_snapshot else "row", []
        if table.stale_rows:
            how = "in the old unit" if table.old_unit else "with the old values"
            said.append(f"keeps {count(table.stale_rows, noun)} {how} ({listed(table.stale_columns, 4)})")
        if table.extra_rows:
            said.append(
                f"gets {count(abs(table.extra_rows), ('more ' if table.extra_rows > 0 else 'fewer ') + noun)}"
            )
        if said:
            facts.append(f"{table.model} {listed(said)}")
    return facts


def unstored_note(history: Iterable[StoredHistory]) -> str:
    names = [table.model for table in history if table.built_from_source]
    built = agreeing(len(names), "one was", "they were")
    return f"{listed(names)} had no stored table, so {built} built from today's source" if names else ""


def failing_tests(measurement: Measurement) -> list[str]:
    """Each dbt test that newly fails, with the reports that `dbt build` would skip because of it."""
    said = []
    for test in dict.fromkeys(name for run in measurement.tests.values() for name in run.failed):
        skipped = [report.name for report in measurement.reports if test in report.on_next_run.skipped_by]
        said.append(f"{test}, so dbt build would skip {listed(skipped, 8)}" if skipped else test)
    return said


def history_remedies(measurement: Measurement) -> list[HistoryRemedy]:
    """The conversion leads, as it loses nothing. A refresh is never given as a command to paste."""
    remedies = []
    if conversion := measurement.conversion:
        text = (
            f"This converts the stored rows of {listed(conversion.models)} and loses none. "
            "It belongs with the migration: once, before dbt's next run."
        )
        remedies.append(HistoryRemedy("Convert the stored rows", text, conversion.sql))
    if refresh := measurement.full_refresh:
        losses = [_loss(lost) for lost in refresh.lost if lost.rows != 0]
        cost = " ".join(losses) or "It loses no row, as the source still has them all."
        text = (
            f"The smallest selection that restores the numbers is --select {' '.join(refresh.models)}. {cost}"
        )
        remedies.append(HistoryRemedy("Or a full refresh" if conversion else "A full refresh", text))
    return remedies


def _loss(lost: LostRows) -> str:
    if lost.rows is None:
        return f"It may lose stored rows of {lost.model} for good: they could not be counted."
    examples = [
        ", ".join(
            f"{column} = {'NULL' if value is None else shortened(value, 32)}"
            for column, value in list(zip(lost.columns, row, strict=True))[:4]
        )
        for row in lost.samples[:3]
    ]
    such_as = f" ({'; '.join(examples)}{'; ...' if lost.rows > len(examples) else ''})" if examples else ""
    rows = count(lost.rows, "stored row")
    return f"It loses for good {rows} of {lost.model} that the source no longer has{such_as}."
