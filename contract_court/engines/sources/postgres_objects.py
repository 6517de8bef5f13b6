"""A Postgres database's triggers, functions, keys and views, read from its catalog by any role."""

from collections.abc import Callable, Mapping
from typing import Any

from contract_court.engines.sources.schema_objects import ForeignKey, SchemaObjects, Trigger, ViewRead
from contract_court.sql.relations import Relation

_ACTIONS = {"c": "CASCADE", "n": "SET NULL", "d": "SET DEFAULT"}
# The bits of pg_trigger.tgtype, and the codes of pg_rewrite.ev_type.
_EVENT_BITS = {"INSERT": 4, "DELETE": 8, "UPDATE": 16, "TRUNCATE": 32}
_BEFORE_OR_INSTEAD = 2 | 64
_RULE_EVENTS = {"2": "UPDATE", "3": "INSERT", "4": "DELETE"}


def _names(table: str, numbers: str) -> str:
    return (
        f"ARRAY(SELECT attname::text FROM unnest({numbers}) WITH ORDINALITY AS k (number, position) "
        f"JOIN pg_attribute ON attrelid = {table} AND attnum = number ORDER BY position)"
    )


_FUNCTIONS = """
SELECT lower(proname), lanname IN ('sql', 'plpgsql', 'c', 'internal'), lower(extname),
       CASE WHEN lanname IN ('c', 'internal') THEN ''
            WHEN prosrc = '' THEN pg_get_functiondef(p.oid) ELSE prosrc END
FROM pg_proc p JOIN pg_namespace n ON n.oid = pronamespace JOIN pg_language l ON l.oid = prolang
LEFT JOIN pg_depend ON classid = 'pg_proc'::regclass AND objid = p.oid AND deptype = 'e'
LEFT JOIN pg_extension e ON e.oid = refobjid
WHERE nspname !~ '^pg_' AND nspname <> 'information_schema' ORDER BY p.oid
"""
_TRIGGERS = f"""
SELECT tgrelid::int8, tgname::text, tgtype::int4, lower(proname), {_names("tgrelid", "tgattr")},
       tgenabled IN ('O', 'A')
FROM pg_trigger JOIN pg_proc p ON p.oid = tgfoid WHERE NOT tgisinternal ORDER BY 2, 1
"""
_EVENT_FUNCTIONS = """
SELECT lower(proname) FROM pg_event_trigger JOIN pg_proc p ON p.oid = evtfoid
WHERE evtenabled IN ('O', 'A') ORDER BY 1
"""
_RULES = """
SELECT ev_class::int8, rulename::text, ev_type::text, is_instead, pg_get_ruledef(oid)
FROM pg_rewrite WHERE ev_type <> '1' AND ev_enabled IN ('O', 'A') ORDER BY 2, 1
"""
_FOREIGN_KEYS = f"""
SELECT conrelid::int8, confrelid::int8, conname::text, {_names("conrelid", "conkey")},
       {_names("confrelid", "confkey")}, confdeltype::text, confupdtype::text, convalidated
FROM pg_constraint WHERE contype = 'f' ORDER BY oid
"""
_PARENTS = "SELECT inhrelid::int8, inhparent::int8 FROM pg_inherits ORDER BY 1, 2"
_VIEW_READS = """
SELECT DISTINCT ev_class::int8, refobjid::int8, coalesce(lower(attname), ''), relkind = 'm'
FROM pg_rewrite r JOIN pg_class c ON c.oid = ev_class
JOIN pg_depend ON classid = 'pg_rewrite'::regclass AND objid = r.oid AND refclassid = 'pg_class'::regclass
LEFT JOIN pg_attribute ON attrelid = refobjid AND attnum = refobjsubid
WHERE ev_type = '1' AND refobjid <> ev_class ORDER BY 1, 2, 3
"""
_VIEW_CALLS = """
SELECT DISTINCT ev_class::int8, lower(proname) FROM pg_rewrite r
JOIN pg_depend ON classid = 'pg_rewrite'::regclass AND objid = r.oid AND refclassid = 'pg_proc'::regclass
JOIN pg_proc p ON p.oid = refobjid ORDER BY 1, 2
"""
_GENERATED = """
SELECT attrelid::int8, lower(attname), coalesce(lower(proname), '')
FROM pg_attribute JOIN pg_attrdef d ON adrelid = attrelid AND adnum = attnum
LEFT JOIN pg_depend ON refclassid = 'pg_proc'::regclass AND (classid, objid, objsubid) IN (
    ('pg_attrdef'::regclass, d.oid, 0), ('pg_class'::regclass, attrelid, attnum))
LEFT JOIN pg_proc p ON p.oid = refobjid WHERE attgenerated <> '' AND NOT attisdropped ORDER BY 1, 2, 3
"""
_UNIQUE_KEYS = f"""
SELECT indrelid::int8, lower(relname), {_names("indrelid", "indkey")}
FROM pg_index JOIN pg_class c ON c.oid = indexrelid WHERE indisunique ORDER BY 1, 2
"""
# A deterministic collation orders text in its own way, but finds the same values equal.
_COLLATED = """
SELECT attrelid::int8, lower(attname) FROM pg_attribute JOIN pg_type t ON t.oid = atttypid
LEFT JOIN pg_type base ON base.oid = t.typbasetype LEFT JOIN pg_collation c ON c.oid = attcollation
WHERE attnum > 0 AND ('citext' IN (t.typname, base.typname) OR NOT collisdeterministic)
"""
_ROW_SECURITY = "SELECT oid::int8 FROM pg_class WHERE relrowsecurity AND row_security_active(oid)"
_ROLES = "SELECT lower(rolname) FROM pg_roles WHERE rolname = current_user OR pg_has_role(oid, 'USAGE')"
_SORTS_BY_BYTES = """
SELECT 'B' < 'a' AND NOT EXISTS (
    SELECT FROM pg_attribute JOIN pg_collation c ON c.oid = attcollation
    WHERE collname NOT IN ('default', 'C', 'POSIX', 'ucs_basic'))
"""


def read_objects(
    rows: Callable[[str], list[tuple[Any, ...]]], relations: Mapping[int, Relation], time_zone: str
) -> SchemaObjects:
    """`rows` runs a query, and `relations` holds the source's tables and views by their oids."""

    def about(query: str, tables: int = 1) -> list[tuple[Any, ...]]:
        """The rows whose first columns are oids of the source's relations, with those in their place."""
        known = (row for row in rows(query) if all(oid in relations for oid in row[:tables]))
        return [(*(relations[oid] for oid in row[:tables]), *row[tables:]) for row in known]

    functions: dict[str, str] = {}
    extensions: dict[str, tuple[str, ...]] = {}
    listed = rows(_FUNCTIONS)
    for name, _, extension, text in listed:
        functions[name] = ";\n".join(filter(None, (functions.get(name), text)))
        if extension:
            extensions[extension] = (*extensions.get(extension, ()), name)
    return SchemaObjects(
        complete=True,
        functions=functions,
        foreign_code=frozenset(name for name, is_readable, *_ in listed if not is_readable),
        extensions=extensions,
        triggers=(*(_trigger(*row) for row in about(_TRIGGERS)), *(_rule(*row) for row in about(_RULES))),
        event_functions=tuple(name for (name,) in rows(_EVENT_FUNCTIONS)),
        foreign_keys=tuple(_foreign_key(row) for row in about(_FOREIGN_KEYS, 2)),
        parents=tuple(about(_PARENTS, 2)),
        view_reads=tuple(ViewRead(*row) for row in about(_VIEW_READS, 2)),
        view_calls=tuple(about(_VIEW_CALLS)),
        generated=tuple(about(_GENERATED)),
        unique_keys={name: (table, tuple(key)) for table, name, key in about(_UNIQUE_KEYS)},
        collated=frozenset(about(_COLLATED)),
        row_security=frozenset(table for (table,) in about(_ROW_SECURITY)),
        roles=frozenset(role for (role,) in rows(_ROLES)),
        time_zone=time_zone,
        sorts_by_bytes=rows(_SORTS_BY_BYTES)[0][0],
    )


def _trigger(
    table: Relation, name: str, bits: int, function: str, columns: list[str], enabled: bool
) -> Trigger:
    return Trigger(
        name,
        table,
        frozenset(event for event, bit in _EVENT_BITS.items() if bits & bit),
        function,
        columns=frozenset(map(str.lower, columns)),
        before=bool(bits & _BEFORE_OR_INSTEAD),
        enabled=enabled,
    )


def _rule(table: Relation, name: str, event: str, instead: bool, definition: str) -> Trigger:
    """A rule is the trigger that would do the same. One that runs instead of the write cancels it."""
    actions = definition.partition(" DO ")[2].strip().removeprefix("INSTEAD")
    body = f"{actions} RETURN NULL;" if instead else actions
    return Trigger(name, table, frozenset({_RULE_EVENTS[event]}), body=body, before=instead)


def _foreign_key(row: tuple[Any, ...]) -> ForeignKey:
    child, parent, name, child_key, parent_key, on_delete, on_update, validated = row
    actions = _ACTIONS.get(on_delete, ""), _ACTIONS.get(on_update, "")
    return ForeignKey(name, child, tuple(child_key), parent, tuple(parent_key), *actions, validated)
