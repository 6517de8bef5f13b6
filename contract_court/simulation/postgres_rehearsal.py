"""A rehearsal on Postgres: the statements run as written, and the catalog and the rows say what they did."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from contract_court.engines.postgres.catalog import Name
from contract_court.engines.postgres.database import ScratchDatabase
from contract_court.engines.postgres.errors import PostgresUnavailableError
from contract_court.engines.postgres.rehearsal import Migrated
from contract_court.engines.postgres.sandbox import PostgresSandbox
from contract_court.engines.postgres.script import Batch, run_batches
from contract_court.engines.protocol import Failure, Sandbox, Statement
from contract_court.errors import CourtError, MigrationError
from contract_court.migrations.change import Change, Script
from contract_court.migrations.history import HISTORY_TABLES
from contract_court.project.graph import Model
from contract_court.simulation.postgres_blind_spots import blind_spots
from contract_court.simulation.postgres_cautions import future_risks, widenings
from contract_court.simulation.postgres_indirect import indirect_reads
from contract_court.simulation.postgres_mentions import mentions
from contract_court.simulation.postgres_refreshes import of_lagging_reads, of_refreshes
from contract_court.simulation.postgres_transactions import batches_of
from contract_court.simulation.postgres_writes import renamed_tables, successors, written
from contract_court.simulation.rehearsal import Rehearsal, RehearsalRequest
from contract_court.simulation.source_catalog import SourceCatalog
from contract_court.sql.relations import Relation, Table, quote


@dataclass
class SqlMigration:
    """Files of SQL as one migration of a scratch database. `passed_over` is filled in by running it.

    `schemas` are searched for bare names after those of the database's own search path.
    """

    files: Sequence[Sequence[Batch]]
    schemas: Sequence[str]
    passed_over: list[Statement] = field(default_factory=list)

    @property
    def statements(self) -> tuple[Statement, ...]:
        return tuple(each for file in self.files for batch in file for each in batch.statements)

    def __call__(self, database: ScratchDatabase) -> None:
        path = search_path(database, self.schemas)
        self.passed_over = [each for file in self.files for each in run_batches(database, file, path)]


def rehearse_on_postgres(sandbox: Sandbox, source: SourceCatalog, request: RehearsalRequest) -> Rehearsal:
    """Raises MigrationError where Postgres refuses, and PostgresUnavailableError where it can't be asked."""
    assert isinstance(sandbox, PostgresSandbox)
    for change in (*request.earlier, *request.changes):
        if change.dialect != sandbox.dialect:
            raise PostgresUnavailableError(
                f"It is read as {change.dialect}, which Postgres can't run",
                file=change.path,
                remedy="If it is Postgres's SQL, set `dialect: postgres`. Otherwise use --engine duckdb.",
            )
    schemas = searched_schemas(source)
    earlier = request.earlier[::-1] if request.undo_earlier else request.earlier
    prelude = SqlMigration([batches_of(change, request.undo_earlier) for change in earlier], schemas)
    migration = SqlMigration([batches_of(change) for change in request.changes], schemas)
    texts = [each.sql for each in (*prelude.statements, *migration.statements)]
    bodies = [function.bodies for function in sandbox.original.catalog.functions.values()]
    database = re.escape(sandbox.original.site.source.database)
    *prepared, done = sandbox.rehearse(
        [prelude, migration] if earlier else [migration],
        expected=mentions(texts, sandbox.original.catalog).named,
        named=any(re.search(rf"(?i)(?<![\w$]){database}(?![\w$])", text) for text in (*texts, *bodies)),
    )
    return observed(sandbox, source, request, prepared, done, migration.statements, migration.passed_over)


def observed(
    sandbox: PostgresSandbox,
    source: SourceCatalog,
    request: RehearsalRequest,
    prepared: Sequence[Migrated],
    done: Migrated,
    statements: Sequence[Statement] = (),
    passed_over: Sequence[Statement] = (),
    may_write: Collection[int] = (),
) -> Rehearsal:
    """What a migration did, however it was run. `prepared` are the steps that ran before it.

    `may_write` are the tables whose rows it could alter, beyond what its statements show.
    """
    project, old, new = source.project, done.before.catalog, done.after.catalog

    def relation(name: Name) -> Relation:
        return source.known_as(sandbox.relation(name))

    found = mentions([each.sql for each in statements], old, new)
    found.row_writes.update(may_write)
    if found.is_dynamic:
        found.row_writes |= {
            oid for oid in done.touched & old.relations.keys() if not old.relations[oid].is_view
        }
    changed = {*done.changed, *found.row_writes, *(oid for oid, _ in found.value_writes)}
    _refuse_writes_to_models(done, found.named, project.producers, relation, request.changes)
    indirect = indirect_reads(request.models, done, relation)
    read = {r for model in request.models for r in model.inputs} | indirect.reached

    def writes_of(step: Migrated, oids: Collection[int], is_prelude: bool) -> frozenset[Relation]:
        names = written(step, oids, lambda name: relation(name) in read, is_prelude)
        return frozenset(map(relation, names)) - project.producers.keys()

    writes = writes_of(done, changed, False)
    earlier = frozenset(r for step in prepared for r in writes_of(step, step.changed, True))
    notes = [f"{change.path.name}: {note}" for change in request.changes for note in change.notes]
    empty = (change for change in request.changes if not change.up and not change.command)
    notes += [f"{change.path.name}: there are no statements to run." for change in empty]
    if passed_over:
        places = ", ".join(f"line {each.line}" for each in passed_over[:5])
        notes.append(f"Statements about roles, owners or publications were passed over ({places}).")
    script = Script(
        statements=tuple(statements),
        reads=frozenset(relation(old.relations[oid].name) for oid in done.touched & old.relations.keys()),
        writes=writes | indirect.redefined.keys(),
        successors=successors(done, relation, request.changes, source.project),
        table_renames={relation(was): relation(now) for was, now in renamed_tables(done).items()},
        widenings=tuple(widenings(done, relation)),
        notes=(*notes, *sandbox.notes),
        untranslated=(
            *blind_spots(done, found, statements, passed_over, relation, project),
            *of_refreshes(sandbox, done, relation, read - project.producers.keys()),
            *of_lagging_reads(sandbox, done, found, relation),
        ),
        future_risks=tuple(future_risks(done, relation)),
        value_writes=frozenset((relation(old.relations[oid].name), name) for oid, name in found.value_writes),
        row_writes=frozenset(relation(old.relations[oid].name) for oid in found.row_writes),
        indirect_reads=indirect.inputs,
        sorts_otherwise=sandbox.original.site.sorts_otherwise,
    )
    script = source.with_skippable_changesets(script, request.changes)
    if request.changes:
        source.refuse_lookalikes(script, request.changes)
    needed = set(request.needs(replace(script, writes=script.writes | earlier))) - indirect.redefined.keys()
    today = dict(source.load(needed - writes - earlier, request.sample))
    today |= _tables(sandbox, sandbox.original, writes | earlier)
    before = {
        r: table
        for r, table in today.items()
        if r not in earlier and (not prepared or (source.catalog[r] and r not in writes))
    }
    before |= _tables(sandbox, done.before, (today.keys() | earlier) - before.keys())
    for each in needed & (writes | earlier) & source.catalog.keys():
        source.columns(each)  # It raises if the role can't read a table that the models need.
    after = {r: table for r, table in before.items() if r not in writes}
    after |= _tables(sandbox, done.after, writes)
    for marker, definitions in indirect.redefined.items():
        for tables, database, text in zip(
            (before, after), (done.before, done.after), definitions, strict=True
        ):
            tables[marker] = _definition(sandbox, database, text)
    return Rehearsal(script, today, before, after, sandbox.engine, earlier)


def _tables(
    sandbox: PostgresSandbox, database: ScratchDatabase, relations: Iterable[Relation]
) -> dict[Relation, Table]:
    """Those of the relations that the database has."""
    found = {r: sandbox.find(database.catalog, r) for r in sorted(relations, key=lambda r: r.key)}
    return {r: sandbox.table(database, each) for r, each in found.items() if each}


def _definition(sandbox: PostgresSandbox, database: ScratchDatabase, text: str) -> Table:
    built = sandbox.build_in(database, f"SELECT $court${text}$court$::text AS definition", {})
    if isinstance(built, Failure):
        raise CourtError(f"The scratch server failed: {built.message}", remedy="Run this again.")
    return built


def _refuse_writes_to_models(
    done: Migrated,
    named: Collection[int],
    producers: Mapping[Relation, Model],
    relation: Callable[[Name], Relation],
    changes: Sequence[Change],
) -> None:
    """dbt's next run undoes a write to its table, unless that keeps history. Its views may be dropped."""
    for oid in sorted(done.changed & done.before.catalog.relations.keys()):
        model = producers.get(relation(done.before.catalog.relations[oid].name))
        if model and (oid in named or (model.step is not None and not _only_follows_a_type(done, oid))):
            raise MigrationError(
                f"{model.relation} is built by the dbt model {model.name}",
                file=changes[-1].path,
                remedy="Change the model instead, and measure that with --state.",
            )


def _only_follows_a_type(done: Migrated, oid: int) -> bool:
    """Whether the table has the columns that it had, of which one has an altered type."""
    was, now = (each.catalog.relations.get(oid) for each in (done.before, done.after))
    if was is None or now is None or (was.name, was.file) != (now.name, now.file):
        return False
    old, new = ([(a.number, a.name, a.type_oid, a.modifier) for a in each.attributes] for each in (was, now))
    return old == new and was.shape != now.shape


def searched_schemas(source: SourceCatalog) -> list[str]:
    histories = [r.schema for r in source.catalog if r.name.lower() in HISTORY_TABLES]
    return [*histories, *(each.relation.schema for each in source.project.sources)]


def search_path(database: ScratchDatabase, schemas: Sequence[str]) -> str:
    """A migration tool is often told its schema outside the file, so those of dbt's sources are searched too.

    Two of them that share a table's name are left out, as a bare name could mean either.
    """
    own = database.settings["search_path"]
    listed = {name.strip().strip('"') for name in own.split(",")}
    tables: dict[str, set[str]] = {}
    for schema, name in database.catalog.by_name:
        tables.setdefault(schema, set()).add(name)
    others = [schema for schema in dict.fromkeys(schemas) if schema in tables and schema not in listed]
    clear = [a for a in others if all(a == b or tables[a].isdisjoint(tables[b]) for b in others)]
    more = list(map(quote, clear))
    # A new table goes to the first schema, which should be one that is in use.
    return ",".join([own, *more] if listed & tables.keys() else [*more, own]).strip(",")
