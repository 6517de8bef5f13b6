"""The code location that `workspace.yaml` and `contract-court ui` load.

It serves CONTRACT_COURT_PROJECT_DIR, else the dbt project that Dagster was started in, else the example.
"""

import dagster as dg

from contract_court.orchestration.build import build_definitions
from contract_court.orchestration.dbt_assets import dbt_specs
from contract_court.orchestration.example import project_to_serve


def _code_location() -> dg.Definitions:
    project_dir = project_to_serve()
    models = dbt_specs(project_dir)
    return dg.Definitions.merge(
        dg.Definitions(assets=models, executor=dg.in_process_executor),
        build_definitions(project_dir, dbt_assets=models),
    )


defs = _code_location()
