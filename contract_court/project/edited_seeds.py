"""Seeds that differ from the deployed ones. Baseline and passes read one table, so no edit shows."""

import re
from collections.abc import Mapping
from dataclasses import replace

from contract_court.blind_spots import BlindSpotKind
from contract_court.project.checkout import Checkout, exact_digests
from contract_court.project.graph import Model
from contract_court.project.layout import Layout
from contract_court.project.manifest import Manifest
from contract_court.project.nodes import Node
from contract_court.project.parse_record import PARSE_RECORD, read_parse_record

_DIGEST = re.compile("[0-9a-f]{64}")
_LOAD_OPTIONS = ("column_types", "delimiter")


def with_edited_seeds_marked(
    models: Mapping[str, Model], current: Manifest, deployed: Manifest, layout: Layout
) -> dict[str, Model]:
    """Give the readers of each such seed an obstacle that dbt can't settle."""
    checkout = Checkout(layout, current)
    obstacles = {
        seed.relation: obstacle
        for seed in current.nodes.values()
        if seed.kind == "seed" and seed.id in deployed.nodes
        if (obstacle := _obstacle(seed, deployed, checkout))
    }
    marked = {
        model.id: replace(
            model, obstacle=obstacles[table], obstacle_kind=BlindSpotKind.EDITED_SEED, is_entangled=True
        )
        for model in models.values()
        for table in model.inputs
        if table in obstacles
    }
    return {**models, **marked}


def _obstacle(seed: Node, deployed: Manifest, checkout: Checkout) -> str:
    old = deployed.nodes[seed.id]
    path = checkout.folders.get(seed.package, "") + seed.path
    edited = f"It reads the seed {seed.name}, which differs from the deployed one. Ship that edit by itself."
    if any((old.config.get(name) or None) != (seed.config.get(name) or None) for name in _LOAD_OPTIONS):
        return edited
    if _DIGEST.fullmatch(old.checksum):
        text = checkout.text(path) if old.checksum != seed.checksum else None
        is_same = old.checksum == seed.checksum or (text is not None and old.checksum in exact_digests(text))
        return "" if is_same else edited
    if not old.checksum:
        return ""
    # Of a seed over 1 MiB dbt keeps no digest. Git leaves the time of an unedited file as recorded.
    record = read_parse_record(deployed)
    recorded = record.files.get((old.package, old.path)) if record else None
    if recorded and recorded.modified == checkout.modified(path):
        return ""
    return (
        f"It reads the seed {seed.name}, which is too large for dbt to tell whether it was edited. "
        f"Compile the deployed commit in this checkout, and keep its {PARSE_RECORD}."
    )
