"""Copies the shop's tables to the warehouse with dlt, as raw.app_customers and raw.app_orders."""

import os
from pathlib import Path

os.environ["RUNTIME__DLTHUB_TELEMETRY"] = "false"

import dlt
from dlt.sources.sql_database import sql_table

HERE = Path(__file__).parent


def nullable(table):
    """dlt would copy NOT NULL, and its loads would then fail once such a column is dropped or added."""
    for column in table.columns:
        column.nullable = not column.primary_key


def load():
    url = os.environ["DATABASE_URL"].replace("postgresql://", "postgresql+psycopg://")
    tables = [
        sql_table(url, table=name, table_adapter_callback=nullable).apply_hints(table_name=f"app_{name}")
        for name in ("customers", "orders")
    ]
    warehouse = dlt.destinations.duckdb(str(HERE / "warehouse.duckdb"))
    pipeline = dlt.pipeline("shop", str(HERE / ".pipelines"), destination=warehouse, dataset_name="raw")
    pipeline.run(tables, write_disposition="replace")


if __name__ == "__main__":
    load()
