"""Choosing what to sample by, so that rows which join stay together."""

import re
from collections.abc import Collection, Mapping, Sequence

from contract_court.engines.protocol import Sample
from contract_court.sql.relations import Column, Relation


def plan_sample(
    share: float, columns: Mapping[Relation, Sequence[Column]], changed: Collection[Relation]
) -> Sample:
    """Sample by the one entity, such as the customer, that most tables name. Other tables are read whole.

    Two tables thinned by different keys lose most of their matches; one thinned and one whole lose none.
    """
    holders: dict[str, dict[Relation, str]] = {}
    for relation, listed in columns.items():
        for column in listed:
            if entity := _entity(relation, column.name.lower()):
                holders.setdefault(entity, {}).setdefault(relation, column.name)
    relevant = [keys for keys in holders.values() if not changed or not keys.keys().isdisjoint(changed)]
    first_columns = {relation: columns[relation][0].name for relation in columns if relation in changed}
    return Sample(share, max(relevant, key=len, default=dict(list(first_columns.items())[:1])))


def _entity(relation: Relation, column: str) -> str | None:
    if column == "id":
        name = re.sub(r"^(raw|src|stg|dim|fct|fact|tbl)_", "", relation.name.lower())
        return re.sub(r"(?<=ss)es$|(?<!s)s$", "", re.sub(r"ies$", "y", name))
    match = re.fullmatch(r"(.+)_(id|key|uuid)", column)
    return match[1] if match else None
