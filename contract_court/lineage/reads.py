"""Which input columns can affect a model. A model is spared a rebuild on this answer, so it errs upwards."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache

from contract_court.lineage.binding import Binding, Schemas
from contract_court.lineage.queries import bind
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
    if binding := bind(sql, dialect, schemas):
        return _reads(binding)
    everything = {
        relation: frozenset(c.name.lower() for c in columns) for relation, columns in schemas.items()
    }
    return Reads(everything, frozenset(re.findall(r"\w+", sql.lower())), frozenset(schemas))


@lru_cache(maxsize=4096)
def _reads(binding: Binding) -> Reads:
    columns: dict[Relation, set[str]] = {relation: set() for relation in binding.inputs}
    for origin in binding.used:
        columns[origin.scan.relation].add(origin.name.lower())
    # An input that no FROM names is there for a reason, such as a function that reads it.
    for relation in binding.unscanned:
        columns[relation].update(name.lower() for name in binding.inputs[relation])
    return Reads(
        {relation: frozenset(names) for relation, names in columns.items()},
        binding.parsed.words,
        frozenset(binding.shape_sensitive | binding.unscanned),
    )
