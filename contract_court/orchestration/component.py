"""The same definitions, for a `defs.yaml`."""

import dagster as dg
from pydantic import Field

from contract_court.orchestration.build import build_definitions
from contract_court.orchestration.resources import SparkResource


class ContractCourtComponent(dg.Component, dg.Model, dg.Resolvable):
    """Measures each pending migration against a dbt project, agrees on terms, and gates the deploy.

    Args:
        project_dir: The dbt project, relative to the `defs.yaml`.
        key_prefix: Goes before every key and name.
        dbt_assets: The keys of your dbt assets, if they aren't dagster-dbt's default ones.
        spark_remote_env: The variable that holds a Spark Connect address, to run in Spark.
        max_concurrent_runs: The most changes that are queued or running at once.

    Example:
        The arguments are the `attributes` of a `defs.yaml`:

        >>> component = ContractCourtComponent.resolve_from_yaml("project_dir: ../analytics")
        >>> component.project_dir, component.max_concurrent_runs
        ('../analytics', 8)
    """

    project_dir: str = Field(description="The dbt project, relative to this file.")
    key_prefix: str = Field(
        default="", description="Goes before every key and name, as in governance/billing."
    )
    dbt_assets: list[str] | None = Field(
        default=None, description="The keys of your dbt assets, if they aren't dagster-dbt's default ones."
    )
    spark_remote_env: str | None = Field(
        default=None, description="Run in Spark, at the Spark Connect address that this variable holds."
    )
    max_concurrent_runs: int = Field(default=8, description="The most changes queued or running at once.")

    def build_defs(self, context: dg.ComponentLoadContext) -> dg.Definitions:
        return build_definitions(
            context.path / self.project_dir,
            dbt_assets=self.dbt_assets,
            key_prefix=self.key_prefix,
            spark=SparkResource(remote=dg.EnvVar(self.spark_remote_env)) if self.spark_remote_env else None,
            max_concurrent_runs=self.max_concurrent_runs,
        )
