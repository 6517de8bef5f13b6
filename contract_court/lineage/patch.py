"""The hurried reviewer's fix: each reference to a renamed column follows it, and nothing else changes.

With `t.a` renamed to `z`:

    select t.a, u.a as b from t join u on t.id = u.id where t.a > 0
    select t.z as a, u.a as b from t join u on t.id = u.id where t.z > 0
"""

from collections.abc import Mapping
from dataclasses import dataclass

from contract_court.lineage.binding import Binding, Schemas
from contract_court.lineage.queries import bind
from contract_court.lineage.respell import respell, serve_through, substitute
from contract_court.lineage.scope import TODAY, Origin, Scan, numbered
from contract_court.lineage.text import Splice, UnsureError, spell, spliced
from contract_court.sql.relations import Relation

Renames = Mapping[Relation, Mapping[str, str]]


@dataclass(frozen=True)
class Patch:
    """`renames` are the model's own columns that a star now shows under a new name, old to new.

    Where COLUMNS(...) picks the columns, only a run tells whether a listed one is still there.
    `aliased` are the inputs that had to be read through a subquery that restores the old names.
    """

    sql: str
    renames: Mapping[str, str]
    aliased: frozenset[Relation] = frozenset()


def follow_renames(
    sql: str, dialect: str, schemas: Schemas, renames: Renames, current: Schemas | None = None
) -> Patch | None:
    """None when the SQL cannot be patched for certain.

    `schemas` are the inputs before the renames. `current` are the inputs after them, for a change that
    also adds or drops columns.
    """
    binding = bind(sql, dialect, schemas)
    if binding is None or any(renames.get(relation) for relation in binding.unplaced):
        return None
    try:
        return _patch(binding, _new_names(binding, renames), current or {})
    except UnsureError:
        return None


def _new_names(binding: Binding, renames: Renames) -> dict[Origin, str]:
    names: dict[Origin, str] = {}
    for scan, origins in binding.scans.items():
        wanted = {old.lower(): new for old, new in renames.get(scan.relation, {}).items()}
        names |= {o: new for o in origins if (new := wanted.get(o.name.lower(), o.name)) != o.name}
    return names


def _patch(binding: Binding, names: Mapping[Origin, str], current: Schemas) -> Patch:
    aliased: set[Scan] = set()
    while True:
        respelling = respell(binding, {o: new for o, new in names.items() if o.scan not in aliased})
        if not respelling.stuck:
            break
        aliased |= {origin.scan for origin in respelling.stuck}

    parsed = binding.parsed
    splices = [substitute(reference, text, parsed) for reference, text in respelling.texts.items()]
    splices += respelling.joins
    for scan in aliased:
        splices += _under_old_names(scan, names, current, binding)
    before, after = (numbered(map(under.of, binding.output.fields)) for under in (TODAY, respelling.naming))
    return Patch(
        spliced(parsed.sql, splices),
        {old: new for old, new in zip(before, after, strict=True) if new and old != new},
        frozenset(scan.relation for scan in aliased),
    )


def _under_old_names(
    scan: Scan, names: Mapping[Origin, str], current: Schemas, binding: Binding
) -> list[Splice]:
    old_names = {new.lower(): origin.name for origin, new in names.items() if origin.scan is scan}
    if scan.relation in current:
        columns = [column.name for column in current[scan.relation]]
    else:
        columns = [names.get(o, o.name) for o in binding.scans[scan] if o in names or o in binding.used]
    # A new column that has taken over an old name would hide the renamed one.
    taken = {name.lower() for name in old_names.values()} - set(old_names)
    dialect = binding.parsed.dialect
    select_list = [
        f"{spell(name, dialect)} as {spell(old_names[name.lower()], dialect)}"
        if name.lower() in old_names
        else spell(name, dialect)
        for name in dict.fromkeys(columns)
        if name.lower() not in taken
    ]
    return serve_through(scan, select_list, binding)
