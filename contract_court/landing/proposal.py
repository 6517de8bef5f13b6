"""A table map, proposed from the names of the warehouse's tables and from the loaders' own columns."""

import json
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from contract_court.landing.loaders import LOADERS, Loader, letters, loader_of
from contract_court.landing.table_map import NO_SCHEMA
from contract_court.sql.relations import Column, Relation


@dataclass(frozen=True)
class ProposedMap:
    """The settings `application.loader` and `application.tables`, and how many tables they explain."""

    loader: Loader
    origin: str
    target: str
    matches: int = 0

    def block(self) -> str:
        """As lines of court.yml."""
        return f"application:\n  loader: {self.loader.name}\n  tables:\n    {self._line}\n"

    def __str__(self) -> str:
        return f"application: {{loader: {self.loader.name}, tables: {{{self._line}}}}}"

    @property
    def _line(self) -> str:
        return ": ".join(json.dumps(text, ensure_ascii=False) for text in (self.origin, self.target))


def propose_map(
    warehouse: Mapping[Relation, Sequence[Column]], names: Collection[str], home: str
) -> ProposedMap | None:
    """None if neither a loader's columns nor a prefix shows. `names` are the migrations', as `letters`.

    The schema and the prefix that explain the most of these names win, as other connectors share the
    warehouse. Where none explains any, the schema with the most loaded tables does.
    """
    loaded = {table: loader for table, columns in warehouse.items() if (loader := loader_of(columns))}
    loaded = {table: loader for table, loader in loaded.items() if not loader.owns(table.name)}
    is_mirrored = not loaded
    loaded = loaded or dict.fromkeys(warehouse, LOADERS["mirror"])
    votes = Counter(
        (table.schema, prefix, loader.name)
        for table, loader in loaded.items()
        for prefix in prefixes(table.name)
        if letters(table.name[len(prefix) :]) in names
    )
    best = max(sorted(votes), key=lambda each: (votes[each], -len(each[1])), default=None)
    if is_mirrored and not (best and best[1] and votes[best] > 1):
        return None
    if best:
        schema, prefix, _ = best
    else:
        sizes = Counter(table.schema for table in loaded)
        schema = max(sorted(sizes), key=sizes.__getitem__)
        tables = [table.name for table in loaded if table.schema == schema]
        shared = [each for each in prefixes(tables[0]) if all(name.startswith(each) for name in tables)]
        prefix = shared[-1] if len(tables) > 1 else ""
    loader = next(
        each for table, each in loaded.items() if table.schema == schema and table.name.startswith(prefix)
    )
    return ProposedMap(
        loader,
        "*" if home == NO_SCHEMA else f"{home}.*",
        f"{schema}.{prefix}{{table}}",
        votes[best] if best else 0,
    )


def prefixes(name: str) -> list[str]:
    """What a loader may have put before the application's name for this table, shortest first."""
    return ["", *(name[: at + 1] for at, letter in enumerate(name[:-1]) if letter == "_")]
