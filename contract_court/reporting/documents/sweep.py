"""A sweep: the columns ranked by the damage that changing them would do."""

from contract_court.contracts.results import Survey
from contract_court.reporting.answers import talks_banner
from contract_court.reporting.blocks import Banner, Block, Bullets, Table, Text, Tone, folded, section
from contract_court.reporting.documents.measurement import not_measured
from contract_court.reporting.heat import (
    KINDS,
    Cell,
    describe_trial,
    heat_rows,
    sweep_caveats,
    sweep_facts,
)
from contract_court.reporting.wording import VERDICT_TONES
from contract_court.simulation.results import Sweep


def sweep_document(survey: Survey) -> list[Block]:
    sweep = survey.sweep
    rows = [row for row in heat_rows(sweep) if row.harmful]
    table = Table(["column", *KINDS], [[row.subject, *map(_cell, row.cells)] for row in rows])
    skipped = [f"{trial.kind} {trial.table}.{trial.column}: {trial.reason}" for trial in sweep.skipped]
    return [
        Banner("sweep", Tone.CHANGED if rows else Tone.GOOD, "; ".join(sweep_facts(sweep))),
        *not_measured(sweep),
        *section("Reports harmed by each kind of change, worst column first", [table]),
        *section("How the talks would end (nothing is signed)", [_previews(survey)]),
        *folded("Columns that no report reads", [Bullets(_by_table(sweep))]),
        *folded("Trials that don't apply", [Bullets(skipped)], essential=False),
        *section("Notes", [Bullets(sweep_caveats(sweep))]),
    ]


def _cell(cell: Cell) -> Text:
    return Text(cell.words, VERDICT_TONES[cell.trial.verdict] if cell.trial and cell.weight else Tone.QUIET)


def _previews(survey: Survey) -> Table:
    banners = [(describe_trial(preview.trial), talks_banner(preview.talks)) for preview in survey.previews]
    rows: list[list[str | Text]] = [[trial, Text(end.label, end.tone), end.text] for trial, end in banners]
    return Table(["change", "outcome", "terms"], rows)


def _by_table(sweep: Sweep) -> list[str]:
    columns: dict[str, list[str]] = {}
    for subject in sweep.unread:
        table, _, column = subject.rpartition(".")
        columns.setdefault(table, []).append(column)
    return [f"{table}: {', '.join(names)}" for table, names in columns.items()]
