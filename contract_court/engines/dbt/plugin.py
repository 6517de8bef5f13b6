"""dbt-duckdb loads this module's Plugin, which prepares each of its connections."""

from dbt.adapters.duckdb.plugins import BasePlugin
from duckdb import DuckDBPyConnection


class Plugin(BasePlugin):
    # DuckDB reads no data frame once files are shut out, so this is off while a Python model runs.
    shuts_out_files = True

    def configure_cursor(self, cursor: DuckDBPyConnection) -> None:
        cursor.execute("SELECT setseed(0.5)")
        if self.shuts_out_files:
            cursor.execute("SET GLOBAL enable_external_access = false")
