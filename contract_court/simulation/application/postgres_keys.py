"""The keys that tell a table's rows apart, from the catalog of a scratch Postgres."""

from contract_court.engines.postgres.sandbox import PostgresSandbox
from contract_court.sql.relations import Relation


def keys_of(sandbox: PostgresSandbox, relation: Relation) -> list[list[str]]:
    """The unique indexes on plain NOT NULL columns, with the primary key's first."""
    table = sandbox.find(sandbox.original.catalog, relation)
    if table is None:
        return []
    required = {each.number: each.name for each in table.attributes if each.not_null}
    keys = [rule for rule in table.rules if rule.kind == "key" and not rule.definition.strip()]
    return [
        [required[number] for number in rule.columns]
        for rule in sorted(keys, key=lambda rule: (not rule.name.lower().endswith("pkey"), rule.columns))
        if required.keys() >= set(rule.columns)
    ]
