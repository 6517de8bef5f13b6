"""The dbt project with its needs as the base branch states them."""

import json
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from contract_court import limits
from contract_court.contracts.base.git import GitRef
from contract_court.errors import CourtError
from contract_court.files.text import read_text
from contract_court.files.yaml import parse_yaml
from contract_court.negotiation.needs import NEED_KEYS, declared_name
from contract_court.project.graph import SQL_FILE, Exposure, Model, Project

# A report that changes hands takes on the needs of another team.
_TEAM = r"""owner["' ]*:|(owner|group) *= *["']|\+group *:"""
_OWNER_COMMENT = "--[[:blank:]]*[Oo][Ww][Nn][Ee][Rr][[:blank:]]*:"

Metas = dict[str, dict[str, Any]]
PartyT = TypeVar("PartyT", Model, Exposure)


def project_on(base: GitRef, project: Project) -> Project:
    """From the base's manifest if git holds one, and otherwise from the property files that were edited."""
    if base.files(project.manifest):
        then = _from_manifest(base, project.manifest)
        parties: list[Model | Exposure] = [*project.models.values(), *project.exposures]
        now = {declared_name(party): dict(party.meta) for party in parties if declared_name(party) in then}
    else:
        then, now = _from_properties(base, project.root)
    return replace(
        project,
        models={id_: _restored(model, then, now) for id_, model in project.models.items()},
        exposures=tuple(_restored(exposure, then, now) for exposure in project.exposures),
    )


def needs_out_of_sight(base: GitRef, project: Project) -> list[Path]:
    """Edited files that may state needs in a way that only dbt can work out."""
    if base.files(project.manifest):
        return []
    edited = base.edited(project.root, "|".join((*NEED_KEYS, _TEAM)))
    jinja = {project.root / model.path for model in project.models.values()} | {
        project.root / "dbt_project.yml"
    }
    return [path for path in edited if path in jinja and base.files(path)]


def readers_with_new_owner(base: GitRef, project: Project, reports: Collection[str]) -> list[str]:
    """The `readers` files among these reports whose owner comment was edited. No manifest records it."""
    files = {m.path for m in project.models.values() if m.materialized == SQL_FILE and m.name in reports}
    paths = {file: project.root / file for file in sorted(files)}
    return [file for file, path in paths.items() if base.files(path) and base.edited(path, _OWNER_COMMENT)]


def _restored(party: PartyT, then: Metas, now: Metas) -> PartyT:
    name = declared_name(party)
    if name not in then and name not in now:
        return party
    earlier = then.get(name, {})
    meta = {key: value for key, value in party.meta.items() if key not in now.get(name, {})} | earlier
    owner = earlier.get("owner")
    return replace(party, meta=meta, team=owner if isinstance(owner, str) else party.team)


def _from_manifest(base: GitRef, path: Path) -> Metas:
    try:
        manifest = json.loads(base.read(path, limits.MANIFEST_BYTES))
        nodes = [*manifest["nodes"].values(), *manifest.get("exposures", {}).values()]
        return {node["name"]: _meta(node) for node in nodes if node.get("resource_type") != "seed"}
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise CourtError(
            f"This is no dbt manifest on {base.ref}", file=path, remedy="Pass --state."
        ) from error


def _from_properties(base: GitRef, root: Path) -> tuple[Metas, Metas]:
    then: Metas = {}
    now: Metas = {}
    for path in base.edited(root):
        if path.suffix in (".yml", ".yaml"):
            if base.files(path):
                then.update(_declared(base.read(path, limits.YAML_BYTES), path))
            if path.is_file():
                now.update(_declared(read_text(path, limits.YAML_BYTES), path))
    return then, now


def _declared(text: str, path: Path) -> Iterator[tuple[str, dict[str, Any]]]:
    if not any(key in text for key in (*NEED_KEYS, "owner")) or not (
        "models:" in text or "exposures:" in text
    ):
        return
    document = parse_yaml(text, str(path), repeated_keys=True)
    for section in ("models", "snapshots", "exposures"):
        entries = document.get(section) if isinstance(document, Mapping) else None
        for entry in entries if isinstance(entries, list) else ():
            if isinstance(entry, Mapping) and "name" in entry:
                yield str(entry["name"]), _meta(entry)


def _meta(node: Mapping[str, Any]) -> dict[str, Any]:
    config = node.get("config")
    places = (node.get("meta"), config.get("meta") if isinstance(config, Mapping) else None)
    return {key: value for meta in places if isinstance(meta, Mapping) for key, value in meta.items()}
