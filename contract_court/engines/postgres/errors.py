"""The one error after which a run may turn to translation instead."""

from contract_court.errors import MigrationError


class PostgresUnavailableError(MigrationError):
    """No scratch server can be had that is fit for this source or this migration."""
