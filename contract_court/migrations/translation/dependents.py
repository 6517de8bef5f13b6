"""What a finished script reaches without naming it, and the final list of what was not translated."""

from contract_court.blind_spots import BlindSpotKind
from contract_court.migrations.change import Successor, Untranslated
from contract_court.migrations.translation import screening, side_effects, views
from contract_court.migrations.translation.bodies import read_body, words_of
from contract_court.migrations.translation.event_triggers import may_write_anywhere
from contract_court.migrations.translation.gaps import Reach
from contract_court.migrations.translation.state import TranslationState
from contract_court.sql.relations import Relation


def untranslated(state: TranslationState, successors: tuple[Successor, ...]) -> tuple[Untranslated, ...]:
    for table in (table for table in state.names.tracked if table.origin):
        for column in (column for column in table.columns if column.origin):
            state.changed.copy_column(table.relation, column.name, column.origin or "")
        state.changed.copy_table(table.relation, table.origin or table.relation)
    _record_dependents(state)
    found = []
    for gap in state.gaps:
        reach = gap.reach
        while _widen(state, reach, successors):
            pass
        source = state.names.source
        sources = {*source.catalog, *source.unloaded}
        tables = frozenset(relation for relation in reach.tables if relation in sources)
        columns = frozenset((r, name) for r, name in reach.columns if r in sources and r not in tables)
        if tables or columns or reach.functions or reach.everything:
            found.append(
                Untranslated(gap.blind_spot, tables, columns, frozenset(reach.functions), reach.everything)
            )
    return tuple(dict.fromkeys(found))


def _record_dependents(state: TranslationState) -> None:
    """Add a gap for each thing that follows a changed table in production, and not in the sandbox."""
    changed, objects = state.changed, state.names.source.objects

    def record(kind: BlindSpotKind, subject: object, reason: str, reach: Reach) -> None:
        state.add_gap(kind, str(subject), reason, reach, at_line=False)

    for relation in sorted(changed.relations, key=str):
        related = Reach()
        for other in side_effects.family(state, relation) - {relation}:
            related.add(other, [c for r, c in changed.columns if r == relation and r not in changed.tables])
        reason = f"{relation} shares its rows with its partitions or its parent, which were left as they are."
        record(BlindSpotKind.PARTITION, relation, reason, related)
        if relation in objects.row_security and relation in state.rewritten:
            reason = (
                f"Row security hides rows of {relation} from the source's role, and those were not migrated."
            )
            record(BlindSpotKind.ROW_SECURITY, relation, reason, Reach({relation}))
    alters = any(statement.sql.startswith(("ALTER", "CREATE", "DROP")) for statement in state.statements)
    for name in objects.event_functions if alters else ():
        named = side_effects.reach_of(objects.functions.get(name, ""), state)
        named.everything = may_write_anywhere([name], objects.functions)
        record(BlindSpotKind.TRIGGER, name, f"An event trigger calls {name}(), which was not run.", named)
    for view in sorted(_materialized_views(state, changed), key=str):
        reason = (
            f"The materialized view {view} reads what the migration changes, and moves at its next refresh."
        )
        record(BlindSpotKind.MATERIALIZED_VIEW, view, reason, Reach({view}))
    # A view follows its table through a rename, but a function's body keeps the old name.
    for name in sorted(_reading_functions(state, changed) | _reading_functions(state, Reach(state.moved))):
        reason = f"The stored function {name}() may read what the migration changes, and was not run."
        record(BlindSpotKind.FUNCTION, name, reason, Reach(functions={name}))
    for table in state.names.tracked if state.models_run_here else ():
        for column in (column for column in table.columns if column.rewritten and column.origin):
            subject, reach = f"{table.relation}.{column.name}", Reach().add(table.relation, [column.name])
            if screening.is_collated(state, table, column):
                reason = f"{subject} gets new values, which the models compared byte by byte."
                record(BlindSpotKind.COLLATION, subject, reason, reach)


def _widen(state: TranslationState, reach: Reach, successors: tuple[Successor, ...]) -> bool:
    """Add what follows from the reach, and the names that it had before the script. Says whether it grew."""
    size = len(reach.tables), len(reach.columns), len(reach.functions)
    names = state.names
    for table in names.tracked:
        for column in table.columns:
            if column.origin:
                reach.copy_column(table.relation, column.name, column.origin)
            if column.generated and any(
                reach.holds(table.relation, c.name) for c in column.generated.columns.values()
            ):
                reach.add(table.relation, [column.name])
        for hint in successors:
            if hint.table == table.source and not table.find(hint.old):
                reach.copy_column(table.relation, hint.new, hint.old)
        if table.source and (table.origin or table.source not in names.relations):
            reach.copy_table(table.relation, table.source)
    for relation, column_name, _ in state.objects.generated:
        if relation in reach.relations:
            reach.add(relation, [column_name])
    for child, parent in state.objects.parents:
        reach.copy_table(child, parent)
    for child, parent in state.objects.parents:
        reach.copy_table(parent, child)
    for view, query in names.views.items():
        words = words_of(query)
        is_new = query != names.source.views.get(view)
        if view not in names.source.built_by_dbt and (
            reach.functions & words or (is_new and reach.is_named_in(words))
        ):
            reach.add(view)
    reach.tables |= _materialized_views(state, reach)
    reach.functions |= _reading_functions(state, reach)
    return size != (len(reach.tables), len(reach.columns), len(reach.functions))


def _materialized_views(state: TranslationState, reach: Reach) -> set[Relation]:
    """Those that read the reach, by themselves or through other views. dbt refreshes its own."""
    source = state.names.source
    reads = source.objects.view_reads
    moved = {read.view for read in reads if reach.holds(read.table, read.column)}
    moved |= {view for view, function in source.objects.view_calls if function in reach.functions}
    while more := {read.view for read in reads if read.table in moved} - moved:
        moved |= more
    return {read.view for read in reads if read.materialized and read.view in moved} - source.built_by_dbt


def _reading_functions(state: TranslationState, reach: Reach) -> set[str]:
    """The stored functions whose result may depend on the reach."""
    found = set()
    for name in state.objects.own_functions if reach else ():
        text = state.objects.functions[name]
        words = views.words_through_views(state, words_of(text))
        builds_sql = "execute" in words and read_body(text, "postgres").unbounded
        if reach.is_named_in(words) or reach.functions & words or (builds_sql and reach.relations):
            found.add(name)
    return found
