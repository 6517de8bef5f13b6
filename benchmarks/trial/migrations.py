"""Draws a migration of one to five statements. Whether it does harm is for the oracle to find."""

import re
from dataclasses import dataclass, replace
from random import Random

from benchmarks.trial import column_changes, table_changes
from benchmarks.trial.applications import Application
from benchmarks.trial.column_changes import Form
from benchmarks.trial.projects import Models
from benchmarks.trial.tables import Column, Table, insert, literal, value

MOST_STATEMENTS = 5
# The share of migrations that alter something which a model names. It makes about half of all harmful.
AIMED = 0.8


@dataclass(frozen=True)
class Migration:
    """`forms` names the changes that it is made of."""

    statements: tuple[str, ...]
    forms: tuple[str, ...]

    @property
    def sql(self) -> str:
        return "".join(f"{statement};\n" for statement in self.statements)

    def names(self, table: Table) -> bool:
        return re.search(rf"{re.escape(str(table))}(_early|_rest)?\b", self.sql) is not None


def draw_migration(chance: Random, app: Application, models: Models, is_aimed: bool) -> Migration:
    """One that `is_aimed` alters what a model reads. The rest keep values, or alter what no model names."""
    length = chance.randint(1, MOST_STATEMENTS)
    changes: list[tuple[str, list[str]]] = []
    while (used := sum(len(statements) for _, statements in changes)) < length:
        aim = "read" if is_aimed and not changes else chance.choice(("keep", "keep", "unread"))
        name, statements = _draw_change(chance, app, models, aim, len(changes))
        if used + len(statements) <= (length if changes else MOST_STATEMENTS):
            changes.append((name, statements))
    chance.shuffle(changes)
    statements = [statement for _, each in changes for statement in each]
    if used <= MOST_STATEMENTS - 2 and "CONCURRENTLY" not in str(statements) and chance.random() < 0.1:
        statements = ["BEGIN", *statements, "COMMIT"]
    return Migration(tuple(statements), tuple(name for name, _ in changes))


def _draw_change(
    chance: Random, app: Application, models: Models, aim: str, number: int
) -> tuple[str, list[str]]:
    keeping, altering = table_changes.object_changes(app)
    if aim == "keep":
        forms = [*column_changes.KEEPING, *table_changes.KEEPING, *keeping * 2]
    else:
        forms = [*column_changes.ALTERING, *table_changes.ALTERING, *altering * (2 if aim == "read" else 0)]
    read = {table for tables in models.reports.values() for table in tables}
    words = set(re.findall(r"\w+", " ".join(models.files.values())))

    def fits(form: Form, table: Table, column: Column) -> bool:
        if column.kind not in form.kinds.split() or not re.search(form.types, column.type):
            return False
        is_read = table in read and (column.kind == "key" or column.name.strip('"') in words)
        return aim == "keep" or is_read == (aim == "read")

    for form in chance.sample(forms, len(forms)):
        places = [
            (table, column) for table in app.tables for column in table.columns if fits(form, table, column)
        ]
        if places and form.engine in ("", app.engine):
            [(table, column)] = chance.choices(places, [3 if table in read else 1 for table, _ in places])
            fields = _fields(chance, app, table, column, number)
            return form.name, [statement.format_map(fields) for statement in form.sql.split("; ")]
    return _draw_change(chance, app, models, "keep", number)


def _fields(chance: Random, app: Application, table: Table, column: Column, number: int) -> dict[str, str]:
    some = [f"id = {chance.randint(1, 5)}", "id % 3 = 0", "id <= 4", f"id >= {table.rows}"]
    some += [f"{each.name} = {literal(chance.choice(each.labels))}" for each in table.of_kind("label")]
    some += [each.name for each in table.of_kind("flag")]
    some += ["created_at < '2025-02-08'" for _ in table.of_kind("created")]
    none = ["id < 0", "id IS NULL", *(f"{each.name} < 0" for each in table.of_kind("amount"))]
    filled = replace(column, has_nulls=False, kind="amount" if column.kind == "derived" else column.kind)
    return {
        "s": app.schema,
        "t": str(table),
        "table": table.name,
        "columns": ", ".join(each.name for each in table.written),
        "c": column.name,
        "type": column.type,
        "new": column.named(chance.choice(("{}_v2", "new_{}", "{}_old"))),
        "fresh": f"added_{number}",
        "value": value(chance, filled, 1, parents=5),
        "label": literal(chance.choice(column.labels or ("",))),
        "row": str(chance.randint(1, 5)),
        "some": chance.choice(some),
        "none": chance.choice(none),
        "insert": insert(chance, table, range(501, 503), {each.name: each.rows for each in app.tables}),
    }
