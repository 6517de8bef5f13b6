"""Which relations a migration wrote and renamed, from the catalog before and after it."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace

from contract_court.engines.postgres.catalog import Catalog, CatalogRelation, Name
from contract_court.engines.postgres.rehearsal import Migrated
from contract_court.errors import CourtError
from contract_court.migrations.change import Change, Successor
from contract_court.migrations.translation.namespace import SourceSchema
from contract_court.migrations.translation.script import translate_changes
from contract_court.project.graph import Project
from contract_court.sql.relations import Relation

Naming = Callable[[Name], Relation]

_MOST_UNTRANSLATABLE = 20


def written(
    done: Migrated, changed: Collection[int], is_read: Callable[[Name], bool], is_prelude: bool
) -> set[Name]:
    """The names, before and after, of the `changed` tables and of the views that were defined anew.

    A partitioned table stands for its partitions. These and views count only if a model reads them.
    """
    old, new = done.before.catalog, done.after.catalog
    names = set()
    for catalog in (old, new):
        unseen = [oid for oid in changed if oid in catalog.relations]
        while unseen:
            table = catalog.relations[unseen.pop()]
            unseen += table.parents
            if is_read(table.name) or not any(catalog.relations[oid].kind == "p" for oid in table.parents):
                names.add(table.name)
    views = {r.name for catalog in (old, new) for r in catalog.relations.values() if r.is_view}
    names.update(name for name in views if is_read(name) and _is_redefined(name, old, new, is_prelude))
    lower = Counter((name.schema.lower(), name.name.lower()) for name in old.by_name)
    for name in names:
        if lower[name.schema.lower(), name.name.lower()] > 1:
            raise CourtError(f"{name.sql} and another table differ only in letter case", remedy="Rename one.")
    return names


def _is_redefined(name: Name, old: Catalog, new: Catalog, is_prelude: bool) -> bool:
    """Any other view is built like a model, from the source's query, which follows a column's rename."""
    was, now = old.by_name.get(name), new.by_name.get(name)
    if was is None or now is None or [a.name for a in was.attributes] != [a.name for a in now.attributes]:
        return True
    reads = [
        [c.relations[oid].name for oid in view.reads if oid in c.relations]
        for c, view in ((old, was), (new, now))
    ]
    follows_a_column = was.version == now.version and set(reads[0]) == set(reads[1]) and not is_prelude
    return was.query != now.query and not (follows_a_column and _differs_only_in_columns(was, now, old, new))


def _differs_only_in_columns(was: CatalogRelation, now: CatalogRelation, old: Catalog, new: Catalog) -> bool:
    """A view also follows the rename of a function, a type or an enum's label, which its old query can't."""
    before, after = (Counter(re.findall(r"'[^']*'|\w+\(?", view.query)) for view in (was, now))
    tables = (c.relations[oid] for c in (old, new) for oid in was.reads if oid in c.relations)
    columns = {word for table in tables for a in table.attributes for word in re.findall(r"\w+", a.name)}
    return {"AS", *columns}.issuperset((before - after) + (after - before))


def renamed_tables(done: Migrated) -> dict[Name, Name]:
    return {was.name: now.name for was, now in kept_tables(done) if was.name != now.name}


def kept_tables(done: Migrated) -> Iterator[tuple[CatalogRelation, CatalogRelation]]:
    """Each relation that is there before and after, under any name."""
    old, new = done.before.catalog.relations, done.after.catalog.relations
    return ((old[oid], new[oid]) for oid in old if oid in new)


def successors(
    done: Migrated, relation: Naming, changes: Sequence[Change], project: Project
) -> tuple[Successor, ...]:
    """A renamed column keeps its number. Only the SQL shows a backfill, or the expression of new values."""
    renames, needs_sql = [], False
    for was, now in kept_tables(done):
        names = {each.number: each.name for each in now.attributes}
        if done.after.catalog.by_name.get(was.name, now) is now:
            renames += [
                Successor(relation(was.name), each.name, names[each.number])
                for each in was.attributes
                if names.get(each.number, each.name) != each.name
            ]
        needs_sql = needs_sql or was.oid in done.touched
    shown = _shown_by_the_sql(done.before.catalog, relation, changes, project) if needs_sql else ()
    spelled = {(hint.table, hint.old.lower(), hint.new.lower()): hint for hint in shown}
    for hint in renames:
        spelled.setdefault((hint.table, hint.old.lower(), hint.new.lower()), hint)
    return tuple(spelled.values())


def _shown_by_the_sql(
    catalog: Catalog, relation: Naming, changes: Sequence[Change], project: Project
) -> tuple[Successor, ...]:
    """The hints in those statements that the translation can read. The rows then bear them out, or not."""
    columns = {relation(r.name): [each.column for each in r.attributes] for r in catalog.relations.values()}
    home = Relation(project.database, project.schema, "")
    source = SourceSchema(
        columns, columns.__getitem__, home, frozenset(each.relation for each in project.sources)
    )
    for _ in range(_MOST_UNTRANSLATABLE):
        try:
            return translate_changes(changes, source).successors
        except CourtError as error:
            fewer = [
                _without(change, error.line) if str(change.path) == str(error.file) else change
                for change in changes
            ]
            if fewer == list(changes):
                break
            changes = fewer
    return ()


def _without(change: Change, line: int | None) -> Change:
    """The change without the statement on this line."""
    kept = (s for s in change.up if not s.line <= (line or 0) <= s.line + s.text.count("\n"))
    return replace(change, up=tuple(kept))
