"""Sequences, and the identity columns that draw on them."""

from sqlglot import exp

from contract_court.migrations.translation.cursor import Cursor
from contract_court.migrations.translation.draft import Draft
from contract_court.migrations.translation.tracked import TrackedColumn, TrackedTable
from contract_court.sql.relations import Relation


def create(cursor: Cursor, draft: Draft) -> None:
    cursor.accept("IF NOT EXISTS")
    sequence = draft.names.place(cursor.dotted())
    options = []
    while not cursor.done:
        if option := cursor.accept("START", "INCREMENT"):
            cursor.accept("WITH", "BY", "=")
            sign, number = cursor.accept("-"), cursor.take("a number")
            if not number.text.isdecimal():
                raise cursor.unexpected("a whole number")
            options.append(f"{option} {sign}{number.text}")
        else:
            cursor.take()
    _start(draft, sequence, options)


def for_identity(draft: Draft, table: TrackedTable, column: TrackedColumn) -> str:
    """Make the column a sequence of its own, and give the default that draws on it."""
    name = f"{table.relation.name}_{column.name}_seq"
    while name.lower() in draft.names.sequences:
        name += "1"
    sequence = Relation(table.relation.database, table.relation.schema, name)
    _start(draft, sequence, [])
    return _next_value(sequence).sql("duckdb")


def next_value(draft: Draft, written: str) -> exp.Expr:
    """A call of nextval() on the sequence of this name."""
    name = written.split(".")[-1].strip('"')
    if name.lower() not in draft.names.sequences:
        draft.note(f"the sandbox lacks the state of the sequence {name}, so it counts from 1.")
        _start(draft, draft.names.place([name]), [])
        draft.guessed_sequences.add(name.lower())
    return _next_value(draft.names.sequences[name.lower()])


def _next_value(sequence: Relation) -> exp.Expr:
    return exp.Anonymous(this="nextval", expressions=[exp.Literal.string(sequence.sql())])


def _start(draft: Draft, sequence: Relation, options: list[str]) -> None:
    draft.names.sequences[sequence.name.lower()] = sequence
    draft.run(f"CREATE SCHEMA IF NOT EXISTS {Relation(sequence.database, sequence.schema, '').sql()}")
    # A sandbox may run one script several times, and each run must count from the start.
    draft.run(" ".join((f"CREATE OR REPLACE SEQUENCE {sequence.sql()}", *options)))
