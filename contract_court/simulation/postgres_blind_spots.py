"""What even a rehearsal on Postgres can't show: privileges, rows that can't be read, objects left out."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress

from psycopg import ProgrammingError
from psycopg.conninfo import conninfo_to_dict

from contract_court.blind_spots import BlindSpot, BlindSpotKind
from contract_court.engines.postgres.catalog import CatalogRelation
from contract_court.engines.postgres.rehearsal import Migrated
from contract_court.engines.postgres.source import ReadingRole
from contract_court.engines.protocol import Statement
from contract_court.migrations.change import Untranslated
from contract_court.migrations.translation.event_triggers import may_write_anywhere
from contract_court.project.graph import Project
from contract_court.simulation.postgres_mentions import Mentions, mentions, words_of
from contract_court.simulation.postgres_writes import Naming, kept_tables

_BY_HAND = "Check it on a copy of the database, and waive it."
_DEFINITIONS = frozenset({"create", "alter", "drop"})


def blind_spots(
    done: Migrated,
    found: Mentions,
    statements: Sequence[Statement],
    passed_over: Sequence[Statement],
    relation: Naming,
    project: Project,
) -> Iterator[Untranslated]:
    source = done.before.site.source
    role = source.role if _dbts_user(project) == source.role.name else None
    yield from _of_access(done, role, relation)
    for statement in passed_over:
        words = words_of(statement.sql)
        alters = words[0] == "revoke" or (words[0] in ("alter", "drop") and words[1] in ("role", "user"))
        if alters and {_dbts_user(project), source.role.name, "current_user"} & set(words):
            reason = f"Line {statement.line} changes the role that reads the source, which a rehearsal can't."
            yield Untranslated(
                BlindSpot(BlindSpotKind.ROW_SECURITY, source.role.name, reason, _BY_HAND), everything=True
            )
    yield from _of_unseen_rows(done, found, relation)
    defines = not statements or any(_DEFINITIONS.intersection(words_of(each.sql)) for each in statements)
    yield from _of_left_out(done, relation, defines)
    asks = re.compile(rf"(?is)(?=.*'{re.escape(source.database)}').*(catalog|current_database|datname)")
    if not done.has_own_name and any(asks.match(each.sql) for each in statements):
        reason = (
            f"It asks for the database {source.database}, and another on the scratch server has that name."
        )
        remedy = "Give a scratch server without such a database, or leave out --scratch-url."
        yield Untranslated(
            BlindSpot(BlindSpotKind.FUNCTION, source.database, reason, remedy), everything=True
        )


def _dbts_user(project: Project) -> object:
    with suppress(ProgrammingError):
        return conninfo_to_dict(project.source or "").get("user")
    return None


def _of_access(done: Migrated, role: ReadingRole | None, relation: Naming) -> Iterator[Untranslated]:
    """`role` is dbt's. Where another role reads the source for us, dbt's may be any."""
    originals = done.before.site.source.relations
    for was, now in kept_tables(done):
        table = relation(was.name)
        owns = bool(role and was.name in originals and originals[was.name].is_own)
        is_exempt = role and (
            role.bypasses_row_security or (owns and "forced" not in was.row_security + now.row_security)
        )
        if was.row_security != now.row_security and not is_exempt:
            reason = (
                f"It changes the row security of {table}, which may hide rows from dbt's role or show more."
            )
        elif not owns and _loses_access(was, now, role, done.before.site.server.role):
            reason = f"It revokes a privilege that dbt's role may need to read {table}."
        else:
            continue
        yield Untranslated(
            BlindSpot(BlindSpotKind.ROW_SECURITY, str(table), reason, _BY_HAND), frozenset({table})
        )


def _loses_access(was: CatalogRelation, now: CatalogRelation, role: ReadingRole | None, owner: str) -> bool:
    for before, after in ((was.readers, now.readers), (was.schema_readers, now.schema_readers)):
        if role is None:
            if "" not in after and set(before) - {*after, owner}:
                return True
        elif (mine := {"", *role.memberships}).intersection(before) and mine.isdisjoint(after):
            return True
    return False


def _of_unseen_rows(done: Migrated, found: Mentions, relation: Naming) -> Iterator[Untranslated]:
    """Rows that the role can't read may decide what is written, there or anywhere else that it writes."""
    before, originals = done.before, done.before.site.source.relations
    old = before.catalog.relations
    tables = frozenset(relation(old[oid].name) for oid in found.row_writes)
    columns = frozenset((relation(old[oid].name), name) for oid, name in found.value_writes)
    for table in (old[oid] for oid in sorted(done.touched & old.keys()) if tables or columns):
        original = originals.get(table.name)
        if original and table.kind == "r" and (original.is_filtered or not before.is_readable(table)):
            how = "Row security hides rows of" if original.is_filtered else "The source's role can't read"
            reason = f"{how} {table.name}, which the migration uses."
            remedy = "Read the source as a role that has SELECT on all of its rows."
            yield Untranslated(
                BlindSpot(BlindSpotKind.ROW_SECURITY, str(table.name), reason, remedy), tables, columns
            )


def _of_left_out(done: Migrated, relation: Naming, defines: bool) -> Iterator[Untranslated]:
    """The triggers and views of the source that the scratch database lacks.

    `defines` says that the migration may define something, and so fire an event trigger.
    """
    gaps, old = done.before.gaps, done.before.catalog
    changed = {old.relations[oid].name.name.lower() for oid in done.changed if oid in old.relations}
    for each in gaps.objects:
        reason = (
            f"The {each.kind.lower()} {each.name.name} can't be made on the scratch server: {each.problem}."
        )
        remedy = f"{gaps.about_extensions()} {_BY_HAND}".strip()
        words = words_of(each.sql)
        if each.kind == "EVENT TRIGGER":
            found = mentions([" ".join(words[-6:])], old)
            written = {*found.row_writes, *(oid for oid, _ in found.value_writes)}
            tables = frozenset(relation(old.relations[oid].name) for oid in written)
            bodies = {name.name.lower(): function.bodies for name, function in old.functions.items()}
            yield Untranslated(
                BlindSpot(BlindSpotKind.TRIGGER, each.name.name, reason, remedy),
                tables,
                everything=defines and may_write_anywhere(words[-6:], bodies),
            )
        elif changed.isdisjoint(words):
            continue
        elif each.kind in ("TRIGGER", "RULE"):
            yield Untranslated(
                BlindSpot(BlindSpotKind.TRIGGER, each.name.name, reason, remedy), everything=True
            )
        elif each.kind in ("VIEW", "MATERIALIZED VIEW", "TABLE"):
            table = relation(each.name)
            yield Untranslated(
                BlindSpot(BlindSpotKind.FUNCTION, str(table), reason, remedy), frozenset({table})
            )
