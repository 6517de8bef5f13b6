"""Which input columns can affect a model. This decides what is rebuilt, so any in doubt are included."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache

from contract_court.lineage.queries import resolve
from contract_court.lineage.resolved import ResolvedQuery, Schemas
from contract_court.sql.relations import Relation


@dataclass(frozen=True)
class Reads:
    """All names are in lower case.

    `columns` holds, for each input, the columns whose values or types can affect the output or make the
    query fail. `names` holds every identifier: a new column with one of these names could capture a
    reference. For a `shape_sensitive` input, adding, dropping, renaming or moving a column that the SQL
    never names could alter the result.
    """

    columns: Mapping[Relation, frozenset[str]]
    names: frozenset[str]
    shape_sensitive: frozenset[Relation]


def reads(sql: str, dialect: str, schemas: Schemas) -> Reads:
    """What the SQL reads of `schemas`; all of it when that cannot be told for certain."""
    if resolved := resolve(sql, dialect, schemas):
        return _reads(resolved)
    everything = {
        relation: frozenset(c.name.lower() for c in columns) for relation, columns in schemas.items()
    }
    return Reads(everything, frozenset(re.findall(r"\w+", sql.lower())), frozenset(schemas))


@lru_cache(maxsize=4096)
def _reads(resolved: ResolvedQuery) -> Reads:
    columns: dict[Relation, set[str]] = {relation: set() for relation in resolved.inputs}
    for origin in resolved.used:
        columns[origin.scan.relation].add(origin.name.lower())
    # An input that no FROM names is there for a reason, such as a function that reads it.
    for relation in resolved.unscanned:
        columns[relation].update(name.lower() for name in resolved.inputs[relation])
    return Reads(
        {relation: frozenset(names) for relation, names in columns.items()},
        resolved.parsed.words,
        frozenset(resolved.shape_sensitive | resolved.unscanned),
    )
