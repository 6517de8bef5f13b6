"""Which columns a model's SQL reads, and edits to that SQL when a column changes.

`queries.resolve` finds what every name in a query means. `reads`, `places`, `patch` and `remedy` build on it.
"""
