"""Risks to future rows, from the catalog before and after a migration."""

import re
from collections.abc import Iterator

from contract_court.blind_spots import Caution, CautionKind
from contract_court.engines.pairing import digits
from contract_court.engines.postgres.catalog import Attribute, CatalogRelation, Rule
from contract_court.engines.postgres.rehearsal import Migrated
from contract_court.migrations.change import FutureRisk, Widening
from contract_court.simulation.postgres_mentions import mentions
from contract_court.simulation.postgres_writes import Naming, kept_tables
from contract_court.sql.relations import Relation

_LISTED = re.compile(r"= ANY \(+ARRAY\[(.*)\]")
_ITEM = re.compile(r"'((?:[^']|'')*)'|(?<![\w(])(\d+)")


def widenings(done: Migrated, relation: Naming) -> Iterator[Widening]:
    for was, now in kept_tables(done):
        for old, new in _kept_columns(was, now):
            if values := _new_values(was, old, now, new):
                yield Widening(relation(now.name), new.name, values)


def future_risks(done: Migrated, relation: Naming) -> Iterator[FutureRisk]:
    for was, now in kept_tables(done):
        table = relation(was.name)
        for old, new in _kept_columns(was, now):
            for kind, what in _of_column(was, old, now, new):
                subject = f"{table}.{old.name}"
                yield FutureRisk(Caution(kind, subject, f"{subject} {what}"), table, (old.name,))
        yield from _of_constraints(table, was, now)
        yield from _of_triggers(done, relation, was, now)


def _kept_columns(was: CatalogRelation, now: CatalogRelation) -> Iterator[tuple[Attribute, Attribute]]:
    later = {each.number: each for each in now.attributes} if was != now and not was.is_view else {}
    return ((each, later[each.number]) for each in was.attributes if each.number in later)


def _allowed(table: CatalogRelation, column: Attribute) -> tuple[str, ...]:
    """The labels of an enum, or the list in a check on this column alone."""
    checks = (rule for rule in table.rules if rule.kind == "check" and rule.columns == (column.number,))
    lists = (found[1] for rule in checks if (found := _LISTED.search(rule.definition)))
    items = _ITEM.findall(next(lists, ""))
    return tuple(text.replace("''", "'") or number for text, number in items) or column.type.labels


def _new_values(
    was: CatalogRelation, old: Attribute, now: CatalogRelation, new: Attribute
) -> tuple[str, ...]:
    before, after = _allowed(was, old), _allowed(now, new)
    # A label that took another's place was renamed, which the rows show.
    is_renamed = old.type_oid == new.type_oid and old.type.labels and len(before) == len(after)
    return tuple(value for value in after if value not in before) if before and not is_renamed else ()


def _of_column(
    was: CatalogRelation, old: Attribute, now: CatalogRelation, new: Attribute
) -> Iterator[tuple[CautionKind, str]]:
    if values := _new_values(was, old, now, new):
        yield CautionKind.NEW_VALUE, f"can now also hold {', '.join(map(repr, values))}."
    before, after = _bare(old.default), _bare(new.default)
    if after and after != before:
        earlier = f", not {before}" if before else ""
        yield CautionKind.DEFAULT, f"has a new default: rows that leave it out will get {after}{earlier}."
    elif before and not after and before != "nextval":
        yield CautionKind.DEFAULT, "loses its default: rows that leave it out will get NULL, or be refused."
    if old.not_null and not new.not_null:
        yield CautionKind.NULLABLE, "can now be NULL, which filters, joins and totals leave out."
    if _is_narrower(old, new):
        later = "Later values that don't fit will be rounded or refused."
        yield CautionKind.NARROWED_TYPE, f"narrows from {old.type.exact} to {new.type.exact}. {later}"


def _bare(default: str) -> str:
    """Without the cast that Postgres adds to a constant, or the name of a sequence."""
    return "nextval" if default.startswith("nextval(") else re.sub(r"(?<=')::[\w .\"]+(\[\])?$", "", default)


def _is_narrower(old: Attribute, new: Attribute) -> bool:
    if old.type == new.type:
        return False
    was, now = digits(old.type.portable), digits(new.type.portable)
    if now and new.type.exact != "DECIMAL":
        return now[0] < was[0] or now[1] < was[1] if was else old.type.base in ("float4", "float8")
    if new.type.base in ("varchar", "bpchar") and old.type.portable == "VARCHAR":
        return new.modifier >= 0 and not 0 <= old.modifier <= new.modifier
    return (old.type.base, new.type.base) in (
        ("float8", "float4"),
        ("timestamp", "date"),
        ("timestamptz", "date"),
    )


def _of_constraints(table: Relation, was: CatalogRelation, now: CatalogRelation) -> Iterator[FutureRisk]:
    """A constraint counts as kept if another of its kind on the same columns takes its place."""

    def is_kept(rule: Rule, other: Rule) -> bool:
        if rule.kind == "key":
            stricter = not other.definition.strip() and set(other.columns) <= set(rule.columns)
            return other.kind == "key" and (stricter or other.columns == rule.columns)
        return (other.kind, other.columns) == (rule.kind, rule.columns)

    for rule in was.rules if was.rules != now.rules else ():
        if rule.kind in ("index", "trigger") or any(is_kept(rule, other) for other in now.rules):
            continue
        columns = tuple(each.name for each in was.attributes if each.number in rule.columns)
        if rule.kind == "key":
            what = f"values of ({', '.join(columns)})" if columns else "rows"
            message = f"{table} loses the unique key {rule.name}, so it can now hold duplicate {what}."
            yield FutureRisk(Caution(CautionKind.UNIQUENESS, str(table), message), table)
        elif {each.number for each in now.attributes}.issuperset(rule.columns):
            message = f"{table} loses the constraint {rule.name}, so it can now hold rows that break it."
            yield FutureRisk(Caution(CautionKind.CONSTRAINT, str(table), message), table, columns)


def _of_triggers(
    done: Migrated, relation: Naming, was: CatalogRelation, now: CatalogRelation
) -> Iterator[FutureRisk]:
    """A trigger that came, went or got another body concerns the readers of what it writes."""
    old, new = done.before.catalog, done.after.catalog
    before, after = (
        {
            rule.name: "\n".join(f.bodies for n, f in catalog.functions.items() if n.name == rule.function)
            for rule in table.rules
            if rule.kind == "trigger" and rule.is_enabled
        }
        for catalog, table in ((old, was), (new, now))
    )
    for name in sorted({*before, *after}):
        if before.get(name) == after.get(name):
            continue
        what = "no longer runs" if name not in after else "is new" if name not in before else "has changed"
        message = f"The trigger {name} on {relation(was.name)} {what}, which concerns later writes."
        found = mentions([before.get(name, ""), after.get(name, "")], old, new, row_of=was.oid)
        for oid in sorted({*found.row_writes, *(oid for oid, _ in found.value_writes)} or {was.oid}):
            columns = () if oid in found.row_writes else sorted(c for t, c in found.value_writes if t == oid)
            table = relation(old.relations[oid].name)
            yield FutureRisk(Caution(CautionKind.TRIGGER, str(table), message), table, tuple(columns))
