"""One change through the pipeline in this process, with no server: what the demo runs."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import dagster as dg

from contract_court.contracts.results import Case, GateResult
from contract_court.errors import CourtError
from contract_court.orchestration.build import build_definitions
from contract_court.orchestration.names import Names
from contract_court.orchestration.project_state import ProjectState

_QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


@dataclass(frozen=True)
class PipelineRun:
    """`materialised` names the assets that the run got to, in order; `failed_checks` what stopped it."""

    case: Case
    answer: GateResult
    materialised: tuple[str, ...]
    failed_checks: tuple[str, ...]
    page: Path


def judge_change(project_dir: Path, change: str, on_stage: Callable[[str], None]) -> PipelineRun:
    """`on_stage` hears the name of each step as it ends."""

    @dg.success_hook
    def report_stage(context: dg.HookContext) -> None:
        on_stage(context.step_key)

    names = Names()
    job = build_definitions(project_dir, dbt_assets=()).resolve_job_def(names.change_job)
    with dg.DagsterInstance.ephemeral(settings={"telemetry": {"enabled": False}}) as instance:
        instance.add_dynamic_partitions(names.partition_set, [change])
        result = job.with_hooks({report_stage}).execute_in_process(
            _QUIET, instance, partition_key=change, raise_on_error=False
        )
    checks = result.get_asset_check_evaluations()
    if not checks:
        errors = [event.step_failure_data.error_display_string for event in result.get_step_failure_events()]
        raise CourtError(f"The pipeline stopped before the gate. {' '.join(errors)}")
    case = Case(*map(result.output_for_node, ("mart_diff", "negotiation_transcript", "signed_contract")))
    project = ProjectState(project_dir)
    return PipelineRun(
        case,
        project.court.gate(case.measurement),
        tuple(
            event.asset_key.path[-1] for event in result.get_asset_materialization_events() if event.asset_key
        ),
        tuple(check.check_name for check in checks if not check.passed),
        project.store.case_page(change),
    )
