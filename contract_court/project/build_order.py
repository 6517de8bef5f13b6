"""Models in an order in which each comes after those that it reads."""

from collections.abc import Iterable
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise

from contract_court.project.graph import Model
from contract_court.sql.relations import Relation


def in_build_order(models: list[Model]) -> dict[str, Model]:
    by_id = {model.id: model for model in sorted(models, key=lambda model: model.id)}
    producers = {model.relation.key: model.id for model in models}
    while True:
        edges = {
            model.id: [producers[key] for relation in model.inputs if (key := relation.key) in producers]
            for model in by_id.values()
        }
        try:
            return {key: by_id[key] for key in TopologicalSorter(edges).static_order()}
        except CycleError as error:
            _break_cycle([by_id[key] for key in error.args[1]], by_id)


def _break_cycle(cycle: list[Model], by_id: dict[str, Model]) -> None:
    """dbt allows no cycle of refs, so one model names a later one's table and reads its last build."""
    pairs = list(pairwise(cycle))
    read, reader = next(((read, reader) for read, reader in pairs if read.id not in reader.parents), pairs[0])
    members = {model.relation for model in cycle}
    # It inherits what the cycle reads, so that a change which reaches any member still reaches it.
    inherited = [relation for model in cycle for relation in model.inputs if relation not in members]
    by_id[reader.id] = replace(
        reader,
        inputs=unique([*(relation for relation in reader.inputs if relation != read.relation), *inherited]),
        obstacle=f"It reads {read.name}, which is built from it. Break the cycle.",
        is_entangled=True,
    )


def unique(relations: Iterable[Relation]) -> tuple[Relation, ...]:
    return tuple(dict.fromkeys(relations))
