"""What a manifest lists as using the models: exposures, saved queries, metrics and semantic models."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from contract_court.project.nodes import entries, get, items, meta_of, owner_name

_SECTIONS = {
    "exposures": "exposure",
    "saved_queries": "saved_query",
    "metrics": "metric",
    "semantic_models": "semantic_model",
}


@dataclass(frozen=True)
class Consumer:
    """`reads` are the ids of the models, seeds and sources behind it, through any metrics between."""

    id: str
    kind: str
    name: str
    group: str
    meta: Mapping[str, Any]
    reads: tuple[str, ...]
    owner: str = ""


def read_consumers(document: Mapping[str, Any]) -> tuple[Consumer, ...]:
    listed = {
        key: (kind, entry)
        for section, kind in _SECTIONS.items()
        for key, entry in sorted(entries(document, section).items())
        if get(entry, "config", dict).get("enabled") is not False
    }
    by_dimension = _semantic_models_by_dimension(document)
    parents = {
        key: (*items(get(entry, "depends_on", dict), "nodes", str), *_joined(entry, by_dimension))
        for key, (_, entry) in listed.items()
    }
    return tuple(
        Consumer(
            id=key,
            kind=kind,
            name=get(entry, "name", str) or key.rpartition(".")[2],
            group=get(entry, "group", str) or get(get(entry, "config", dict), "group", str),
            meta=meta_of(entry),
            reads=_behind(key, parents),
            owner=owner_name(entry.get("owner")),
        )
        for key, (kind, entry) in listed.items()
    )


def _semantic_models_by_dimension(document: Mapping[str, Any]) -> dict[str, list[str]]:
    """By the name that filters and groupings use, such as `customer__region`."""
    found: dict[str, list[str]] = {}
    for key, entry in entries(document, "semantic_models").items():
        own = [each.get("name") for each in items(entry, "entities", dict) if each.get("type") != "foreign"]
        for entity in filter(None, (*own, entry.get("primary_entity"))):
            for dimension in items(entry, "dimensions", dict):
                found.setdefault(f"{entity}__{dimension.get('name')}".lower(), []).append(key)
    return found


def _joined(entry: Mapping[str, Any], by_dimension: Mapping[str, list[str]]) -> list[str]:
    """dbt records no edge to the semantic model whose dimension a metric filters or groups by."""
    if not by_dimension:
        return []
    text = json.dumps([entry.get(key) for key in ("filter", "type_params", "query_params")]).lower()
    pairs = re.findall(r"(?:\b|(?<=__))(?=([^\W_]+(?:_[^\W_]+)*__[^\W_]+(?:_[^\W_]+)*))", text)
    return [key for pair in pairs for key in by_dimension.get(pair, ())]


def _behind(key: str, parents: Mapping[str, tuple[str, ...]]) -> tuple[str, ...]:
    reached, waiting = {key: None}, [key]
    while waiting:
        fresh = [parent for parent in parents.get(waiting.pop(), ()) if parent not in reached]
        reached |= dict.fromkeys(fresh)
        waiting += fresh
    return tuple(each for each in reached if each not in parents)
