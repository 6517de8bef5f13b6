"""One of the sweep's changes, chosen by a person and followed through to the talks."""

from dataclasses import replace

from contract_court.court.board.results import TriedChange
from contract_court.court.board.shown_talks import ShownTalks
from contract_court.court.court import Court
from contract_court.errors import CourtError
from contract_court.files.validation import suggestion
from contract_court.simulation.results import SkippedTrial, SweepTrial, Verdict
from contract_court.simulation.simulator import Simulator
from contract_court.simulation.sweep.proposals import KINDS, proposals_for
from contract_court.simulation.sweep.trials import trial_change
from contract_court.sql.relations import Relation, Table


def source_columns(simulator: Simulator) -> dict[str, tuple[str, ...]]:
    """The names of the columns of each table that dbt reads and doesn't build."""
    found = {name: simulator.columns(name) for name in _source_tables(simulator)}
    return {name: tuple(column.name for column in columns) for name, columns in found.items() if columns}


def try_change(court: Court, table: str, column: str, kind: str) -> TriedChange:
    simulator = court.simulator
    with simulator.reusing_sandbox():
        change = trial_change(_trial(simulator, table, column, kind))
        measurement = simulator.measure(change, after=())
        return TriedChange(replace(measurement, file=""), ShownTalks(court).on_trial(measurement, change))


def _trial(simulator: Simulator, table: str, column: str, kind: str) -> SweepTrial:
    tables = _source_tables(simulator)
    columns = simulator.columns(table) if table in tables else None
    if not columns:
        raise CourtError(f"The project has no source table {table}", remedy=suggestion(table, tables))
    if kind not in KINDS:
        raise CourtError(f"{kind} is no kind of change", remedy=suggestion(kind, KINDS))
    for proposal in proposals_for(tables[table], Table("", columns, 0)):
        if (proposal.column, proposal.kind) != (column, kind):
            continue
        if isinstance(proposal, SkippedTrial):
            raise CourtError(proposal.reason, remedy="Choose another kind of change.")
        return SweepTrial(*proposal.key, Verdict.INCONCLUSIVE, proposal.sql)
    names = [each.name for each in columns]
    raise CourtError(f"{table} has no column {column}", remedy=suggestion(column, names))


def _source_tables(simulator: Simulator) -> dict[str, Relation]:
    project = simulator.project
    read = {relation for model in project.models.values() for relation in model.inputs}
    relations = (read | {source.relation for source in project.sources}) - project.producers.keys()
    return {str(relation): relation for relation in sorted(relations, key=lambda each: each.key)}
