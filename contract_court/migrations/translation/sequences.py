"""Sequences, and the identity columns that draw on them."""

from sqlglot import exp

from contract_court.migrations.translation.cursor import Cursor
from contract_court.migrations.translation.state import TranslationState
from contract_court.migrations.translation.tracked import TrackedColumn, TrackedTable
from contract_court.sql.relations import Relation


def create(cursor: Cursor, state: TranslationState) -> None:
    cursor.accept("IF NOT EXISTS")
    sequence = state.names.place(cursor.dotted())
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
    _start(state, sequence, options)


def for_identity(state: TranslationState, table: TrackedTable, column: TrackedColumn) -> str:
    """Make the column a sequence of its own, and give the default that draws on it."""
    name = f"{table.relation.name}_{column.name}_seq"
    while name.lower() in state.names.sequences:
        name += "1"
    sequence = Relation(table.relation.database, table.relation.schema, name)
    _start(state, sequence, [])
    return _next_value(sequence).sql("duckdb")


def next_value(state: TranslationState, written: str) -> exp.Expr:
    """A call of nextval() on the sequence of this name."""
    name = written.split(".")[-1].strip('"')
    if name.lower() not in state.names.sequences:
        state.note(f"the sandbox lacks the state of the sequence {name}, so it counts from 1.")
        _start(state, state.names.place([name]), [])
        state.guessed_sequences.add(name.lower())
    return _next_value(state.names.sequences[name.lower()])


def _next_value(sequence: Relation) -> exp.Expr:
    return exp.Anonymous(this="nextval", expressions=[exp.Literal.string(sequence.sql())])


def _start(state: TranslationState, sequence: Relation, options: list[str]) -> None:
    state.names.sequences[sequence.name.lower()] = sequence
    state.run(f"CREATE SCHEMA IF NOT EXISTS {Relation(sequence.database, sequence.schema, '').sql()}")
    # A sandbox may run one script several times, and each run must count from the start.
    state.run(" ".join((f"CREATE OR REPLACE SEQUENCE {sequence.sql()}", *options)))
