"""The blind spots that begin in a source table: too few rows, or SQL that was only translated."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace

from contract_court.blind_spots import BlindSpot, BlindSpotKind
from contract_court.migrations.change import Script
from contract_court.project.graph import Project
from contract_court.settings.schema import Settings
from contract_court.simulation.deltas import BlindReach, Causes, Delta, TableState
from contract_court.simulation.effects import MigratedSource
from contract_court.simulation.function_calls import with_callers
from contract_court.simulation.retypes import computes_otherwise, crosses_families, may_alter_values
from contract_court.sql.dialects import is_declared
from contract_court.sql.relations import Relation, Table

_REAL_ROWS = "Measure it on a source that holds production's rows."


def hidden_tables(script: Script, project: Project) -> set[Relation]:
    """The tables that the untranslated parts of a migration may touch."""
    if any(part.everything for part in script.untranslated):
        return _read_tables(project)
    return {r for part in script.untranslated for r in (*part.tables, *(r for r, _ in part.columns))}


def hidden_functions(script: Script, project: Project) -> dict[str, BlindSpot]:
    """The functions whose results those parts may change, by their bare names."""
    stored = {name: part.blind_spot for part in script.untranslated for name in part.functions}
    return with_callers(stored, project.preamble)


def with_blind_spots(
    migrated: MigratedSource,
    script: Script,
    before: Mapping[Relation, Table],
    project: Project,
    engine_dialect: str,
    settings: Settings,
) -> MigratedSource:
    """The same tables, each with the blind spots that its readers lie behind."""

    def marked(relation: Relation, state: TableState) -> TableState:
        table = before.get(relation)
        state = state.behind(*_untranslated(relation, script))
        if table is None or state.table is None:
            return state
        diff = migrated.diffs.get(relation)
        retypes = {each.name: (each.before, each.after) for each in diff.retyped} if diff else {}
        if spot := _too_few_rows(relation, table, settings):
            state = state.behind(BlindReach(spot, _written(relation, script, retypes, state.renames)))
        if project.dialect != engine_dialect:
            state = state.behind(*_under_translation(relation, state.delta, retypes, project.dialect))
        return state

    untouched = {relation: TableState(before.get(relation)) for relation in hidden_tables(script, project)}
    return replace(
        migrated,
        states={r: marked(r, state) for r, state in {**untouched, **migrated.states}.items()},
        moved={r: marked(r, state) for r, state in migrated.moved.items()},
        functions=hidden_functions(script, project),
    )


def no_rows_in(relation: Relation) -> BlindSpot:
    reason = f"{relation} has no rows to show the effect on."
    return BlindSpot(BlindSpotKind.NO_ROWS, str(relation), reason, "Use a source that has data.")


def _read_tables(project: Project) -> set[Relation]:
    return {r for model in project.models.values() for r in model.inputs} - project.producers.keys()


def _by_column(relation: Relation, columns: Collection[str]) -> dict[str, Causes]:
    return {name.lower(): frozenset({f"{relation}.{name}"}) for name in columns}


def _whole(relation: Relation, whole: bool) -> Causes:
    return frozenset({str(relation)} if whole else ())


def _untranslated(relation: Relation, script: Script) -> Iterator[BlindReach]:
    for part in script.untranslated:
        columns = _by_column(relation, [name for table, name in part.columns if table == relation])
        rows = _whole(relation, part.everything or relation in part.tables)
        yield BlindReach(part.blind_spot, Delta(values=columns, types=columns, rows=rows))


def _too_few_rows(relation: Relation, table: Table, settings: Settings) -> BlindSpot | None:
    """Why an equal result on these rows would not show that production's are unharmed."""
    if settings.sampled_share is not None:
        reason = f"The change writes to {relation}, and only a sample of the rows was measured."
        return BlindSpot(BlindSpotKind.SAMPLE, str(relation), reason, "Run it without --sample.")
    if not table.rows:
        return no_rows_in(relation)
    if settings.data == "fixture":
        reason = f"The change writes to {relation}, which holds only test rows (data: fixture)."
        return BlindSpot(BlindSpotKind.FIXTURE, str(relation), reason, _REAL_ROWS)
    return None


def _written(
    relation: Relation, script: Script, retypes: Mapping[str, tuple[str, str]], renames: Collection[str]
) -> Delta:
    """What the migration would alter in rows that the source doesn't hold."""
    columns = [name for table, name in script.value_writes if table == relation]
    columns += [name for name, types in retypes.items() if may_alter_values(*types)]
    columns += [
        hint.old
        for hint in script.successors
        if hint.table == relation and hint.expression and hint.old in renames
    ]
    return Delta(
        values=_by_column(relation, columns),
        types=_by_column(relation, [name for name, types in retypes.items() if computes_otherwise(*types)]),
        rows=_whole(relation, relation in script.row_writes),
    )


def _under_translation(
    relation: Relation, delta: Delta, retypes: Mapping[str, tuple[str, str]], dialect: str
) -> Iterator[BlindReach]:
    if not is_declared(dialect):
        reason = f"The models are written in {dialect}, whose arithmetic and comparisons are not declared."
        remedy = "Compile the project for a warehouse in the manual's table of dialects."
        spot = BlindSpot(BlindSpotKind.DIALECT, dialect, reason, remedy)
        yield BlindReach(spot, Delta(values=delta.values, types=delta.types, rows=delta.rows))
    for name, (old, new) in retypes.items():
        if crosses_families(old, new):
            reason = (
                f"{relation}.{name} goes from {old} to {new}. The models were translated from {dialect}, "
                "which may refuse or compute differently what they do with it."
            )
            remedy = f"Build the models that compute with it on a {dialect} copy that has the new type."
            spot = BlindSpot(BlindSpotKind.RETYPE, f"{relation}.{name}", reason, remedy)
            yield BlindReach(spot, Delta(types=_by_column(relation, [name])))
