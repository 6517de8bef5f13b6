"""Postgres's errors, as far as they need no driver."""

from contract_court.errors import MigrationError

# The classes of SQLSTATE whose messages may quote a row.
_KINDS = {"22": "Data Exception", "38": "Routine Exception", "P0": "Raised Exception", "XX": "Internal Error"}
# A bad tsquery, jsonpath or name in a row is a syntax error, like one in the SQL.
_SYNTAX = ("42601", "42602")
INPUT_ERROR = "Input Error"


class PostgresUnavailableError(MigrationError):
    """No scratch server can be had that is fit for this source or this migration.

    After this error alone, a run may turn to translation instead.
    """


def with_kind(message: str, sqlstate: str | None, is_in_the_sql: bool = False) -> str:
    """A message that may quote a row starts with its kind, since --no-values withholds what follows one.

    `is_in_the_sql` says that Postgres points at a place in the statement.
    """
    kind = INPUT_ERROR if sqlstate in _SYNTAX and not is_in_the_sql else _KINDS.get((sqlstate or "")[:2])
    return f"{kind}: {message}" if kind else message
