"""A table map, proposed from the names of the warehouse's tables and from the loaders' own columns."""

import json
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from contract_court.landing.loaders import Loader, letters, loader_of
from contract_court.sql.relations import Column, Relation


@dataclass(frozen=True)
class ProposedMap:
    """The settings `application.loader` and `application.tables`."""

    loader: Loader
    origin: str
    target: str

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
    """None if no table has a loader's columns. `names` are the `letters` of those that migrations use.

    The schema and the prefix that explain the most of these names win, as other connectors share the
    warehouse. Where none explains any, the schema with the most loaded tables does.
    """
    loaded = {table: loader for table, columns in warehouse.items() if (loader := loader_of(columns))}
    loaded = {table: loader for table, loader in loaded.items() if not loader.owns(table.name)}
    if not loaded:
        return None
    votes = Counter(
        (table.schema, prefix, loader.name)
        for table, loader in loaded.items()
        for prefix in prefixes(table.name)
        if letters(table.name[len(prefix) :]) in names
    )
    if votes:
        schema, prefix, _ = max(sorted(votes), key=lambda each: (votes[each], -len(each[1])))
    else:
        sizes = Counter(table.schema for table in loaded)
        schema = max(sorted(sizes), key=sizes.__getitem__)
        tables = [table.name for table in loaded if table.schema == schema]
        shared = [each for each in prefixes(tables[0]) if all(name.startswith(each) for name in tables)]
        prefix = shared[-1] if len(tables) > 1 else ""
    loader = next(
        each for table, each in loaded.items() if table.schema == schema and table.name.startswith(prefix)
    )
    return ProposedMap(loader, "*" if home == "application" else f"{home}.*", f"{schema}.{prefix}{{table}}")


def prefixes(name: str) -> list[str]:
    """What a loader may have put before the application's name for this table, shortest first."""
    return ["", *(name[: at + 1] for at, letter in enumerate(name[:-1]) if letter == "_")]
