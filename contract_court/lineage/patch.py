"""The patched pass's edit: each reference to a renamed column gets the new name, and nothing else changes.

With `t.a` renamed to `z`:

    select t.a, u.a as b from t join u on t.id = u.id where t.a > 0
    select t.z as a, u.a as b from t join u on t.id = u.id where t.z > 0
"""

from collections.abc import Mapping
from dataclasses import dataclass

from contract_court.lineage.queries import resolve
from contract_court.lineage.resolved import ResolvedQuery, Schemas
from contract_court.lineage.respell import respell, substitute, wrap_in_subquery
from contract_court.lineage.scope import NO_RENAMES, Origin, TableScan, numbered
from contract_court.lineage.text import Splice, UnresolvedError, spell, spliced
from contract_court.sql.relations import Relation

Renames = Mapping[Relation, Mapping[str, str]]


@dataclass(frozen=True)
class Patch:
    """`renames` are the model's own columns that a star now shows under a new name, old to new.

    Where COLUMNS(...) picks the columns, only a run tells whether a listed one is still there.
    An input whose references can't all be renamed is read through a subquery that restores the old names.
    """

    sql: str
    renames: Mapping[str, str]


def follow_renames(
    sql: str, dialect: str, schemas: Schemas, renames: Renames, current: Schemas | None = None
) -> Patch | None:
    """None when the SQL cannot be patched for certain.

    `schemas` are the inputs before the renames. `current` are the inputs after them, for a change that
    also adds or drops columns.
    """
    resolved = resolve(sql, dialect, schemas)
    if resolved is None or any(renames.get(relation) for relation in resolved.maybe_read_elsewhere):
        return None
    try:
        return _patch(resolved, _new_names(resolved, renames), current or {})
    except UnresolvedError:
        return None


def _new_names(resolved: ResolvedQuery, renames: Renames) -> dict[Origin, str]:
    names: dict[Origin, str] = {}
    for scan, origins in resolved.scans.items():
        wanted = {old.lower(): new for old, new in renames.get(scan.relation, {}).items()}
        names |= {o: new for o in origins if (new := wanted.get(o.name.lower(), o.name)) != o.name}
    return names


def _patch(resolved: ResolvedQuery, names: Mapping[Origin, str], current: Schemas) -> Patch:
    aliased: set[TableScan] = set()
    while True:
        respelling = respell(resolved, {o: new for o, new in names.items() if o.scan not in aliased})
        if not respelling.unspellable:
            break
        aliased |= {origin.scan for origin in respelling.unspellable}

    parsed = resolved.parsed
    splices = [substitute(reference, text, parsed) for reference, text in respelling.texts.items()]
    splices += respelling.joins
    for scan in aliased:
        splices += _under_old_names(scan, names, current, resolved)
    before, after = (
        numbered(map(under.of, resolved.output.fields)) for under in (NO_RENAMES, respelling.renaming)
    )
    return Patch(
        spliced(parsed.sql, splices),
        {old: new for old, new in zip(before, after, strict=True) if new and old != new},
    )


def _under_old_names(
    scan: TableScan, names: Mapping[Origin, str], current: Schemas, resolved: ResolvedQuery
) -> list[Splice]:
    old_names = {new.lower(): origin.name for origin, new in names.items() if origin.scan is scan}
    if scan.relation in current:
        columns = [column.name for column in current[scan.relation]]
    else:
        columns = [names.get(o, o.name) for o in resolved.scans[scan] if o in names or o in resolved.used]
    # A new column that has taken over an old name would hide the renamed one.
    taken = {name.lower() for name in old_names.values()} - set(old_names)
    dialect = resolved.parsed.dialect
    select_list = [
        f"{spell(name, dialect)} as {spell(old_names[name.lower()], dialect)}"
        if name.lower() in old_names
        else spell(name, dialect)
        for name in dict.fromkeys(columns)
        if name.lower() not in taken
    ]
    return wrap_in_subquery(scan, select_list, resolved)
