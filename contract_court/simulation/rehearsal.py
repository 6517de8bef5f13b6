"""A migration, executed on a throwaway copy of the source."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass

from contract_court.engines.protocol import RefusingSandbox, Statement, TranslatingSandbox
from contract_court.migrations.change import Change, Script
from contract_court.project.graph import Model
from contract_court.simulation.earlier_gaps import with_earlier_gaps
from contract_court.simulation.preloading import preloading
from contract_court.simulation.query_runner import QueryRunner
from contract_court.simulation.source_catalog import SourceCatalog
from contract_court.sql.relations import Relation, Table

# These load while the engine copies and migrates.
_LATER_STAGES = ("contract_court.simulation.pipeline", "contract_court.engines.duck.rowwise")


@dataclass(frozen=True)
class RehearsalRequest:
    """What to execute. The changes hold their statements as written: translating is the engine's choice.

    `earlier` bring the source to the state that `changes` start from; with `undo_earlier`, their down
    sections do. `needs` is told what the migration touches, and names the further tables to hand back.
    `sample` is the share of rows to read. `models` are those whose functions and views may matter.
    `columns` is told the same, and lists the tables of which only some columns are needed.
    """

    changes: Sequence[Change]
    needs: Callable[[Script], Collection[Relation]]
    earlier: Sequence[Change] = ()
    undo_earlier: bool = False
    sample: float | None = None
    models: Sequence[Model] = ()
    columns: Callable[[Script], Mapping[Relation, frozenset[str]]] = lambda _: {}


@dataclass(frozen=True)
class Rehearsal:
    """`today` is the source as it was read, `before` as the changes find it, `after` as they leave it.

    `script` says what they touched, and `prepared` which tables the earlier changes wrote.
    `engine` is the name and version of what ran them.
    """

    script: Script
    today: Mapping[Relation, Table]
    before: Mapping[Relation, Table]
    after: Mapping[Relation, Table]
    engine: str
    prepared: frozenset[Relation] = frozenset()


def rehearse(runner: QueryRunner, source: SourceCatalog, request: RehearsalRequest) -> Rehearsal:
    """Raises MigrationError where production would refuse the migration."""
    if isinstance(runner.sandbox, TranslatingSandbox):
        return _rehearse_translated(source, request)
    # Imported here, as they need the postgres extra.
    from contract_court.simulation.postgres_command import rehearse_with_command
    from contract_court.simulation.postgres_rehearsal import rehearse_on_postgres

    # After a down section the history still records the migration, so its tool would not run it.
    undoes = request.undo_earlier and request.earlier
    if not undoes and any(change.command for change in (*request.earlier, *request.changes)):
        return rehearse_with_command(runner.sandbox, source, request)
    return rehearse_on_postgres(runner.sandbox, source, request)


def _rehearse_translated(source: SourceCatalog, request: RehearsalRequest) -> Rehearsal:
    """The sandbox ends up sealed."""
    sandbox = source.translating
    prelude = source.translate(request.earlier, down=request.undo_earlier)
    # An earlier change may run nothing and still leave a trigger or a function behind.
    follows = bool(request.earlier)
    if follows:
        # The changes can be translated only once the prelude has run, which is after the source is let go.
        script = Script(writes=source.mentioned_by(request.changes) | prelude.writes)
    else:
        script = source.translate(request.changes)
    wanted = {*request.needs(script), *script.reads, *script.writes, *prelude.reads}
    # Until it is translated, a change may yet write any table, through a trigger or a cascade.
    columns = {} if follows else request.columns(script)
    with preloading(_LATER_STAGES):
        today = source.load(wanted, request.sample, script.writes, columns)
        source.seal()
        before = _execute(sandbox, prelude, today)
        if follows:
            script = source.translate(request.changes, tables=before)
        after = _execute(sandbox, script, before)
    is_native = all(change.runs_on_the_warehouse for change in (*request.earlier, *request.changes))
    if is_native and isinstance(sandbox, RefusingSandbox) and not request.undo_earlier:
        tables = script.reads | script.writes | prelude.reads | prelude.writes
        sandbox.require_accepted(_as_written(request.earlier), _as_written(request.changes), tables)
    script = with_earlier_gaps(script, prelude, before, after)
    return Rehearsal(script, today, before, after, sandbox.engine, prelude.writes)


def _as_written(changes: Sequence[Change]) -> list[Statement]:
    return [
        Statement(statement.text, str(change.path), statement.line)
        for change in changes
        for statement in change.up
    ]


def _execute(
    sandbox: TranslatingSandbox, script: Script, tables: Mapping[Relation, Table]
) -> Mapping[Relation, Table]:
    if not script.statements:
        return tables
    named = {relation: tables[relation] for relation in (script.reads | script.writes) & tables.keys()}
    untouched = {relation: table for relation, table in tables.items() if relation not in named}
    return {**untouched, **sandbox.migrate(script.statements, named, script.writes)}
