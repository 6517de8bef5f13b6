"""dbt's next ordinary `build`, on top of the tables that it has stored."""
