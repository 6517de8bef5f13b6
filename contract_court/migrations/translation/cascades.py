"""What follows a translated write: the foreign keys that can be followed here, and gaps for the rest."""

import re
from collections.abc import Collection, Iterator, Sequence

from contract_court.blind_spots import BlindSpotKind
from contract_court.engines.sources.schema_objects import ForeignKey
from contract_court.migrations.translation import side_effects
from contract_court.migrations.translation.added_constraints import AddedForeignKey
from contract_court.migrations.translation.bodies import words_of
from contract_court.migrations.translation.gaps import Reach
from contract_court.migrations.translation.state import TranslationState
from contract_court.migrations.translation.tracked import TrackedColumn, TrackedTable
from contract_court.sql.dialects import traits
from contract_court.sql.relations import Relation, quote

# How the name of a column that other tables refer to usually ends.
KEY_ENDINGS = ("id", "key", "code")


def record_write(
    state: TranslationState, table: TrackedTable, events: Sequence[str], updated: Collection[TrackedColumn]
) -> None:
    """Note what a statement is about to change, and add a gap for each trigger and key that it sets off."""
    updated = [*updated, *_generated_from(state, table, updated)]
    names = {name for column in updated for name in (column.name, column.origin) if name}
    for column in updated:
        column.rewritten = True
    table.gains_or_loses_rows |= bool(events)
    state.changed.add(table.relation, () if events else names)
    state.rewritten.add(table.origin or table.relation)
    for event in (*events, *["UPDATE"] * bool(updated)):
        for name in sorted(side_effects.record_triggers(state, table.relation, event, names)):
            # The trigger may be what fills a required column.
            if event == "INSERT" and (filled := table.find(name)):
                state.alter(table, f"ALTER COLUMN {quote(filled.name)} DROP NOT NULL")
    if updated:
        for key in side_effects.cascading(state, table.relation, "UPDATE", names):
            side_effects.record_cascade(state, key, "UPDATE")
        for child, added in references_to(state, table):
            if added.follows_updates and not set(added.parent_columns).isdisjoint(updated):
                _record_own(state, table, child)
        _record_uncomputed(state, table)
        if table.origin and not state.objects.complete and state.dialect != "duckdb":
            _record_likely_references(state, table.origin, [c.origin for c in updated if c.origin])


def references_to(state: TranslationState, table: TrackedTable) -> list[tuple[TrackedTable, AddedForeignKey]]:
    """The foreign keys that the script added, each with its child table."""
    return [
        (child, added)
        for child in state.names.tracked
        for added in child.constraints
        if isinstance(added, AddedForeignKey) and added.parent is table
    ]


def followed_keys(
    state: TranslationState, parent: TrackedTable
) -> Iterator[tuple[TrackedTable, AddedForeignKey]]:
    """The keys that a DELETE can be carried along. Each of the others becomes a gap."""
    for child, added in references_to(state, parent):
        if added.on_delete == "CASCADE" and child in state.cascading:
            _record_own(state, parent, child)
        elif added.on_delete:
            yield child, added
    for key in side_effects.cascading(state, parent.relation, "DELETE", ()):
        if followed := _followed(state, parent, key):
            yield followed
        else:
            side_effects.record_cascade(state, key, "DELETE")
    if parent.origin and not state.objects.complete and state.dialect != "duckdb":
        _record_likely_children(state, parent)


def emptied_with(state: TranslationState, tables: list[TrackedTable]) -> list[TrackedTable]:
    """The tables that TRUNCATE ... CASCADE empties. One that is not dbt's becomes a gap instead."""
    emptied = list(tables)
    for table in emptied:
        children = [child for child, _ in references_to(state, table)]
        for key in side_effects.cascading(state, table.relation, "TRUNCATE", ()):
            if _is_at_hand(state, key):
                children.append(state.names.at(key.child))
            else:
                side_effects.record_cascade(state, key, "TRUNCATE")
        emptied += [child for child in dict.fromkeys(children) if child not in emptied]
    return emptied


def _is_at_hand(state: TranslationState, key: ForeignKey) -> bool:
    """Other tables may be large, or closed to the role, and no report needs their rows."""
    return key.child in state.names.relations and key.child in (
        *state.names.source.preferred,
        *state.names.named,
    )


def _followed(
    state: TranslationState, parent: TrackedTable, key: ForeignKey
) -> tuple[TrackedTable, AddedForeignKey] | None:
    """A key is followed by deleting the orphans, so it must have had none, and must not lead in a circle."""
    if not (key.validated and key.parent == parent.relation and _is_at_hand(state, key)):
        return None
    child = state.names.at(key.child)
    own, theirs = _by_origin(child, key.child_key), _by_origin(parent, key.parent_key)
    is_circular = key.on_delete == "CASCADE" and child in (parent, *state.cascading)
    if not own or not theirs or is_circular or key.on_delete == "SET DEFAULT":
        return None
    return child, AddedForeignKey(key.name, own, parent, theirs, key.on_delete)


def _by_origin(table: TrackedTable, names: Sequence[str]) -> tuple[TrackedColumn, ...]:
    columns = {column.origin: column for column in table.columns}
    return tuple(columns[name] for name in names) if columns.keys() >= set(names) else ()


def _record_own(state: TranslationState, parent: TrackedTable, child: TrackedTable) -> None:
    reason = f"This cascades from {parent.relation} to {child.relation}, which was not followed to its end."
    state.add_gap(BlindSpotKind.CASCADE, str(child.relation), reason, Reach({child.relation}))


def _record_likely_children(state: TranslationState, parent: TrackedTable) -> None:
    """A copy of the rows shows no foreign keys. A column named after the table is taken for one."""
    if not traits(state.dialect).enforces_keys:
        return
    source, found = state.names.source, [parent.origin or parent.relation]
    for relation in found:
        stem = _stem(relation)
        pattern = re.compile(rf"\w*{stem}(ies|es|s|y|e)?(id|uuid|key|code|fk)")
        found += [
            other
            for other in source.preferred
            if (other in source.catalog or other in source.unloaded)
            and other not in found
            and any(pattern.fullmatch(_letters(c.name)) for c in source.columns(other))
        ]
    for child in found[1:]:
        reason = (
            f"This DELETE from {parent.relation} may cascade to {child}. The source shows no foreign keys."
        )
        state.add_gap(BlindSpotKind.CASCADE, str(child), reason, Reach({child}), alters_rows=False)


def _record_likely_references(state: TranslationState, parent: Relation, updated: Sequence[str]) -> None:
    """A column that is named after the table and its updated key is taken for one that follows the key."""
    source, stem = state.names.source, f"{_stem(parent)}(?:ies|es|s|y|e)?"
    for name in updated if traits(state.dialect).enforces_keys else ():
        key = re.fullmatch(rf"(?:{stem})?(uuid|{'|'.join(KEY_ENDINGS)})", _letters(name))
        if not key:
            continue
        for child in sorted(source.preferred, key=str):
            if child != parent and (child in source.catalog or child in source.unloaded):
                named = (column.name for column in source.columns(child))
                if columns := [each for each in named if re.fullmatch(rf"\w*{stem}{key[1]}", _letters(each))]:
                    reason = (
                        f"This UPDATE of {parent}.{name} may cascade to {child}. "
                        "The source shows no foreign keys."
                    )
                    reach = Reach().add(child, columns)
                    state.add_gap(BlindSpotKind.CASCADE, str(child), reason, reach, alters_rows=False)


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())


def _stem(table: Relation) -> str:
    return re.sub(r"(ies|es|s|y|e)$", "", _letters(table.name))


def _generated_from(
    state: TranslationState, table: TrackedTable, updated: Collection[TrackedColumn]
) -> list[TrackedColumn]:
    formulas = state.names.source.constraints(table.origin).generated if table.origin and updated else {}
    origins = {(column.origin or "").lower() for column in updated}
    return [
        column
        for column in table.columns
        if not origins.isdisjoint(words_of(formulas.get(column.origin or "", "")))
        or (column.generated and not set(column.generated.columns.values()).isdisjoint(updated))
    ]


def _record_uncomputed(state: TranslationState, table: TrackedTable) -> None:
    """Generated columns that DuckDB can't compute keep their old values."""
    if not table.origin:
        return
    rules = state.names.source.constraints(table.origin)
    generated = {name for relation, name, _ in state.objects.generated if relation == table.relation}
    if stale := [name for name in rules.unevaluated if name.lower() in generated or name in rules.uncomputed]:
        reason = f"The generated columns of {table.relation} ({', '.join(stale)}) were not computed again."
        state.add_gap(BlindSpotKind.FUNCTION, str(table.relation), reason, Reach().add(table.relation, stale))
