"""Adding and dropping constraints, and noticing when a CHECK's list of values grows."""

from dataclasses import replace

from sqlglot import exp

from contract_court.errors import MigrationError, UntranslatableError
from contract_court.migrations.translation import cautions, expressions, screening
from contract_court.migrations.translation.cursor import Cursor
from contract_court.migrations.translation.definitions import Constraint, index_keys
from contract_court.migrations.translation.draft import Draft
from contract_court.migrations.translation.rules import Check, Reference, Unique
from contract_court.migrations.translation.tracked import Formula, Rule, TrackedColumn, TrackedTable
from contract_court.sql.dialects import traits
from contract_court.sql.relations import quote


def add(draft: Draft, table: TrackedTable, written: Constraint, column: TrackedColumn | None = None) -> None:
    """`column` is the one that the constraint was written on, if any."""
    if written.kind != "CHECK" and not traits(draft.dialect).enforces_keys:
        draft.note(f"{draft.dialect} does not enforce a {written.kind}, so it is passed over.")
        return
    try:
        rule = _rule(draft, table, written, column)
    except UntranslatableError as error:
        draft.note(f"a {written.kind} changes no row, and this one is not checked. {error.cause}.")
        return
    if rule is None:
        return
    if isinstance(rule, Check):
        _notice_widening(draft, table, rule)
    if isinstance(rule, Unique) and rule.primary and draft.rows_are_known:
        for key in rule.columns:
            draft.alter(table, f"ALTER COLUMN {quote(key.name)} SET NOT NULL")
    if written.validated:
        table.rules.append(rule)
        draft.require(table, rule)
    else:
        table.lifted_rules.append(rule)


def validate(draft: Draft, table: TrackedTable, name: str) -> None:
    rule = next((rule for rule in reversed(table.lifted_rules) if rule.name.lower() == name.lower()), None)
    if rule is None:
        draft.note(f"the constraint {name} is not defined here, so its validation is not checked.")
        return
    table.rules.append(rule)
    draft.require(table, rule)


def drop(draft: Draft, table: TrackedTable, name: str, is_index: bool = False) -> None:
    objects = draft.objects
    keys = (k for k in objects.foreign_keys if (k.child, k.name.lower()) != (table.relation, name.lower()))
    draft.objects = replace(objects, foreign_keys=tuple(keys))
    if not lift(table, name):
        if not is_index or cautions.NAMES_A_UNIQUE_KEY.search(name):
            table.dropped_constraints.append(name.lower())
        draft.alter(table, f"DROP CONSTRAINT {quote(name)}")


def drop_index(draft: Draft, name: str, table: TrackedTable | None) -> None:
    """Only a unique one matters. Where the source doesn't list them, its name has to show that."""
    if [each for each in draft.names.tracked if lift(each, name)]:
        return
    relation, _ = draft.objects.unique_keys.get(name.lower(), (None, ()))
    if relation is None and not draft.objects.complete and cautions.NAMES_A_UNIQUE_KEY.search(name):
        named = [r for r in draft.names.relations if f"_{r.key[2]}_" in f"_{name.lower()}_"]
        relation = table.relation if table else max(named, key=lambda r: len(r.name), default=None)
    if relation is not None and relation in draft.names.relations:
        drop(draft, draft.names.at(relation), name)


def lift(table: TrackedTable, name: str) -> bool:
    """Stop checking a rule that the script added. Says whether there was one."""
    named = [rule for rule in table.rules if rule.name.lower() == name.lower()]
    table.rules = [rule for rule in table.rules if rule.name.lower() != name.lower()]
    table.lifted_rules += named
    return bool(named)


def create_unique_index(cursor: Cursor, draft: Draft) -> None:
    cursor.accept("CONCURRENTLY")
    cursor.accept("IF NOT EXISTS")
    name = "" if cursor.at("ON") else cursor.dotted()[-1]
    cursor.expect("ON")
    cursor.accept("ONLY")
    table = draft.names.table(cursor.dotted())
    if cursor.accept("USING"):
        cursor.name()
    keys = index_keys(cursor)
    options = cursor.until("WHERE")
    options.until("NULLS NOT DISTINCT")
    condition = cursor.text() if cursor.accept("WHERE") else ""
    add(draft, table, Constraint("UNIQUE", name, keys, condition, nulls_distinct=options.done))


def unique_keys(draft: Draft, table: TrackedTable) -> list[tuple[TrackedColumn, ...]]:
    """The table's plain keys: the script's, with the primary one first, and then the source's."""
    added = [rule for rule in table.rules if isinstance(rule, Unique) and not rule.where]
    keys = [rule.columns for rule in sorted(added, key=lambda rule: not rule.primary)]
    by_origin = {column.origin.lower(): column for column in table.columns if column.origin}
    for names in draft.names.source.constraints(table.origin).unique if table.origin else ():
        if all(name.lower() in by_origin for name in names):
            keys.append(tuple(by_origin[name.lower()] for name in names))
    return keys


def _rule(
    draft: Draft, table: TrackedTable, written: Constraint, column: TrackedColumn | None
) -> Rule | None:
    def formula(sql: str) -> Formula:
        return table.formula(screening.value(sql, draft, table))

    if written.kind == "CHECK":
        check = Check(written.name, formula(written.condition))
        return replace(check, name=check.name or _default_name(table, check, "check"))
    keys = (table.formula(column.reference()),) if column else tuple(map(formula, written.keys))
    if not keys:
        return None
    primary = written.kind == "PRIMARY KEY"
    where = formula(written.condition) if written.condition else None
    key = Unique(written.name, keys, where, primary, written.nulls_distinct)
    if written.kind == "FOREIGN KEY":
        return _reference(draft, written, written.name or _default_name(table, key, "fkey"), key.columns)
    default = f"{table.relation.name}_pkey" if primary else _default_name(table, key, "key")
    return replace(key, name=key.name or default)


def _reference(
    draft: Draft, written: Constraint, name: str, columns: tuple[TrackedColumn, ...]
) -> Reference | None:
    parent = draft.names.table(written.parent)
    theirs = tuple(parent.column(expressions.value(key, draft).name) for key in written.parent_keys)
    theirs = theirs or next(iter(unique_keys(draft, parent)), ())
    if not theirs:
        draft.note(f"the key of {parent.relation} is not known, so the reference to it is not checked.")
        return None
    if len(theirs) != len(columns):
        raise MigrationError("The two sides of the foreign key differ in length", remedy="Mend it.")
    return Reference(name, columns, parent, theirs, written.on_delete, written.follows_updates)


def _default_name(table: TrackedTable, rule: Rule, suffix: str) -> str:
    """What Postgres calls an unnamed constraint, which is how a later statement drops it."""
    return "_".join((table.relation.name, *(column.name for column in rule.columns), suffix))


def _notice_widening(draft: Draft, table: TrackedTable, check: Check) -> None:
    admitted = _admitted(check.condition.expression)
    if not admitted or len(check.columns) != 1 or not (table.dropped_constraints or table.lifted_rules):
        return
    (column,) = check.columns
    if column.origin is None:
        return
    earlier = [
        rule.condition.expression
        for rule in table.lifted_rules
        if isinstance(rule, Check) and rule.columns == check.columns
    ]
    old = next(filter(None, map(_admitted, [*_source_checks(draft, table, column.origin), *earlier])), ())
    column.new_values = tuple(value for value in admitted if value not in old)
    column.knows_old_values = bool(old)


def _source_checks(draft: Draft, table: TrackedTable, column: str) -> list[exp.Expr]:
    checks = []
    for text in draft.names.source.constraints(table.origin).checks if table.origin else ():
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
