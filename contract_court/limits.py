"""Bounds on input, well above real use. Past one, the refusal is quick and takes little memory."""

MIB = 1024 * 1024

MIGRATION_BYTES = 5 * MIB
MIGRATION_NESTING = 100
YAML_BYTES = 2 * MIB
YAML_ALIASES = 200
YAML_NESTING = 50
MANIFEST_BYTES = 1024 * MIB
QUERY_SECONDS = 600.0
