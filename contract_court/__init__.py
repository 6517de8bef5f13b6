"""Measure what a schema change does to dbt reports, agree on terms, and gate the deploy."""
