"""The one translator, for models and migrations alike.

sqlglot carries over the spelling, and `rules.Translator` the meaning. A model reaches it through
`queries.translate`, and a migration once its tables are resolved.
"""
