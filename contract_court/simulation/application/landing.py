"""The landing: what the warehouse's tables hold once the loader has synced a rehearsed migration."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from contract_court.engines.protocol import TranslatingSandbox
from contract_court.landing.dlt_schema import VERSION_TABLE, LoadSettings, load_settings_of
from contract_court.landing.doubts import Doubts
from contract_court.landing.sync import Sync, SyncedTable, new_table, synced, without_recent_rows
from contract_court.landing.transfer import LandingError, derived, fetched
from contract_court.migrations.change import Script, Untranslated
from contract_court.simulation.application.database import Application
from contract_court.simulation.application.names import LandedNames
from contract_court.simulation.application.rehearsal import ApplicationRehearsal, RehearsedTable
from contract_court.simulation.effects import MigratedSource
from contract_court.simulation.query_runner import QueryRunner
from contract_court.simulation.rehearsal import Rehearsal, RehearsalRequest
from contract_court.simulation.results import Effect, Landing, SourceSummary
from contract_court.simulation.source_catalog import SourceCatalog
from contract_court.sql.relations import Relation, Table, quote

Tables = Mapping[Relation, Table]
Observe = Callable[[Script, Tables], MigratedSource]


@dataclass
class _Synced:
    """The landed tables without and with a migration.

    Where the loader keeps an old name, `followed` holds the table as a model that follows the rename sees it,
    and `moot` the doubts that such a model is clear of.
    """

    before: dict[Relation, Table]
    after: dict[Relation, Table]
    followed: dict[Relation, Table] = field(default_factory=dict)
    doubts: list[Untranslated] = field(default_factory=list)
    moot: list[Untranslated] = field(default_factory=list)


@dataclass(frozen=True)
class LandedChange:
    """`tables` are the warehouse's, for the passes. `effects` and `summaries` are the application's."""

    tables: Rehearsal
    effects: tuple[Effect, ...]
    summaries: tuple[SourceSummary, ...]
    summary: Landing
    _names: LandedNames
    _synced: _Synced

    def observed(self, observe: Observe, after: Tables) -> MigratedSource:
        """How the landed tables differ, blamed on what the migration does to the application's."""
        script, followed = self.tables.script, self._synced.followed
        migrated = observe(script, after)
        moved = dict(migrated.moved)
        if followed:
            doubts = tuple(part for part in script.untranslated if part not in self._synced.moot)
            tables = {r: table for r, table in after.items() if r not in followed}
            tables |= {script.table_renames.get(r, r): table for r, table in followed.items()}
            seen = observe(replace(script, writes=frozenset(followed), untranslated=doubts), tables)
            moved |= {r: seen.moved.get(r) or seen.states[r] for r in followed}
        states, moved = (
            {r: self._names.attributed(state, r, self.effects) for r, state in each.items()}
            for each in (migrated.states, moved)
        )
        effects = tuple(filter(None, map(self._names.effect, self.effects)))
        return replace(migrated, effects=effects, states=states, moved=moved)

    def in_the_warehouse(
        self, effects: Sequence[Effect], successors: Mapping[str, str]
    ) -> tuple[list[Effect], dict[str, str]]:
        """Effects on the application's tables, and successors by their subject, in the warehouse's names."""
        landed = [(effect, found) for effect in effects if (found := self._names.effect(effect))]
        following = (
            self._names.effect(replace(effect, new_name=successors[effect.subject]))
            for effect, _ in landed
            if effect.subject in successors
        )
        return [found for _, found in landed], {e.subject: e.new_name for e in following if e and e.new_name}

    def for_moved_readers(self, migrated: MigratedSource) -> MigratedSource:
        """The tables without the columns that renames left behind, for an edit that must do without them."""
        renamed = self._synced.followed.keys() - self.tables.script.table_renames.keys()
        return replace(
            migrated,
            states={**migrated.states, **{relation: migrated.moved[relation] for relation in renamed}},
            moved={relation: state for relation, state in migrated.moved.items() if relation not in renamed},
        )


def land(
    application: Application,
    runner: QueryRunner,
    source: SourceCatalog,
    request: RehearsalRequest,
    earlier: ApplicationRehearsal | None,
    rehearsed: ApplicationRehearsal,
) -> LandedChange:
    """`earlier` is the rehearsal of the request's earlier changes, which land first."""
    names, script = _in_the_warehouse(application, source, rehearsed)
    prepared = _in_the_warehouse(application, source, earlier)[1] if earlier else Script()
    written = script.writes | prepared.writes
    records = {replace(relation, name=VERSION_TABLE) for relation in written if names.loader.name == "dlt"}
    both = replace(script, writes=written)
    today = source.load({*request.needs(both), *written}, request.sample, written, request.columns(both))
    versions = source.load(records)
    if isinstance(runner.sandbox, TranslatingSandbox):
        source.seal()

    def sync_of(copy: Relation) -> Sync:
        load = _load_settings(runner, versions.get(replace(copy, name=VERSION_TABLE)), copy)
        return Sync(
            runner, names.loader, load, application.settings.what_if_share, application.config.instant
        )

    def undoing(copy: Relation) -> Sync:
        """A down section shows how things were, and is no change that the loader sees."""
        return replace(sync_of(copy), loader=replace(names.loader, keeps_columns=False, on_retype="follows"))

    start = _Synced(dict(today), dict(today))
    if earlier:
        start = _sync_all(undoing if request.undo_earlier else sync_of, earlier, prepared, today)
    done = _sync_all(sync_of, rehearsed, script, start.after)
    script = replace(script, untranslated=(*script.untranslated, *done.doubts))
    owners = {each.relation: each.owner for each in source.project.sources}
    return LandedChange(
        Rehearsal(script, today, done.before, done.after, rehearsed.engine, prepared.writes),
        tuple(rehearsed.effects),
        tuple(
            replace(summary, owner=owners.get(rehearsed.landed.get(table, table), ""))
            for table, summary in rehearsed.summaries.items()
        ),
        _summary(names, rehearsed),
        names,
        done,
    )


def _in_the_warehouse(
    application: Application, source: SourceCatalog, rehearsed: ApplicationRehearsal
) -> tuple[LandedNames, Script]:
    script, table_map = rehearsed.script, application.table_map
    read = {table: copy for table, copy in rehearsed.landed.items() if copy in application.read_tables}
    touched = {*script.writes, *(risk.table for risk in script.future_risks)}
    touched.update(widening.table for widening in script.widenings)
    touched.update(table for part in script.untranslated for table, _ in part.columns)
    copies = {read[table] for table in touched & read.keys()} & source.catalog.keys()
    names = LandedNames(table_map.loader, read, {copy: source.columns(copy) for copy in copies})
    targets = {read[old]: table_map.target(new) for old, new in script.table_renames.items() if old in read}
    return names, names.script(script, rehearsed.effects, {old: new for old, new in targets.items() if new})


def _load_settings(runner: QueryRunner, versions: Table | None, copy: Relation) -> LoadSettings:
    with suppress(LandingError):
        if versions:
            rows = fetched(runner, lambda t: f'SELECT "schema" FROM {t} ORDER BY inserted_at DESC', versions)
            return load_settings_of(copy.name, (str(text) for (text,) in rows))
    return LoadSettings()


def _sync_all(
    sync_of: Callable[[Relation], Sync], rehearsed: ApplicationRehearsal, script: Script, tables: Tables
) -> _Synced:
    done = _Synced(dict(tables), dict(tables))
    statements = [statement.sql for statement in script.statements]
    for table, found in rehearsed.tables.items():
        copy = rehearsed.landed[table]
        doubts = Doubts(sync_of(copy), table, copy)
        is_renamed = (
            table in rehearsed.script.table_renames and table not in rehearsed.script.table_renames.values()
        )
        try:
            _sync_table(doubts, found, is_renamed, script.table_renames.get(copy), statements, done)
        except LandingError as error:
            done.doubts.append(doubts.of_failure(str(error)))
    return done


def _sync_table(
    doubts: Doubts,
    found: RehearsedTable,
    is_renamed: bool,
    new_copy: Relation | None,
    statements: Sequence[str],
    done: _Synced,
) -> None:
    """`new_copy` is where a renamed table lands from now on."""
    sync, copy = doubts.sync, doubts.landed
    landed = done.before.get(copy)
    if landed and (found.change is None or is_renamed):
        del done.after[copy]
        if sync.loader.keeps_columns:
            done.after[copy] = without_recent_rows(sync, landed)
            done.doubts.append(doubts.of_lost_table())
            done.moot.append(doubts.of_lost_table())
    if found.change is None or found.written is None or (is_renamed and not new_copy):
        return
    if is_renamed and new_copy and landed:
        # A new table is loaded in full, so it has no old columns.
        fresh = replace(sync, loader=replace(sync.loader, keeps_columns=False, on_retype="follows"))
        done.after[new_copy] = synced(fresh, found.change, found.written, landed).after
        if sync.loader.keeps_columns:
            done.followed[copy] = done.after[new_copy]
        return
    if landed is None and copy in done.after:
        return  # It is the new name of a renamed table.
    table = synced(sync, found.change, found.written, landed or new_table(sync))
    done.after[copy] = table.after
    if landed:
        done.before[copy] = table.before
        own = list(doubts.of_sync(found.change, table, statements))
        done.doubts += own
        if old_names := _left_by_renames(found, table):
            listed = ", ".join(quote(c.name) for c in table.after.columns if c.name not in old_names)
            done.followed[copy] = derived(
                sync.warehouse, lambda name: f"SELECT {listed} FROM {name}", table.after
            )
            done.moot += [part for part in own if any(name in old_names for _, name in part.columns)]


def _left_by_renames(found: RehearsedTable, table: SyncedTable) -> set[str]:
    """The kept columns whose values go to another name from now on."""
    renamed = (table.stored.get(old) for old in (found.change.renames if found.change else ()))
    return {column.name for column in renamed if column} & {c.name for c in table.columns if c.is_emptied}


def _summary(names: LandedNames, rehearsed: ApplicationRehearsal) -> Landing:
    written = sorted(rehearsed.script.writes & rehearsed.landed.keys(), key=lambda relation: relation.key)
    return Landing(
        names.loader.name,
        names.loader.keeps_columns,
        {str(table): str(rehearsed.landed[table]) for table in written},
    )
