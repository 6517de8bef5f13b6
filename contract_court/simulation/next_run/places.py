"""Where the warehouse keeps the tables to which dbt's next run adds."""

from collections.abc import Mapping
from dataclasses import replace

from contract_court.simulation.selection import Selection
from contract_court.sql.relations import Relation


def stored_places(catalog: Mapping[Relation, str | None], selection: Selection) -> dict[Relation, Relation]:
    """The stored table of each model that has one. dbt builds a model anew if it finds a view, or nothing.

    Under a state from another target, production's table comes first: a CI schema has none, or one that
    the pull request's own models built.
    """
    places = {}
    for relation in selection.stored:
        deployed = selection.deployed.producers.get(relation)
        there = deployed and deployed.deployed_as
        candidates = [there, replace(there, database=relation.database), relation] if there else [relation]
        if found := next((each for each in candidates if each in catalog and catalog[each] is None), None):
            places[relation] = found
    return places
