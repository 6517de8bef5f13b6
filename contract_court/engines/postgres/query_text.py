"""The few edits that a query needs to run in a scratch database."""

import re
from collections.abc import Collection, Sequence

import sqlglot
from sqlglot import exp

from contract_court.engines.postgres.catalog import Attribute
from contract_court.engines.postgres.types import FIRST_USER_OID
from contract_court.sql.lexer import tokenize

_PLACEHOLDER = "contract_court_type_{}_"


def without_database(sql: str, databases: Collection[str], schemas: Collection[str]) -> str:
    """`database.schema.table` as `schema.table`, as a scratch database has a name of its own.

    `databases` and `schemas` are in lower case. The second tell it from `schema.table.column`.
    """
    tokens = [token for token in tokenize(sql, "postgres") if token.kind != "comment"]
    names = [token.content.lower() if token.kind != "string" else "" for token in tokens] + [""] * 3
    for place, token in reversed(list(enumerate(tokens))):
        is_first_of_three = names[place + 1] == names[place + 3] == "." != names[place - 1]
        if is_first_of_three and names[place] in databases and names[place + 2] in schemas:
            sql = sql[: token.start] + sql[tokens[place + 1].end :]
    return sql


def from_duckdb(sql: str, columns: Sequence[Attribute], type_names: Sequence[str]) -> str:
    """A query of our own, in Postgres's spelling. Raises SqlglotError.

    `columns` are those that it reads, and `type_names` their types as Postgres writes them.
    """
    own_types = {
        each.type.portable: name
        for each, name in zip(columns, type_names, strict=True)
        if each.type_oid >= FIRST_USER_OID and each.type.labels
    }
    for number, spelled in enumerate(own_types):
        sql = sql.replace(f" AS {spelled})", f" AS {_PLACEHOLDER.format(number)})")
    query = sqlglot.parse_one(sql, "duckdb")
    by_name = {each.name.lower(): each for each in columns}
    exact = {each.name for each in columns} | {alias.alias for alias in query.find_all(exp.Alias)}
    for column in list(query.find_all(exp.Column)):
        if found := by_name.get(column.name.lower()):
            if column.name not in exact:
                column.set("this", exp.to_identifier(found.name, quoted=True))
            # A bare NUMERIC keeps the trailing zeros of whatever computed it.
            cast = column.parent
            if (
                found.type.base == "numeric"
                and isinstance(cast, exp.Cast)
                and cast.to.is_type("text", "varchar")
            ):
                cast.set("this", exp.Anonymous(this="trim_scale", expressions=[column.copy()]))
    text = query.sql("postgres", unsupported_level=sqlglot.ErrorLevel.RAISE)
    names = list(own_types.values())
    return re.sub(_PLACEHOLDER.format(r"(\d+)"), lambda found: names[int(found[1])], text)
