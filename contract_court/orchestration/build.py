"""Contract Court's definitions for one dbt project, ready to merge into a code location."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

import dagster as dg

from contract_court.court import Court
from contract_court.errors import CourtError
from contract_court.orchestration.assets import contract_assets, measuring_assets
from contract_court.orchestration.checks import contract_check
from contract_court.orchestration.names import Names
from contract_court.orchestration.notice_sensor import notice_sensor
from contract_court.orchestration.overview import pending_changes_asset, sweep_asset
from contract_court.orchestration.project_state import source_file
from contract_court.orchestration.resources import (
    CourtResource,
    SparkResource,
    read_only_source,
    stage_io_manager,
)
from contract_court.orchestration.sensors import migration_sensor, overview_sensor
from contract_court.reporting.dagster_texts import DESCRIPTIONS

Upstream = dg.AssetsDefinition | dg.AssetSpec | dg.AssetKey | str


def build_definitions(
    project_dir: Path | str,
    *,
    dbt_assets: Upstream | Iterable[Upstream] | None = None,
    key_prefix: str | Sequence[str] = (),
    spark: SparkResource | None = None,
    max_concurrent_runs: int = 8,
) -> dg.Definitions:
    """Build the assets, checks, jobs, sensors and resources for one dbt project.

    No executor, logger or default I/O manager is set, so the result merges into any code location.

    Args:
        project_dir: The dbt project. Its court.yml and the `CONTRACT_COURT_*` variables give the settings.
        dbt_assets: Your own definitions of the project's models, or their keys. The stages are placed
            downstream of them. Left out, they are taken to have dagster-dbt's default keys.
        key_prefix: Goes before every asset key, and the name of every job, sensor and resource.
        spark: Runs the passes in Spark.
        max_concurrent_runs: The most changes that are queued or running at once.

    Raises:
        CourtError: If `max_concurrent_runs` is less than 1. A damaged project fails its runs instead.

    Example:
        >>> definitions = build_definitions(".", dbt_assets=["marts/revenue"], key_prefix="billing")
        >>> definitions.resolve_job_def("billing_judge_change").partitions_def.name
        'billing_contract_court_changes'
    """
    if max_concurrent_runs < 1:
        raise CourtError(f"max_concurrent_runs must be at least 1, not {max_concurrent_runs}")
    project_dir = Path(project_dir).resolve()
    names = Names(tuple(filter(None, key_prefix.split("/")) if isinstance(key_prefix, str) else key_prefix))
    upstream = _last_of(_default_assets(project_dir) if dbt_assets is None else dbt_assets)
    court, engine = _court_resource(project_dir, spark)
    stages = [*measuring_assets(names, upstream, engine), *contract_assets(names)]
    pending = pending_changes_asset(names, upstream, engine)
    resources = {
        names.court: court,
        names.io_manager: stage_io_manager(names),
        names.of("contract_court_source"): court.source,
        names.of("contract_court_spark"): court.spark,
    }
    jobs = {"judge_change": stages, "judge_pending_changes": [pending]}
    return dg.Definitions(
        assets=[*stages, pending, sweep_asset(names, upstream, engine)],
        asset_checks=[contract_check(names)],
        jobs=[
            # A process for each step would spend far longer on imports than on the work.
            dg.define_asset_job(
                names.of(name), assets, description=DESCRIPTIONS[name], executor_def=dg.in_process_executor
            )
            for name, assets in jobs.items()
        ],
        sensors=[
            migration_sensor(names, court, max_concurrent_runs),
            overview_sensor(names, court),
            notice_sensor(names, court),
        ],
        resources={key: resource for key, resource in resources.items() if resource is not None},
    )


def _court_resource(project_dir: Path, spark: SparkResource | None) -> tuple[CourtResource, str]:
    """The resource, and the name of the engine, which Dagster shows as the assets' kind."""
    engine, source = "duckdb", None
    # A bad court.yml must not take the user's other jobs down. Our own runs will report it.
    with suppress(CourtError):
        court = Court.open(project_dir)
        engine, source = court.settings.engine, source_file(court.profile_source())
    if spark or engine == "spark":
        return CourtResource(project_dir=str(project_dir), spark=spark or SparkResource()), "spark"
    resource = CourtResource(
        project_dir=str(project_dir), source=read_only_source(source) if source else None
    )
    return resource, str(engine)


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
