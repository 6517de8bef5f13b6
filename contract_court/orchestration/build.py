"""Contract Court's definitions for one dbt project, ready to merge into a code location."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import dagster as dg

from contract_court.errors import CourtError
from contract_court.orchestration.assets import contract_assets, simulation_assets
from contract_court.orchestration.checks import contract_check
from contract_court.orchestration.names import Names
from contract_court.orchestration.overview import pending_changes_asset, sweep_asset
from contract_court.orchestration.resources import (
    CourtResource,
    SparkResource,
    read_only_source,
    stage_io_manager,
)
from contract_court.orchestration.sensors import migration_sensor, overview_sensor
from contract_court.project.layout import read_layout
from contract_court.project.profile import read_profile
from contract_court.settings.load import load_settings

Upstream = dg.AssetsDefinition | dg.AssetSpec | dg.AssetKey | str


def build_definitions(
    project_dir: Path | str,
    *,
    dbt_assets: Upstream | Iterable[Upstream] | None = None,
    key_prefix: str | Sequence[str] = (),
    spark: SparkResource | None = None,
    max_concurrent_runs: int = 8,
) -> dg.Definitions:
    """The stages, checks, jobs, sensors and resources. No executor, logger or default I/O manager is set.

    `dbt_assets` are your own definitions of the project's models, or their keys; the baseline is placed
    downstream of them. Left out, they are taken to have dagster-dbt's default keys. `key_prefix` goes
    before every key and name. `max_concurrent_runs` bounds the changes that are queued or running at once.
    """
    if max_concurrent_runs < 1:
        raise CourtError(f"max_concurrent_runs must be at least 1, not {max_concurrent_runs}")
    project_dir = Path(project_dir).resolve()
    names = Names(tuple(filter(None, key_prefix.split("/")) if isinstance(key_prefix, str) else key_prefix))
    upstream = _last_of(_default_assets(project_dir) if dbt_assets is None else dbt_assets)
    court = _court_resource(project_dir, spark)
    engine = "spark" if court.spark else "duckdb"
    stages = [*simulation_assets(names, upstream, engine), *contract_assets(names)]
    pending = pending_changes_asset(names, upstream, engine)
    resources = {
        names.court: court,
        names.io_manager: stage_io_manager(names),
        names.of("contract_court_source"): court.source,
        names.of("contract_court_spark"): court.spark,
    }
    jobs = [
        (names.change_job, stages, "Measures one change, holds the talks, signs, and asks the gate."),
        (names.overview_job, [pending], "Asks the gate about all that is pending, and looks for drift."),
    ]
    return dg.Definitions(
        assets=[*stages, pending, sweep_asset(names, upstream, engine)],
        asset_checks=[contract_check(names)],
        jobs=[
            # A process for each step would spend far longer on imports than on the work.
            dg.define_asset_job(name, assets, description=description, executor_def=dg.in_process_executor)
            for name, assets, description in jobs
        ],
        sensors=[migration_sensor(names, court, max_concurrent_runs), overview_sensor(names, court)],
        resources={key: resource for key, resource in resources.items() if resource is not None},
    )


def _court_resource(project_dir: Path, spark: SparkResource | None) -> CourtResource:
    try:
        settings = load_settings(project_dir)
        source = settings.source or read_profile(read_layout(project_dir), settings).source
    except CourtError:
        # A bad court.yml must not take the user's other jobs down. Our own runs will report it.
        return CourtResource(project_dir=str(project_dir), spark=spark)
    if spark or settings.engine == "spark":
        return CourtResource(project_dir=str(project_dir), spark=spark or SparkResource())
    is_file = source and Path(source).is_absolute() and not Path(source).is_dir()
    return CourtResource(
        project_dir=str(project_dir), source=read_only_source(Path(source)) if source and is_file else None
    )


def _default_assets(project_dir: Path) -> Sequence[dg.AssetSpec]:
    # dagster-dbt takes three seconds to import, which a caller that names its assets is spared.
    from contract_court.orchestration.dbt_assets import dbt_specs

    return dbt_specs(project_dir)


def _last_of(assets: Upstream | Iterable[Upstream]) -> list[dg.AssetKey]:
    """The assets that no other reads. The rest are upstream through them, with far fewer edges to draw."""
    specs: list[dg.AssetSpec] = []
    for asset in [assets] if isinstance(assets, Upstream) else assets:
        if isinstance(asset, dg.AssetsDefinition):
            specs += asset.specs
        elif isinstance(asset, dg.AssetSpec):
            specs.append(asset)
        else:
            specs.append(
                dg.AssetSpec(dg.AssetKey.from_user_string(asset) if isinstance(asset, str) else asset)
            )
    read = {dep.asset_key for spec in specs for dep in spec.deps if dep.asset_key != spec.key}
    return sorted({spec.key for spec in specs} - read)
