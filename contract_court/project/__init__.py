"""A dbt manifest as models, reports and teams."""
