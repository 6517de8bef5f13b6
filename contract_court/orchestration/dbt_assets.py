"""The dbt project in Dagster's graph, upstream of the baseline."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import dagster as dg
from dagster_dbt import DagsterDbtTranslator, DagsterDbtTranslatorSettings, build_dbt_asset_specs

from contract_court.court import Court
from contract_court.errors import CourtError
from contract_court.reporting.dagster_texts import project_not_shown

_BUILT = ("model", "seed", "snapshot")


class _Translator(DagsterDbtTranslator):
    """dagster-dbt's own keys, except where two nodes would share one, which Dagster doesn't allow."""

    def __init__(self, manifest: Mapping[str, Any]) -> None:
        super().__init__(
            DagsterDbtTranslatorSettings(enable_asset_checks=False, enable_duplicate_source_asset_keys=True)
        )
        built = [node for node in manifest["nodes"].values() if node["resource_type"] in _BUILT]
        self._uses = Counter(DagsterDbtTranslator.get_asset_key(self, node) for node in built)

    def get_asset_key(self, dbt_resource_props: Mapping[str, Any]) -> dg.AssetKey:
        key: dg.AssetKey = super().get_asset_key(dbt_resource_props)
        is_source = dbt_resource_props["resource_type"] == "source"
        shared = self._uses[key] > (0 if is_source else 1)
        return dg.AssetKey(dbt_resource_props["unique_id"].split(".")) if shared else key

    def get_group_name(self, dbt_resource_props: Mapping[str, Any]) -> str:
        return "dbt"


def dbt_specs(project_dir: Path) -> Sequence[dg.AssetSpec]:
    """The project's seeds and models. They are shown and cannot be run, so no click reaches a warehouse."""
    try:
        path = Court.open(project_dir).readable_manifest()
    except CourtError as error:
        # The code location must load all the same; each run then fails with this message.
        dg.get_dagster_logger().warning(project_not_shown(error))
        return ()
    manifest = json.loads(path.read_bytes())
    try:
        specs: Sequence[dg.AssetSpec] = build_dbt_asset_specs(
            manifest=manifest, dagster_dbt_translator=_Translator(manifest)
        )
    except Exception as error:  # noqa: BLE001
        # dagster-dbt reads more of a manifest than a simulation does, and the gate must outlive its refusal.
        dg.get_dagster_logger().warning(project_not_shown(error))
        return ()
    return specs
