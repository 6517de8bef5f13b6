"""What a plan must know of a Postgres table: its triggers, and each column's default and constraints."""

from collections.abc import Collection, Iterable

from contract_court.contracts.plan.sync import ColumnRules, TableRules
from contract_court.engines.protocol import Sandbox
from contract_court.simulation.run import SimulationRun
from contract_court.sql.relations import Relation

_ON_UPDATE = 16  # A bit of pg_trigger.tgtype.
_TRIGGERS = f"""
    SELECT tgname::text, tgenabled = 'A' FROM pg_trigger
    WHERE tgrelid = %s AND NOT tgisinternal AND tgenabled IN ('O', 'A') AND tgtype & {_ON_UPDATE} > 0
    ORDER BY 1
"""
_COLUMNS = """
    SELECT attname::text, format_type(atttypid, atttypmod),
        EXISTS (SELECT FROM pg_depend JOIN pg_class ON pg_class.oid = objid AND relkind = 'S'
                WHERE refobjid = attrelid AND refobjsubid = attnum AND deptype = 'a'),
        ARRAY(SELECT DISTINCT nspname || '.' || relname FROM pg_depend
              JOIN pg_rewrite ON pg_rewrite.oid = objid AND classid = 'pg_rewrite'::regclass
              JOIN pg_class ON pg_class.oid = ev_class AND relkind IN ('v', 'm')
              JOIN pg_namespace ON pg_namespace.oid = relnamespace
              WHERE refobjid = attrelid AND refobjsubid = attnum ORDER BY 1)
    FROM pg_attribute WHERE attrelid = %s AND attnum > 0 AND NOT attisdropped
"""


def table_rules(run: SimulationRun, tables: Collection[str]) -> dict[str, TableRules]:
    """By table. One is left out if this run shows nothing of it, as when its source is no Postgres."""
    wanted = [relation for relation in run.applied.before if str(relation) in tables]
    if not run.applied.rehearsed_on.startswith("postgres"):
        objects = run.applied.script.objects
        fired = [trigger for trigger in objects.triggers if trigger.enabled and "UPDATE" in trigger.events]
        return {
            str(relation): TableRules(
                triggers={t.name: False for t in fired if t.table == relation and t.function}
            )
            for relation in wanted
            if objects.complete
        }
    return postgres_rules(run.runner.sandbox, wanted, set(map(str, run.applied.selection.project.producers)))


def postgres_rules(
    sandbox: Sandbox, wanted: Iterable[Relation], built: Collection[str]
) -> dict[str, TableRules]:
    """From a scratch Postgres, and none from another sandbox. `built` names dbt's own views."""
    if sandbox.dialect != "postgres":
        return {}
    # Imported here, as it needs the postgres extra.
    from contract_court.engines.postgres.sandbox import PostgresSandbox

    assert isinstance(sandbox, PostgresSandbox)
    database, found = sandbox.original, {}
    for relation in wanted:
        if (table := sandbox.find(database.catalog, relation)) is None:
            continue
        facts = {name: rest for name, *rest in database.connection.execute(_COLUMNS, (table.oid,))}
        columns = {}
        for column in table.attributes:
            type_, owns_sequence, views = facts[column.name]
            lost = (r.name for r in table.rules if r.kind != "trigger" and column.number in r.columns)
            columns[column.name] = ColumnRules(
                type_,
                "" if column.is_generated else column.default,
                column.not_null,
                owns_sequence,
                tuple(lost),
                tuple(view for view in views if view not in built),
            )
        found[str(relation)] = TableRules(columns, dict(database.connection.execute(_TRIGGERS, (table.oid,))))
    return found
