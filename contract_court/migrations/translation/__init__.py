"""Statements in any dialect, bound to the tables of a source and spelt for DuckDB."""
