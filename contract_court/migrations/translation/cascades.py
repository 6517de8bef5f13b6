"""What follows a translated write: the foreign keys that can be followed here, and gaps for the rest."""

import re
from collections.abc import Collection, Iterator, Sequence

from contract_court.blind_spots import BlindSpotKind
from contract_court.engines.sources.schema_objects import ForeignKey
from contract_court.migrations.translation import side_effects
from contract_court.migrations.translation.bodies import words_of
from contract_court.migrations.translation.draft import Draft
from contract_court.migrations.translation.gaps import Reach
from contract_court.migrations.translation.rules import Reference
from contract_court.migrations.translation.tracked import TrackedColumn, TrackedTable
from contract_court.sql.dialects import traits
from contract_court.sql.relations import quote


def record_write(
    draft: Draft, table: TrackedTable, events: Sequence[str], updated: Collection[TrackedColumn]
) -> None:
    """Note what a statement is about to change, and add a gap for each trigger and key that it sets off."""
    updated = [*updated, *_generated_from(draft, table, updated)]
    names = {name for column in updated for name in (column.name, column.origin) if name}
    for column in updated:
        column.rewritten = True
    table.gains_or_loses_rows |= bool(events)
    draft.changed.add(table.relation, () if events else names)
    draft.rewritten.add(table.origin or table.relation)
    for event in (*events, *["UPDATE"] * bool(updated)):
        for name in sorted(side_effects.record_triggers(draft, table.relation, event, names)):
            # The trigger may be what fills a required column.
            if event == "INSERT" and (filled := table.find(name)):
                draft.alter(table, f"ALTER COLUMN {quote(filled.name)} DROP NOT NULL")
    if updated:
        for key in side_effects.cascading(draft, table.relation, "UPDATE", names):
            side_effects.record_cascade(draft, key, "UPDATE")
        for child, rule in references_to(draft, table):
            if rule.follows_updates and not set(rule.parent_columns).isdisjoint(updated):
                _record_own(draft, table, child)
        _record_uncomputed(draft, table)


def references_to(draft: Draft, table: TrackedTable) -> list[tuple[TrackedTable, Reference]]:
    """The foreign keys that the script added, each with its child table."""
    return [
        (child, rule)
        for child in draft.names.tracked
        for rule in child.rules
        if isinstance(rule, Reference) and rule.parent is table
    ]


def followed_keys(draft: Draft, parent: TrackedTable) -> Iterator[tuple[TrackedTable, Reference]]:
    """The keys that a DELETE can be carried along. Each of the others becomes a gap."""
    for child, rule in references_to(draft, parent):
        if rule.on_delete == "CASCADE" and child in draft.cascading:
            _record_own(draft, parent, child)
        elif rule.on_delete:
            yield child, rule
    for key in side_effects.cascading(draft, parent.relation, "DELETE", ()):
        if followed := _followed(draft, parent, key):
            yield followed
        else:
            side_effects.record_cascade(draft, key, "DELETE")
    if parent.origin and not draft.objects.complete and draft.dialect != "duckdb":
        _record_likely_children(draft, parent)


def emptied_with(draft: Draft, tables: list[TrackedTable]) -> list[TrackedTable]:
    """The tables that TRUNCATE ... CASCADE empties. One that is not dbt's becomes a gap instead."""
    emptied = list(tables)
    for table in emptied:
        children = [child for child, _ in references_to(draft, table)]
        for key in side_effects.cascading(draft, table.relation, "TRUNCATE", ()):
            if _is_at_hand(draft, key):
                children.append(draft.names.at(key.child))
            else:
                side_effects.record_cascade(draft, key, "TRUNCATE")
        emptied += [child for child in dict.fromkeys(children) if child not in emptied]
    return emptied


def _is_at_hand(draft: Draft, key: ForeignKey) -> bool:
    """Other tables may be large, or closed to the role, and no report needs their rows."""
    return key.child in draft.names.relations and key.child in (
        *draft.names.source.preferred,
        *draft.names.named,
    )


def _followed(draft: Draft, parent: TrackedTable, key: ForeignKey) -> tuple[TrackedTable, Reference] | None:
    """A key is followed by deleting the orphans, so it must have had none, and must not lead in a circle."""
    if not (key.validated and key.parent == parent.relation and _is_at_hand(draft, key)):
        return None
    child = draft.names.at(key.child)
    own, theirs = _by_origin(child, key.child_key), _by_origin(parent, key.parent_key)
    is_circular = key.on_delete == "CASCADE" and child in (parent, *draft.cascading)
    if not own or not theirs or is_circular or key.on_delete == "SET DEFAULT":
        return None
    return child, Reference(key.name, own, parent, theirs, key.on_delete)


def _by_origin(table: TrackedTable, names: Sequence[str]) -> tuple[TrackedColumn, ...]:
    columns = {column.origin: column for column in table.columns}
    return tuple(columns[name] for name in names) if columns.keys() >= set(names) else ()


def _record_own(draft: Draft, parent: TrackedTable, child: TrackedTable) -> None:
    reason = f"This cascades from {parent.relation} to {child.relation}, which was not followed to its end."
    draft.add_gap(BlindSpotKind.CASCADE, str(child.relation), reason, Reach({child.relation}))


def _record_likely_children(draft: Draft, parent: TrackedTable) -> None:
    """A copy of the rows shows no foreign keys. A column named after the table is taken for one."""
    if not traits(draft.dialect).enforces_keys:
        return
    source, found = draft.names.source, [parent.origin or parent.relation]
    for relation in found:
        stem = re.sub(r"(ies|es|s|y|e)$", "", re.sub(r"[\W_]", "", relation.key[2]))
        pattern = re.compile(rf"\w*{stem}(ies|es|s|y|e)?(id|uuid|key|code|fk)")
        found += [
            other
            for other in source.preferred
            if (other in source.catalog or other in source.unloaded)
            and other not in found
            and any(pattern.fullmatch(re.sub(r"[\W_]", "", c.name.lower())) for c in source.columns(other))
        ]
    for child in found[1:]:
        reason = (
            f"This DELETE from {parent.relation} may cascade to {child}. The source shows no foreign keys."
        )
        draft.add_gap(BlindSpotKind.CASCADE, str(child), reason, Reach({child}), alters_rows=False)


def _generated_from(
    draft: Draft, table: TrackedTable, updated: Collection[TrackedColumn]
) -> list[TrackedColumn]:
    formulas = draft.names.source.constraints(table.origin).generated if table.origin and updated else {}
    origins = {(column.origin or "").lower() for column in updated}
    return [
        column
        for column in table.columns
        if not origins.isdisjoint(words_of(formulas.get(column.origin or "", "")))
        or (column.generated and not set(column.generated.columns.values()).isdisjoint(updated))
    ]


def _record_uncomputed(draft: Draft, table: TrackedTable) -> None:
    """Generated columns that DuckDB can't compute keep their old values."""
    unevaluated = draft.names.source.constraints(table.origin).unevaluated if table.origin else ()
    generated = {name for relation, name, _ in draft.objects.generated if relation == table.relation}
    if stale := [name for name in unevaluated if name.lower() in generated]:
        reason = f"The generated columns of {table.relation} ({', '.join(stale)}) were not computed again."
        draft.add_gap(BlindSpotKind.FUNCTION, str(table.relation), reason, Reach().add(table.relation, stale))
