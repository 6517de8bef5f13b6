"""Postgres's errors, as far as they need no driver."""

from contract_court.errors import MigrationError

# The classes of SQLSTATE whose messages may quote a row.
_KINDS = {"22": "Data Exception", "38": "Routine Exception", "P0": "Raised Exception", "XX": "Internal Error"}


class PostgresUnavailableError(MigrationError):
    """No scratch server can be had that is fit for this source or this migration.

    After this error alone, a run may turn to translation instead.
    """


def with_kind(message: str, sqlstate: str | None) -> str:
    """A message that may quote a row starts with its kind, since --no-values withholds what follows one."""
    kind = _KINDS.get((sqlstate or "")[:2])
    return f"{kind}: {message}" if kind else message
