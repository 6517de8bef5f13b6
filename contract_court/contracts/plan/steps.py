"""The expand and retire migrations that carry a contract out, as the user's own tool reads them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from textwrap import wrap

from contract_court.contracts.format.clauses import same, scaled, statements_behind
from contract_court.contracts.format.document import Promise
from contract_court.contracts.plan.spelling import Spelling, cast
from contract_court.contracts.plan.sync import ColumnRules, SyncedColumn, TableRules, backfill
from contract_court.migrations.change import Change
from contract_court.negotiation.sql_words import assigned, statements
from contract_court.negotiation.terms import listed
from contract_court.simulation.results import Effect, EffectKind, Measurement
from contract_court.sql.dialects import traits
from contract_court.sql.relations import quote

_BEHIND_VIEW = "_next"
_COMMENT_WIDTH = 100
_OPENINGS = {
    "dbmate": "-- migrate:up\n",
    "goose": "-- +goose Up\n",
    "liquibase": "--liquibase formatted sql\n--changeset contract-court:{id}{whole}\n",
}
_GOOSE_BLOCK = "-- +goose StatementBegin\n{}-- +goose StatementEnd\n"
_CLOSINGS = {"dbmate": "\n-- migrate:down\n"}


@dataclass(frozen=True)
class PlanSql:
    """Each step's statements. `in_step` says how a column and its successor are kept in agreement.

    `in_the_way` are the views, not dbt's, for which Postgres would refuse the retire step.
    """

    expand: tuple[str, ...]
    retire: tuple[str, ...]
    in_step: str = ""
    in_the_way: tuple[str, ...] = ()


def is_synced(dialect: str, promises: Sequence[Promise], view: bool) -> bool:
    """Whether the plan brings a trigger. That takes Postgres, and values that follow from the old row."""
    return dialect == "postgres" and not view and bool(promises) and all(p.expression for p in promises)


def steps_for(
    change: Change,
    measurement: Measurement,
    effects: Sequence[Effect],
    promises: Sequence[Promise],
    view: bool,
    rules: Mapping[str, TableRules],
) -> PlanSql:
    """The plan's SQL. With no successor there is no expand step, and the change is the retire step."""
    if not promises and change.up_fault:
        return PlanSql(
            (), (f"-- This step is {change.name} itself, which is code. Ship that file as it is.",)
        )
    if not promises:
        return PlanSql((), tuple(passage.text for passage in change.up))
    spelling = Spelling(change.dialect)
    if view:
        return _with_view(spelling, measurement, effects, promises)
    rest = [effect for effect in effects if not any(same(effect.subject, p.subject) for p in promises)]
    dropped = [(p.table, p.column) for p in promises]
    dropped += [(e.table, e.column) for e in rest if e.kind is EffectKind.DROPPED and e.column]
    filled = {name.lower() for p in promises for name in (p.column, p.successor)}
    needed = {
        words
        for effect in rest
        if effect.kind is not EffectKind.DROPPED
        for words in statements_behind(effect, measurement.sql)
        if not assigned(words) or not assigned(words) <= filled  # The expand step has done those.
    }
    pairs = ", ".join(f"{p.successor} = {_value(spelling, p)}" for p in promises)
    plain = PlanSql(
        expand=tuple(sql for promise in promises for sql in _add(spelling, promise)),
        retire=(
            *(passage.text for passage in change.up if not needed.isdisjoint(statements(passage.text))),
            *(
                f"ALTER TABLE {spelling.table(t)} DROP COLUMN {spelling.name(column)}"
                for t, column in dropped
            ),
        ),
        in_step=f"Until the retire step, whatever writes the old column must also set {pairs}, "
        "in the application or in a trigger. Running the UPDATE again catches up.",
    )
    if not is_synced(change.dialect, promises, view):
        return plain
    return _with_triggers(plain, change, measurement, promises, rules)


def _with_triggers(
    plain: PlanSql,
    change: Change,
    measurement: Measurement,
    promises: Sequence[Promise],
    rules: Mapping[str, TableRules],
) -> PlanSql:
    """The expand step is one transaction, so that no write falls between the backfill and the trigger."""
    types = {
        (table.name, column.name): column.type for table in measurement.tables for column in table.columns
    }
    columns = [
        SyncedColumn(
            promise,
            types[promise.table, promise.column],
            [effect for effect in measurement.effects if effect.subject == promise.subject],
            rules.get(promise.table, TableRules()).columns.get(promise.column, ColumnRules()),
        )
        for promise in promises
    ]
    expand = []
    for table in dict.fromkeys(promise.table for promise in promises):
        own = [column for column in columns if column.promise.table == table]
        expand += backfill(table, own, rules.get(table, TableRules()))
        expand += [sql for column in own for sql in column.expand()]
    if change.tool == "plain":  # The other tools open one themselves.
        expand = ["BEGIN", *expand, "COMMIT"]
    pairs = listed([f"{promise.column} and {promise.successor}" for promise in promises])
    said = [f"Until the retire step, a trigger keeps {pairs} in step, whichever is written."]
    if not all(column.rules.type for column in columns):
        said.append("Postgres's catalog was not read, so carry over any default or NOT NULL yourself.")
    if unseen := [promise.table for promise in promises if promise.table not in rules]:
        said.append(f"If {listed(list(dict.fromkeys(unseen)))} has triggers, disable them for the UPDATE.")
    if lost := [name for column in columns for name in column.rules.lost]:
        said.append(f"The retire step drops {listed(lost)} too: give the successor its own before then.")
    retire = [sql for column in columns for sql in column.retire()]
    retire += [*plain.retire, *_on_successors(change, promises)]
    views = tuple(f"the view {view}" for column in columns for view in column.rules.views)
    return PlanSql(tuple(expand), tuple(retire), " ".join(said), views)


def _on_successors(change: Change, promises: Sequence[Promise]) -> list[str]:
    """The migration's statements that only set or drop a default or NOT NULL under a successor's name."""
    names = {promise.successor.lower() for promise in promises}
    return [
        passage.text
        for passage in change.up
        for words in statements(passage.text)[:1]
        if words[0] == "alter"
        and not names.isdisjoint(words)
        and not {"default", "null"}.isdisjoint(words)
        and {"type", "rename", "add", ","}.isdisjoint(words)
    ]


def script(step: Sequence[str], tool: str, id_: str, remarks: Sequence[str]) -> str:
    """A step as the text of a migration file, with the tool's markers and the remarks as comments."""
    comments = "".join(f"-- {line}\n" for remark in remarks for line in wrap(remark, _COMMENT_WIDTH))
    # After a trailing line comment, a semicolon needs a line of its own.
    ends = ["\n;" if "--" in sql.rstrip().rpartition("\n")[2] else ";" for sql in step]
    lines = [f"{sql.rstrip().rstrip(';')}{end}\n" for sql, end in zip(step, ends, strict=True)]
    # goose and Liquibase cut a file at each semicolon that ends a line, even in a function's body.
    has_body = [";\n" in sql.rstrip().rstrip(";") for sql in step]
    if tool == "goose":
        lines = [
            _GOOSE_BLOCK.format(sql) if whole else sql for sql, whole in zip(lines, has_body, strict=True)
        ]
    opening = _OPENINGS.get(tool, "").format(id=id_, whole=" splitStatements:false" * any(has_body))
    return opening + comments + "".join(lines) + _CLOSINGS.get(tool, "")


def _add(spelling: Spelling, promise: Promise, suffix: str = "") -> list[str]:
    table, successor = spelling.table(promise.table, suffix), spelling.name(promise.successor)
    every_row = " WHERE TRUE" if traits(spelling.dialect).update_needs_where else ""
    add = "ADD" if traits(spelling.dialect).family == "tsql" else "ADD COLUMN"
    return [
        f"ALTER TABLE {table} {add} {successor} {spelling.type(promise.type)}",
        f"UPDATE {table} SET {successor} = {_value(spelling, promise)}{every_row}",
    ]


def _value(spelling: Spelling, promise: Promise) -> str:
    return spelling.value(promise.expression or quote(promise.column))


def _with_view(
    spelling: Spelling, measurement: Measurement, effects: Sequence[Effect], promises: Sequence[Promise]
) -> PlanSql:
    """The table steps aside and changes at once. A view under its name serves both old and new columns."""
    expand, retire = [], []
    for table in measurement.tables:
        own = {promise.column: promise for promise in promises if promise.table == table.name}
        if not own:
            continue
        name, aside = spelling.table(table.name), spelling.table(table.name, _BEHIND_VIEW)
        bare = table.name.split(".", 1)[-1]
        served = [
            f"{spelling.value(_restored(own[c.name], c.type, effects))} AS {spelling.name(c.name)}"
            if c.name in own
            else spelling.name(c.name)
            for c in table.columns
        ]
        served += [spelling.name(promise.successor) for promise in own.values()]
        expand.append(_rename(spelling, name, aside, bare + _BEHIND_VIEW))
        for promise in own.values():
            expand += _add(spelling, promise, _BEHIND_VIEW)
            expand.append(f"ALTER TABLE {aside} DROP COLUMN {spelling.name(promise.column)}")
        expand.append(f"CREATE VIEW {name} AS SELECT {', '.join(served)} FROM {aside}")
        retire += [f"DROP VIEW {name}", _rename(spelling, aside, name, bare)]
    in_step = (
        "The view works the old column out from its successor, so the two can't drift. "
        f"Until the retire step, writers use the table whose name ends in {_BEHIND_VIEW}."
    )
    return PlanSql(tuple(expand), tuple(retire), in_step)


def _rename(spelling: Spelling, table: str, full_name: str, bare_name: str) -> str:
    """Some dialects would move a table with a bare new name into the session's schema."""
    needs_schema = traits(spelling.dialect).rename_needs_schema
    return f"ALTER TABLE {table} RENAME TO {full_name if needs_schema else spelling.name(bare_name)}"


def _restored(promise: Promise, old_type: str, effects: Sequence[Effect]) -> str:
    value = quote(promise.successor)
    for effect in effects:
        if effect.subject == promise.subject and effect.kind is EffectKind.RESCALED and effect.factor:
            value = scaled(value, 1 / effect.factor)
    return cast(value, old_type)
