"""Adding and dropping constraints, and noticing when a CHECK's list of values grows."""

from dataclasses import replace

from sqlglot import exp

from contract_court.errors import MigrationError, UntranslatableError
from contract_court.migrations.translation import cautions, expressions, screening
from contract_court.migrations.translation.added_constraints import (
    AddedCheck,
    AddedForeignKey,
    AddedUniqueKey,
)
from contract_court.migrations.translation.cursor import Cursor
from contract_court.migrations.translation.definitions import Constraint, index_keys
from contract_court.migrations.translation.state import TranslationState
from contract_court.migrations.translation.tracked import (
    AddedConstraint,
    Formula,
    TrackedColumn,
    TrackedTable,
)
from contract_court.sql.dialects import traits
from contract_court.sql.relations import quote


def add(
    state: TranslationState, table: TrackedTable, written: Constraint, column: TrackedColumn | None = None
) -> None:
    """`column` is the one that the constraint was written on, if any."""
    if written.kind != "CHECK" and not traits(state.dialect).enforces_keys:
        state.note(f"{state.dialect} does not enforce a {written.kind}, so it is passed over.")
        return
    try:
        added = _added_constraint(state, table, written, column)
    except UntranslatableError as error:
        state.note(f"a {written.kind} changes no row, and this one is not checked. {error.cause}.")
        return
    if added is None:
        return
    if isinstance(added, AddedCheck):
        _notice_widening(state, table, added)
    if isinstance(added, AddedUniqueKey) and added.primary and state.rows_are_known:
        for key in added.columns:
            state.alter(table, f"ALTER COLUMN {quote(key.name)} SET NOT NULL")
    if written.validated:
        table.constraints.append(added)
        state.require(table, added)
    else:
        table.lifted_constraints.append(added)


def validate(state: TranslationState, table: TrackedTable, name: str) -> None:
    added = next(
        (added for added in reversed(table.lifted_constraints) if added.name.lower() == name.lower()), None
    )
    if added is None:
        state.note(f"the constraint {name} is not defined here, so its validation is not checked.")
        return
    table.constraints.append(added)
    state.require(table, added)


def drop(state: TranslationState, table: TrackedTable, name: str, is_index: bool = False) -> None:
    objects = state.objects
    keys = (k for k in objects.foreign_keys if (k.child, k.name.lower()) != (table.relation, name.lower()))
    state.objects = replace(objects, foreign_keys=tuple(keys))
    if not lift(table, name):
        if not is_index or cautions.NAMES_A_UNIQUE_KEY.search(name):
            table.dropped_constraints.append(name.lower())
        state.alter(table, f"DROP CONSTRAINT {quote(name)}")


def drop_index(state: TranslationState, name: str, table: TrackedTable | None) -> None:
    """Only a unique one matters. Where the source doesn't list them, its name has to show that."""
    if [each for each in state.names.tracked if lift(each, name)]:
        return
    relation, _ = state.objects.unique_keys.get(name.lower(), (None, ()))
    if relation is None and not state.objects.complete and cautions.NAMES_A_UNIQUE_KEY.search(name):
        named = [r for r in state.names.relations if f"_{r.key[2]}_" in f"_{name.lower()}_"]
        relation = table.relation if table else max(named, key=lambda r: len(r.name), default=None)
    if relation is not None and relation in state.names.relations:
        drop(state, state.names.at(relation), name)


def lift(table: TrackedTable, name: str) -> bool:
    """Stop checking a constraint that the script added. Says whether there was one."""
    named = [added for added in table.constraints if added.name.lower() == name.lower()]
    table.constraints = [added for added in table.constraints if added.name.lower() != name.lower()]
    table.lifted_constraints += named
    return bool(named)


def create_unique_index(cursor: Cursor, state: TranslationState) -> None:
    cursor.accept("CONCURRENTLY")
    cursor.accept("IF NOT EXISTS")
    name = "" if cursor.at("ON") else cursor.dotted()[-1]
    cursor.expect("ON")
    cursor.accept("ONLY")
    table = state.names.table(cursor.dotted())
    if cursor.accept("USING"):
        cursor.name()
    keys = index_keys(cursor)
    options = cursor.until("WHERE")
    options.until("NULLS NOT DISTINCT")
    condition = cursor.text() if cursor.accept("WHERE") else ""
    add(state, table, Constraint("UNIQUE", name, keys, condition, nulls_distinct=options.done))


def unique_keys(state: TranslationState, table: TrackedTable) -> list[tuple[TrackedColumn, ...]]:
    """The table's plain keys: the script's, with the primary one first, and then the source's."""
    added = [added for added in table.constraints if isinstance(added, AddedUniqueKey) and not added.where]
    keys = [added.columns for added in sorted(added, key=lambda added: not added.primary)]
    by_origin = {column.origin.lower(): column for column in table.columns if column.origin}
    for names in state.names.source.constraints(table.origin).unique if table.origin else ():
        if all(name.lower() in by_origin for name in names):
            keys.append(tuple(by_origin[name.lower()] for name in names))
    return keys


def _added_constraint(
    state: TranslationState, table: TrackedTable, written: Constraint, column: TrackedColumn | None
) -> AddedConstraint | None:
    def formula(sql: str) -> Formula:
        return table.formula(screening.value(sql, state, table))

    if written.kind == "CHECK":
        check = AddedCheck(written.name, formula(written.condition))
        return replace(check, name=check.name or _default_name(table, check, "check"))
    keys = (table.formula(column.reference()),) if column else tuple(map(formula, written.keys))
    if not keys:
        return None
    primary = written.kind == "PRIMARY KEY"
    where = formula(written.condition) if written.condition else None
    key = AddedUniqueKey(written.name, keys, where, primary, written.nulls_distinct)
    if written.kind == "FOREIGN KEY":
        return _foreign_key(state, written, written.name or _default_name(table, key, "fkey"), key.columns)
    default = f"{table.relation.name}_pkey" if primary else _default_name(table, key, "key")
    return replace(key, name=key.name or default)


def _foreign_key(
    state: TranslationState, written: Constraint, name: str, columns: tuple[TrackedColumn, ...]
) -> AddedForeignKey | None:
    parent = state.names.table(written.parent)
    theirs = tuple(parent.column(expressions.value(key, state).name) for key in written.parent_keys)
    theirs = theirs or next(iter(unique_keys(state, parent)), ())
    if not theirs:
        state.note(f"the key of {parent.relation} is not known, so the reference to it is not checked.")
        return None
    if len(theirs) != len(columns):
        raise MigrationError("The two sides of the foreign key differ in length", remedy="Mend it.")
    return AddedForeignKey(name, columns, parent, theirs, written.on_delete, written.follows_updates)


def _default_name(table: TrackedTable, added: AddedConstraint, suffix: str) -> str:
    """What Postgres calls an unnamed constraint, which is how a later statement drops it."""
    return "_".join((table.relation.name, *(column.name for column in added.columns), suffix))


def _notice_widening(state: TranslationState, table: TrackedTable, check: AddedCheck) -> None:
    admitted = _admitted(check.condition.expression)
    if not admitted or len(check.columns) != 1 or not (table.dropped_constraints or table.lifted_constraints):
        return
    (column,) = check.columns
    if column.origin is None:
        return
    earlier = [
        added.condition.expression
        for added in table.lifted_constraints
        if isinstance(added, AddedCheck) and added.columns == check.columns
    ]
    old = next(filter(None, map(_admitted, [*_source_checks(state, table, column.origin), *earlier])), ())
    column.new_values = tuple(value for value in admitted if value not in old)
    column.knows_old_values = bool(old)


def _source_checks(state: TranslationState, table: TrackedTable, column: str) -> list[exp.Expr]:
    checks = []
    for text in state.names.source.constraints(table.origin).checks if table.origin else ():
        try:
            check = expressions.parse(text, "duckdb")
        except MigrationError:
            continue  # The old list stays unknown, which the widening says.
        if {node.name.lower() for node in check.find_all(exp.Column)} == {column.lower()}:
            checks.append(check)
    return checks


def _admitted(condition: exp.Expr) -> tuple[str, ...]:
    """The strings in `c IN (...)`, `c = ANY (ARRAY[...])` or `c = 'a' OR c = 'b'`."""
    tests = list(condition.find_all(exp.Predicate, exp.Not))
    if not tests or not all(isinstance(test, exp.In | exp.EQ | exp.Any | exp.Is) for test in tests):
        return ()
    literals = condition.find_all(exp.Literal, bfs=False)
    return tuple(dict.fromkeys(literal.name for literal in literals if literal.is_string))
