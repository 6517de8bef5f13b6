"""What models and views depend on without naming it: what their functions read, and definitions.

A function, a type or the database's settings, once redefined, stands in the result as a table with the one
column `definition`. Whatever uses it reads that table, and so is built again in the migrated database.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from contract_court.engines.postgres.catalog import Catalog, Name
from contract_court.engines.postgres.database import ScratchDatabase
from contract_court.engines.postgres.rehearsal import Migrated
from contract_court.engines.postgres.types import FIRST_USER_OID
from contract_court.project.graph import Model
from contract_court.simulation.function_calls import all_sql, called_names
from contract_court.simulation.postgres_mentions import words_of
from contract_court.simulation.postgres_writes import Naming
from contract_court.sql.relations import Relation

_EVERYTHING = Name("database", "settings and operators")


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
    definitions = dict(_redefined(done))
    bodies: dict[str, list[str]] = {}
    for name, function in (*old.functions.items(), *new.functions.items()):
        bodies.setdefault(name.name.lower(), []).append(function.bodies)
    tables: dict[str, set[Relation]] = {}
    for each in (*old.relations.values(), *new.relations.values()):
        # A word may only happen to be a table's name. If a function does read one that we can't, it fails.
        if each.oid in done.changed or done.before.is_readable(each):
            tables.setdefault(each.name.name.lower(), set()).add(relation(each.name))
    changed = {
        relation(c.relations[oid].name) for c in (old, new) for oid in done.changed if oid in c.relations
    }

    def uses(sql: str) -> set[Relation]:
        called, texts = _called(sql, bodies)
        keys = (
            {f"{name}()" for name in called} | {f"type {name}" for name in _cast_to(sql)} | {_EVERYTHING.name}
        )
        words = {word for text in texts for word in words_of(text)}
        keys.update(f"type {word}" for word in words)
        found = {relation(name) for name in definitions if name.name.lower() in keys}
        found.update(table for word in words & tables.keys() for table in tables[word])
        return found | changed if "execute" in words else found

    inputs: dict[Relation, frozenset[Relation]] = {}
    unbuilt = {model.relation for model in models}
    producers = frozenset(unbuilt)
    for model in models if bodies or definitions else ():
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


def _called(sql: str, bodies: Mapping[str, Sequence[str]]) -> tuple[set[str], set[str]]:
    """The stored functions that the SQL can reach, and their bodies."""
    called, texts, unseen = set[str](), set[str](), [sql]
    while unseen:
        for name in set(called_names(unseen.pop())) & bodies.keys() - called:
            called.add(name)
            texts.update(bodies[name])
            unseen += bodies[name]
    return called, texts


def _cast_to(sql: str) -> set[str]:
    name = r'\s*(?:(?:\w+|"[^"]+")\s*\.\s*){0,2}"?(\w+)"?'
    casts = re.findall(rf"::{name}", sql) + re.findall(rf"(?i)\bas\s{name}(?:\[\])?\s*\)", sql)
    return {each.lower() for each in (*casts, *re.findall(r"(\w+)\"?\s+'", sql))}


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


def _types(catalog: Catalog) -> dict[Name, str]:
    """Those that are not a table's or an array."""
    return {
        Name(
            each.schema, each.name
        ): f"{each.kind} {each.base} {each.modifier} {each.labels} {each.definition}"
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
