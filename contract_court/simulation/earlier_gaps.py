"""What the blind spots of earlier migrations mean for the one that is measured on top of them."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from contract_court.migrations.change import Script, Untranslated
from contract_court.simulation.retypes import computes_otherwise, may_alter_values
from contract_court.sql.relations import Relation, Table


def with_earlier_gaps(
    script: Script, earlier: Script, before: Mapping[Relation, Table], after: Mapping[Relation, Table]
) -> Script:
    """Where the script works on a table that `earlier` may leave otherwise, its writes are unmeasured.

    Production's rows may show an effect that these don't. Each earlier gap gets a note in any case.
    """
    if not earlier.untranslated:
        return script
    columns = frozenset({*script.value_writes, *_retyped(script, before, after)})
    gaps, notes = [], []
    for part in earlier.untranslated:
        reason = f"It stands on a migration that was not measured in full. {part.blind_spot.reason}"
        notes.append(reason)
        tables = {*part.tables, *(table for table, _ in part.columns)}
        tables |= {earlier.table_renames.get(table, table) for table in tables}
        if (columns or script.row_writes) and (part.everything or tables & (script.reads | script.writes)):
            gaps.append(Untranslated(replace(part.blind_spot, reason=reason), script.row_writes, columns))
    return replace(
        script, untranslated=(*script.untranslated, *gaps), notes=(*script.notes, *dict.fromkeys(notes))
    )


def _retyped(
    script: Script, before: Mapping[Relation, Table], after: Mapping[Relation, Table]
) -> Iterator[tuple[Relation, str]]:
    """The columns whose new type may make a difference on other rows."""
    for relation in script.writes & before.keys() & after.keys():
        for old in before[relation].columns:
            new = after[relation].column(old.name)
            if new and (may_alter_values(old.type, new.type) or computes_otherwise(old.type, new.type)):
                yield relation, old.name
