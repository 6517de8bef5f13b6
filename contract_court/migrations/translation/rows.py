"""UPDATE, DELETE, TRUNCATE and MERGE, and what follows any change to a table's rows."""

from collections.abc import Collection
from dataclasses import dataclass

from sqlglot import exp

from contract_court.errors import MigrationError
from contract_court.migrations.translation import cascades, columns, expressions
from contract_court.migrations.translation.cursor import Cursor
from contract_court.migrations.translation.expressions import spell
from contract_court.migrations.translation.passed_over import OUR_LIMIT
from contract_court.migrations.translation.state import TranslationState
from contract_court.migrations.translation.tracked import (
    Derivation,
    TrackedColumn,
    TrackedTable,
    operand,
    size,
)
from contract_court.sql.relations import quote
from contract_court.sql.translation import arithmetic
from contract_court.sql.translation.text import array_literal

_LONGEST_ASSIGNMENT = 20_000

Assignments = dict[TrackedColumn, exp.Expr]


@dataclass(frozen=True)
class _Target:
    """The table that a statement writes to. `joined` is the FROM clause that it is part of, if any."""

    table: TrackedTable
    alias: str
    joined: exp.Expr | None = None


def update(tree: exp.Update, state: TranslationState) -> None:
    others = tree.args["from_"].this if tree.args.get("from_") else None
    if state.family == "tsql" and others and _named(others, tree.this.name):
        # T-SQL names the target a second time, in FROM.
        name = tree.this.name
        tree.set("this", others)
        tree.set("from_", None)
    else:
        name = next((pair.this.text("table") for pair in tree.expressions if isinstance(pair, exp.EQ)), "")
    target = _target(expressions.translate(tree, state), name, state)
    values = assignments(tree.expressions, target.table, state, target.alias, in_turn=not target.joined)
    _follow_update(target, values, tree)
    if target.joined:
        chosen = [exp.alias_(value, column.name, quoted=True) for column, value in values.items()]
        pairs = ", ".join(f"{quote(column.name)} = chosen.{quote(column.name)}" for column in values)
        sql = (
            f"UPDATE {target.table.relation.sql()} AS target SET {pairs} "
            f"FROM ({_chosen_rows(tree, target, chosen)}) AS chosen WHERE target.rowid = chosen.court_row"
        )
    else:
        tree.set("expressions", [assignment(column, value) for column, value in values.items()])
        sql = spell(tree)
    write(state, target.table, sql, updated=values)


def delete(tree: exp.Delete, state: TranslationState) -> None:
    listed = tree.args.get("tables") or []
    if len(listed) > 1:
        raise MigrationError("This DELETE has several targets", remedy="Write one for each table.")
    name = listed[0].name if listed else ""
    tree.set("this", tree.this or next(iter(listed), None))
    tree.set("tables", None)
    target = _target(expressions.translate(tree, state), name, state)
    if target.joined:
        sql = f"DELETE FROM {target.table.relation.sql()} WHERE rowid IN ({_chosen_rows(tree, target, [])})"
    else:
        sql = spell(tree)
    write(state, target.table, sql, "DELETE")


def truncate(cursor: Cursor, state: TranslationState) -> None:
    cursor.accept("TABLE")
    cursor.accept("IF EXISTS")
    emptied, follows_keys = [], False
    for item in cursor.items():
        item.accept("ONLY")
        emptied.append(state.names.table(item.dotted()))
        item.accept("RESTART IDENTITY", "CONTINUE IDENTITY")
        follows_keys = item.accept("CASCADE", "RESTRICT") == "CASCADE"
        item.finish()
    if follows_keys and not state.objects.complete:
        raise MigrationError(
            "TRUNCATE ... CASCADE empties other tables by foreign keys that the source doesn't show",
            remedy=OUR_LIMIT,
        )
    for table in cascades.emptied_with(state, emptied) if follows_keys else emptied:
        write(state, table, f"DELETE FROM {table.relation.sql()}", "TRUNCATE")


def merge(tree: exp.Merge, state: TranslationState) -> None:
    target = _target(expressions.translate(tree, state), "", state)
    updated: list[TrackedColumn] = []
    for action in tree.find_all(exp.Update):
        if any(pair.is_star for pair in action.expressions) or isinstance(action.expressions, exp.Star):
            action.set("expressions", None)
            updated += target.table.columns
        elif action.expressions:
            values = assignments(action.expressions, target.table, state, target.alias, in_turn=False)
            action.set("expressions", [assignment(column, value) for column, value in values.items()])
            for column, value in values.items():
                inputs = target.table.derive(value, target.alias).inputs
                column.derivation = Derivation(inputs | column.derivation.inputs)
            updated += values
        else:
            updated += target.table.columns
    actions = [when.args["then"] for when in tree.find_all(exp.When)]
    events = ["INSERT"] * any(isinstance(action, exp.Insert) for action in actions)
    events += ["DELETE"] * any(action.name.upper() == "DELETE" for action in actions)
    write(state, target.table, spell(tree), *events, updated=updated)


def write(
    state: TranslationState,
    table: TrackedTable,
    sql: str,
    *events: str,
    updated: Collection[TrackedColumn] = (),
) -> None:
    """Run a statement that changes rows. `events` are any of INSERT, DELETE and TRUNCATE."""
    cascades.record_write(state, table, events, updated)
    state.run(sql, table)
    for column in table.columns:
        columns.regenerate(state, table, column)
    state.unverified.setdefault(table, state.line)
    for child, _ in cascades.references_to(state, table):
        state.unverified.setdefault(child, state.line)
    if "DELETE" in events:
        _cascade(state, table)


def assignments(
    pairs: list[exp.Expr], table: TrackedTable, state: TranslationState, alias: str, in_turn: bool
) -> Assignments:
    """The new value of each column, over the old row. With `in_turn` MySQL's later ones see the earlier."""
    values: Assignments = {}
    types = expressions.column_types(table)
    for name, value in _unpacked(pairs):
        if name.text("table").lower() not in ("", alias.lower(), table.relation.name.lower()):
            raise MigrationError("This UPDATE has several targets", remedy="Write one for each table.")
        column = table.column(name.name)
        if column in values and state.family != "mysql":
            raise MigrationError(f"{column.name} is assigned twice", remedy="Keep one assignment.")
        if in_turn and state.family == "mysql":
            value = _after(values, value, table)
        value = array_literal(value, column.type, state.dialect)
        values[column] = arithmetic.narrowed(value, column.type, state.dialect, types)
    if not values:
        raise MigrationError("This UPDATE sets nothing", remedy="Mend the statement.")
    return values


def assignment(column: TrackedColumn, value: exp.Expr) -> exp.EQ:
    return exp.EQ(this=column.reference(), expression=value.copy())


def _unpacked(pairs: list[exp.Expr]) -> list[tuple[exp.Expr, exp.Expr]]:
    """`SET (a, b) = (1, 2)` and `SET (a, b) = (SELECT ...)` as two assignments. A list may have one name."""
    found: list[tuple[exp.Expr, exp.Expr]] = []
    for pair in pairs:
        names, values = ([pair.left], [pair.right]) if isinstance(pair, exp.EQ) else ([pair], [])
        if values and isinstance(names[0], exp.Tuple | exp.Paren):
            names, row = names[0].expressions or [names[0].this], values[0].unnest()
            values = row.expressions
            if isinstance(row, exp.Select):
                values = [row.select(value.copy(), append=False).subquery() for value in values]
        if len(names) != len(values) or not all(isinstance(name, exp.Column) for name in names):
            raise MigrationError("An assignment can't be read", remedy="Write each as: column = value")
        found += zip(names, (value.copy() for value in values), strict=True)
    return found


def _after(earlier: Assignments, value: exp.Expr, table: TrackedTable) -> exp.Expr:
    def assigned(node: exp.Expr) -> exp.Expr:
        column = table.find(node.name) if isinstance(node, exp.Column) else None
        if column is None or column not in earlier or (node.parent_select and not node.text("table")):
            return node
        stored = columns.stored_as(Derivation(expression=earlier[column]), column.type).expression
        return operand(stored.copy(), node) if stored else node

    value = value.transform(assigned)
    if size(value) > _LONGEST_ASSIGNMENT:
        raise MigrationError("Too many assignments build on each other", remedy="Split the UPDATE.")
    return value


def _target(tree: exp.Expr, name: str, state: TranslationState) -> _Target:
    tree.set("returning", None)
    first = tree.this
    node = (_named(first, name) if first and name else None) or first
    table = expressions.tracked(node, state)
    if table is None:
        raise MigrationError("The statement's target is not a table", remedy="Mend the statement.")
    plain = not first.args.get("joins") and not tree.args.get("limit") and not tree.args.get("order")
    return _Target(table, node.alias_or_name, None if plain else first)


def _named(first: exp.Expr, name: str) -> exp.Expr | None:
    sources = [first, *(join.this for join in first.args.get("joins") or ())]
    return next((node for node in sources if node.alias_or_name.lower() == name.lower()), None)


def _chosen_rows(tree: exp.Expr, target: _Target, values: list[exp.Expr]) -> str:
    """DuckDB's UPDATE and DELETE take no JOIN or LIMIT, so a query picks the rows by their ids."""
    row = exp.alias_(exp.column("rowid", target.alias, quoted=True), "court_row")
    select = exp.Select(expressions=[row, *values], from_=exp.From(this=target.joined))
    for clause in ("with_", "where", "order", "limit"):
        select.set(clause, tree.args.get(clause))
    return spell(select)


def _follow_update(target: _Target, values: Assignments, tree: exp.Update) -> None:
    table, where = target.table, tree.args.get("where")
    derived = {}
    for column, value in values.items():
        derivation = table.derive(value, target.alias)
        if where and not _is_backfill_guard(where.this, column):
            either = exp.case().when(where.this, value).else_(column.reference())
            inputs = derivation.inputs | column.derivation.inputs
            derivation = Derivation(inputs, table.derive(either, target.alias).expression)
        if target.joined or tree.args.get("from_") or isinstance(value, exp.Var):
            derivation = Derivation(derivation.inputs)
        copied = table.find(value.name) if isinstance(value, exp.Column) else None
        same_type = copied is not None and copied.type == column.type
        derived[column] = derivation if same_type else columns.stored_as(derivation, column.type)
    for column, derivation in derived.items():
        column.derivation = derivation


def _is_backfill_guard(condition: exp.Expr, column: TrackedColumn) -> bool:
    """Whether the WHERE leaves out no row: `TRUE`, or `new IS NULL` while the new column is empty."""
    if isinstance(condition, exp.Is) and isinstance(condition.expression, exp.Null):
        is_empty = isinstance(column.derivation.expression, exp.Null)
        return is_empty and condition.this.name.lower() == column.name.lower()
    return spell(condition) in ("TRUE", "1 = 1")


def _cascade(state: TranslationState, parent: TrackedTable) -> None:
    """Carry a DELETE along the foreign keys."""
    for child, key in cascades.followed_keys(state, parent):
        name = f"{child.relation.sql()} AS child"
        if key.on_delete == "SET NULL":
            pairs = ", ".join(f"{quote(column.name)} = NULL" for column in key.columns)
            write(state, child, f"UPDATE {name} SET {pairs} WHERE {key.orphans()}", updated=key.columns)
        else:
            state.cascading.append(parent)
            write(state, child, f"DELETE FROM {name} WHERE {key.orphans()}", "DELETE")
            state.cascading.pop()
