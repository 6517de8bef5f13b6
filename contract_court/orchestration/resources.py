"""The resources: the project, where it runs its passes, and where the stages are kept."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import dagster as dg
import duckdb
from dagster_duckdb import DuckDBResource
from pydantic import Field

from contract_court.orchestration.metadata import errors_as_failures
from contract_court.orchestration.names import Names
from contract_court.orchestration.project_state import ProjectState
from contract_court.reporting import dagster_texts as texts


class SparkResource(dg.ConfigurableResource["SparkResource"]):
    """Runs the passes, the diff and the sweep in Spark. Pass it to `build_definitions` as `spark`.

    Args:
        remote: A Spark Connect address. Left out, it is the `spark_remote` setting, or Spark runs locally.

    Example:
        >>> SparkResource(remote=dg.EnvVar("SPARK_URL")).remote.env_var_name
        'SPARK_URL'
    """

    remote: str | None = Field(
        default=None,
        description="A Spark Connect address, sc://...; use EnvVar if it holds a token. "
        "Unset, it is the spark_remote setting, or else Spark runs locally.",
    )


class CourtResource(dg.ConfigurableResource[ProjectState]):
    """One dbt project. Its other settings come from court.yml and CONTRACT_COURT_* variables."""

    project_dir: str = Field(description="The folder that holds dbt_project.yml.")
    source: DuckDBResource | None = None
    spark: SparkResource | None = None

    @contextmanager
    def yield_for_execution(self, context: dg.InitResourceContext) -> Iterator[ProjectState]:
        if self.source and context.run and Path(self.source.database).is_file():
            _wait_for_writers(self.source)
        flags = {"engine": "spark", "spark_remote": self.spark.remote} if self.spark else {}
        project = ProjectState(
            Path(self.project_dir), Path(self.source.database) if self.source else None, flags
        )
        # The warning that a run could not be logged to MLflow belongs in Dagster's own log.
        logger, handlers = (
            logging.getLogger("contract_court.mlflow"),
            context.log.handlers if context.log else [],
        )
        for handler in handlers:
            logger.addHandler(handler)
        try:
            yield project
        finally:
            for handler in handlers:
                logger.removeHandler(handler)
            project.close_simulations()


@dataclass(frozen=True)
class _StageIOManager(dg.IOManager):
    project: ProjectState

    def handle_output(self, context: dg.OutputContext, obj: object) -> None:
        change, stage = context.asset_partition_key, context.asset_key.path[-1]
        with errors_as_failures():
            self.project.store.save(change, stage, self.project.inputs(change), obj)
        context.add_output_metadata(
            {"stored at": dg.MetadataValue.path(self.project.store.path(change, stage))}
        )

    def load_input(self, context: dg.InputContext) -> object:
        change, stage = context.asset_partition_key, context.asset_key.path[-1]
        with errors_as_failures():
            inputs = self.project.inputs(change)
            result = self.project.store.load(change, stage, inputs, context.dagster_type.typing_type)
            if result is None:
                raise texts.stale_stage(stage, change)
        return result


def stage_io_manager(names: Names) -> dg.IOManagerDefinition:
    # By key, to get the ProjectState that did the work. A nested resource is a second one, which would read
    # the files later and could stamp a result with an edit that it never saw.
    @dg.io_manager(
        required_resource_keys={names.court},
        description=texts.DESCRIPTIONS["contract_court_stages"],
    )
    def stages(context: dg.InitResourceContext) -> dg.IOManager:
        return _StageIOManager(getattr(context.resources, names.court))

    return stages


def read_only_source(database: Path) -> DuckDBResource:
    # Left to itself the resource opens the file for writing.
    return DuckDBResource(database=str(database), connection_config={"access_mode": "READ_ONLY"})


def project_state_of(
    context: dg.AssetExecutionContext | dg.AssetCheckExecutionContext, names: Names
) -> ProjectState:
    """The resource's key depends on the prefix, so it can't be a parameter's name."""
    project: ProjectState = getattr(context.resources, names.court)
    return project


def _wait_for_writers(source: DuckDBResource) -> None:
    """dbt holds the file while it builds, and this resource backs off and retries for a minute or two."""
    # If the file stays closed to us, the simulation says why and what to do.
    with suppress(duckdb.Error), source.get_connection():
        pass
