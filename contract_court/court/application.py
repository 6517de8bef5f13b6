"""`init`: what a project's sources and migrations show about an application behind the warehouse."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

from contract_court.errors import CourtError
from contract_court.landing.loaders import letters
from contract_court.landing.proposal import propose_map
from contract_court.landing.statements import StatementWords
from contract_court.landing.table_map import default_schema
from contract_court.migrations.change import Change
from contract_court.migrations.read import read_change
from contract_court.settings.schema import Settings
from contract_court.simulation.simulator import Simulator
from contract_court.sql.relations import Column, Relation


@dataclass(frozen=True)
class FoundApplication:
    """`dialect` is the migrations', where they show one, and `settings` the lines of a table map.

    `is_certain` says that the migrations name the mapped tables, and never the warehouse's schema.
    """

    dialect: str | None = None
    settings: str = ""
    is_certain: bool = False


def find_application(settings: Settings, files: Sequence[Path]) -> FoundApplication:
    """Whatever can't be read shows nothing."""
    changes: list[Change] = []
    for path in files:
        with suppress(CourtError):
            changes.append(read_change(path, settings.dialect, settings.placeholders))
    shown = Counter(change.dialect for change in changes if change.dialect != "duckdb")
    dialect = shown.most_common(1)[0][0] if shown else None
    statements = [StatementWords(each.text, change.dialect) for change in changes for each in change.up]
    tables = {each.table for each in statements if each.table}
    proposal = propose_map(_source_columns(settings), tables, default_schema(dialect or "postgres"))
    if proposal is None:
        return FoundApplication(dialect if len(shown) == 1 else None)
    schema = letters(proposal.target.partition(".")[0])
    is_certain = proposal.matches > 0 and not any(schema in each.names - {"public"} for each in statements)
    return FoundApplication(dialect or ("postgres" if is_certain else None), proposal.block(), is_certain)


def _source_columns(settings: Settings) -> dict[Relation, tuple[Column, ...]]:
    found = {}
    simulator = Simulator(replace(settings, with_dbt=False), datetime.now(UTC))
    if settings.engine == "spark":
        return {}  # A cluster takes a minute to start.
    with suppress(CourtError), simulator.open_sandbox() as (_, source):
        for relation in {each.relation for each in simulator.project.sources} & source.catalog.keys():
            with suppress(CourtError):
                found[relation] = source.columns(relation)
    return found
