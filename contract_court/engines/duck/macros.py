"""Making the macros that models call: those of the project's hooks and headers, and the source's own."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress

import duckdb

from contract_court.engines.duck.database import Database
from contract_court.engines.duck.input_views import InputViews
from contract_court.sql.relations import Relation

# A temporary one would exist for one thread's cursor only.
_TEMPORARY = re.compile(r"\bcreate\s+(or\s+replace\s+)?temp\w*\s+(?=macro|function|type)", re.IGNORECASE)


def make_macros(
    database: Database, input_views: InputViews, preamble: Sequence[str], stored: Mapping[Relation, str]
) -> None:
    """One may call another, so those that fail are tried again for as long as any can be made.

    One that can't be made shows up as the error of the model that needs it.
    """

    def is_made(statement: duckdb.Statement) -> bool:
        with suppress(duckdb.Error):
            database.run(statement)
            return True
        return False

    waiting: list[duckdb.Statement] = []
    for sql in preamble:
        with suppress(duckdb.Error):
            found = database.cursor.extract_statements(_TEMPORARY.sub(r"create \1", sql))
            waiting += (statement for statement in found if statement.type.name == "CREATE")
    for macro, sql in stored.items():
        with suppress(duckdb.Error):
            input_views.prepare(macro)
            waiting.append(database.parse(sql))
    count = 0
    while count != (count := len(waiting)):
        waiting = [statement for statement in waiting if not is_made(statement)]
