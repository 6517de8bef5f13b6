"""What models and views depend on without naming it: what their functions read, and definitions.

A function, a type, a primary key, the database's settings or the like, once redefined, stands in the result
as a table with the one column `definition`. Whatever uses it reads that table, and so is built again in the
migrated database.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from contract_court.engines.postgres.catalog import Catalog, CatalogRelation, Name
from contract_court.engines.postgres.database import ScratchDatabase
from contract_court.engines.postgres.rehearsal import Migrated
from contract_court.engines.postgres.types import FIRST_USER_OID
from contract_court.project.graph import Model
from contract_court.simulation.function_calls import all_sql, called_names
from contract_court.simulation.postgres_mentions import words_of
from contract_court.simulation.postgres_writes import Naming
from contract_court.sql.relations import Relation

_EVERYTHING = Name("database", "settings and operators")
_TYPE_NAME = r'\s*(?:(?:\w+|"[^"]+")\s*\.\s*){0,2}"?(\w+)"?'
# These functions take a list of columns, in which a type's name stands without a cast.
_LISTS_COLUMNS = re.compile(r"(?i)(_to_record(set)?|json_table|xmltable|crosstab)\s*\(")


@dataclass(frozen=True)
class IndirectReads:
    """`inputs` holds models' further inputs, and all of a view's.

    `redefined` has definitions before and after. `reached` are all relations that the models read in any way.
    """

    inputs: Mapping[Relation, frozenset[Relation]]
    redefined: Mapping[Relation, tuple[str, str]]
    reached: frozenset[Relation]


def indirect_reads(models: Sequence[Model], done: Migrated, relation: Naming) -> IndirectReads:
    old, new = done.before.catalog, done.after.catalog
    others = list(_others_redefined(done))
    definitions = dict(_redefined(done)) | {name: texts for name, texts, _ in others}
    bodies: dict[str, list[str]] = {}
    signatures: dict[str, list[str]] = {}
    for name, function in (*old.functions.items(), *new.functions.items()):
        bodies.setdefault(name.name.lower(), []).append(function.bodies)
        signatures.setdefault(name.name.lower(), []).append(function.signatures)
    tables: dict[str, set[Relation]] = {}
    for each in (*old.relations.values(), *new.relations.values()):
        # A word may only happen to be a table's name. If a function does read one that we can't, it fails.
        if each.oid in done.changed or done.before.is_readable(each):
            tables.setdefault(each.name.name.lower(), set()).add(relation(each.name))
    changed = {
        relation(c.relations[oid].name) for c in (old, new) for oid in done.changed if oid in c.relations
    }

    # A signature's defaults and a domain's checks call functions too.
    code = {name: [*bodies[name], *signatures[name]] for name in bodies}
    checks = [(name.name.lower(), text) for name, text in _types(old).items()]
    of_rows = {name for name in bodies if any(tables.keys() & words_of(each) for each in signatures[name])}

    def uses(sql: str) -> set[Relation]:
        named = _types_named(sql)
        # A function of a row can be called like one of its columns.
        attributes = of_rows.intersection(re.findall(r'\.\s*"?(\w+)', sql.lower()))
        implied = [*(text for name, text in checks if name in named), *(f"{name}()" for name in attributes)]
        called = _called(" ".join([sql, *implied]), code)
        texts = {text for name in called for text in bodies[name]}
        words = {word for text in texts for word in words_of(text)}
        declared = {word for name in called for each in signatures[name] for word in words_of(each)}
        types = named | declared | words
        keys = {_EVERYTHING.name, *(f"{name}()" for name in called), *(f"type {t}" for t in types)}
        found = {relation(name) for name in definitions if name.name.lower() in keys}
        found.update(relation(name) for name, _, use in others if any(map(use.search, (sql, *texts))))
        # A table is also the type of its rows.
        rows = declared.union(re.findall(rf"(?:::|\bnull\s+as\s){_TYPE_NAME}", sql.lower()))
        found.update(table for word in rows & tables.keys() for table in tables[word] & changed)
        found.update(table for word in words & tables.keys() for table in tables[word])
        return found | changed if "execute" in words else found

    inputs: dict[Relation, frozenset[Relation]] = {}
    unbuilt = {model.relation for model in models}
    producers = frozenset(unbuilt)
    for model in models:
        if found := uses(all_sql(model)) - unbuilt:
            inputs[model.relation] = inputs.get(model.relation, frozenset()) | found
        unbuilt.discard(model.relation)

    views = [(relation(r.name), r, c) for c in (old, new) for r in c.relations.values() if r.is_view]
    reached = {r for model in models for r in model.inputs}.union(*inputs.values())
    while fresh := [each for each in views if each[0] in reached and each[0] not in producers]:
        views = [each for each in views if each[0] not in reached]
        for reader, view, catalog in fresh:
            found = uses(view.query) - producers - {reader}
            found.update(
                relation(catalog.relations[oid].name) for oid in view.reads if oid in catalog.relations
            )
            if catalog is old:
                inputs[reader] = frozenset(found)
            reached |= found
    used = {relation(name): texts for name, texts in definitions.items() if relation(name) in reached}
    return IndirectReads(inputs, used, frozenset(reached))


def _called(sql: str, code: Mapping[str, Sequence[str]]) -> set[str]:
    """The stored functions that the SQL can reach."""
    called, unseen = set[str](), [sql]
    while unseen:
        for name in set(called_names(unseen.pop())) & code.keys() - called:
            called.add(name)
            unseen += code[name]
    return called


def _types_named(sql: str) -> set[str]:
    casts = re.findall(rf"::{_TYPE_NAME}", sql) + re.findall(rf"(?i)\bas\s{_TYPE_NAME}(?:\[\])?\s*\)", sql)
    if _LISTS_COLUMNS.search(sql):
        casts += re.findall(rf'(?i)[(,]\s*"?\w+"?\s{_TYPE_NAME}', sql)
    return {each.lower() for each in (*casts, *re.findall(r"\b(\w+)\"?\s+'", sql))}


def _redefined(done: Migrated) -> Iterator[tuple[Name, tuple[str, str]]]:
    old, new = done.before.catalog, done.after.catalog
    functions = []
    for name in sorted({*old.functions, *new.functions}):
        was, now = old.functions.get(name), new.functions.get(name)
        # A new function may take calls from another of its name. An extension's are for its own types.
        if was != now and (was or (now and not now.is_an_extensions)):
            functions.append(name.name)
            yield Name(name.schema, f"{name.name}()"), (was.text if was else "", now.text if now else "")
    was_typed, now_typed = _types(old), _types(new)
    for name, definition in was_typed.items():
        if now_typed.get(name) != definition:
            yield Name(name.schema, f"type {name.name}"), (definition, now_typed.get(name, ""))
    before, after = (_everything(database, functions) for database in (done.before, done.after))
    if before != after:
        yield _EVERYTHING, (before, after)


def _others_redefined(done: Migrated) -> Iterator[tuple[Name, tuple[str, str], re.Pattern[str]]]:
    """Further objects that were altered or removed, each with the pattern of SQL that may use it."""
    old, new = done.before.catalog, done.after.catalog
    for name, was in old.others.items():
        kind, _, spelled = name.name.partition(" ")
        now = new.others.get(name, "")
        if kind == "operator":
            # An extension that adds operators adds them for its own types.
            if set(was.splitlines()) - set(now.splitlines()):
                yield name, (was, now), re.compile(re.escape(spelled))
        elif was != now:
            use = _word(spelled)
            if kind == "configuration" and done.before.settings.get("default_text_search_config") == (
                f"{name.schema}.{spelled}"
            ):
                use += r"|to_ts|ts_headline|@@"
            yield name, (was, now), re.compile(use, re.IGNORECASE)
    # A query that groups by a primary key may select the table's other columns.
    for table in (each for each in old.relations.values() if each.primary_key):
        later = new.by_name.get(table.name) or new.relations.get(table.oid)
        if later is None:
            continue
        key, later_key = _key_of(table), _key_of(later)
        is_renamed = later.oid == table.oid and later.primary_key == table.primary_key
        if not (is_renamed or (later_key and set(later_key) <= set(key))):
            texts = ", ".join(key), ", ".join(later_key)
            named = r'"?\s*\.\s*"?'.join(map(_word, table.name))
            groups = re.compile(rf"(?is)\A(?=.*\bgroup\s+by\b).*{named}")
            yield Name(table.name.schema, f"primary key of {table.name.name}"), texts, groups


def _key_of(table: CatalogRelation) -> list[str]:
    return [each.name for each in table.attributes if each.number in table.primary_key]


def _word(name: str) -> str:
    return rf"(?<![\w$]){re.escape(name)}(?![\w$])"


def _types(catalog: Catalog) -> dict[Name, str]:
    """Those that are not a table's or an array. A definition includes those of the type's parts."""

    def definition(oid: int) -> str:
        each = catalog.types[oid]
        parts = [definition(p) for p in (each.base, each.element, *each.fields) if p >= FIRST_USER_OID]
        return "; ".join([f"{each.kind} {each.base} {each.modifier} {each.labels} {each.definition}", *parts])

    return {
        Name(each.schema, each.name): definition(oid)
        for oid, each in catalog.types.items()
        if oid >= FIRST_USER_OID and not each.element and Name(each.schema, each.name) not in catalog.by_name
    }


def _everything(database: ScratchDatabase, changed_functions: Sequence[str]) -> str:
    """What any query may use without a name to show it: settings, operators and casts."""
    catalog = database.catalog
    used = [name for name in changed_functions if any(f"{name}()" in each for each in catalog.operators)]
    texts = [function.text for name, function in sorted(catalog.functions.items()) if name.name in used]
    return "\n".join(
        [*(f"{k} = {v}" for k, v in sorted(database.settings.items())), *sorted(catalog.operators), *texts]
    )
