"""Readers that bring a source's tables into a DuckDB sandbox."""
