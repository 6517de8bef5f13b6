"""The assets that look at the whole project, and so have no partitions."""

from collections.abc import Iterator

import dagster as dg

from contract_court.court import Court
from contract_court.errors import CourtError
from contract_court.orchestration.launchpad import SweepConfig
from contract_court.orchestration.metadata import app_link, error_text, errors_as_failures, metadata, redacted
from contract_court.orchestration.names import Names
from contract_court.orchestration.pages import write_sweep
from contract_court.orchestration.project_state import ProjectState
from contract_court.orchestration.resources import project_state_of
from contract_court.reporting import dagster_pages as pages
from contract_court.reporting import dagster_texts as texts

NOTHING_BLOCKED = "no_pending_change_is_blocked"
IN_STEP = "overlapping_columns_agree"


def pending_changes_asset(names: Names, upstream: list[dg.AssetKey], engine: str) -> dg.AssetsDefinition:
    """A partitioned check's headline shows only its latest partition, so this check stands apart."""
    key = names.key("pending_changes")

    @dg.asset(
        key=key,
        deps=upstream,
        group_name=names.of("contract_court_overview"),
        kinds={engine},
        required_resource_keys={names.court},
        description=texts.DESCRIPTIONS["pending_changes"],
        check_specs=[
            dg.AssetCheckSpec(name, asset=key, description=texts.DESCRIPTIONS[name])
            for name in (NOTHING_BLOCKED, IN_STEP)
        ],
    )
    def pending_changes(context: dg.AssetExecutionContext) -> Iterator[dg.MaterializeResult[None]]:
        project_state = project_state_of(context, names)
        gate = _judge_pending(project_state)
        yield dg.MaterializeResult(
            metadata=gate.metadata, check_results=[gate, _compare_columns(project_state)]
        )

    return pending_changes


def sweep_asset(names: Names, upstream: list[dg.AssetKey], engine: str) -> dg.AssetsDefinition:
    @dg.asset(
        key=names.key("sweep"),
        description=texts.DESCRIPTIONS["sweep"],
        deps=upstream,
        group_name=names.of("contract_court_overview"),
        kinds={engine},
        required_resource_keys={names.court},
    )
    def sweep(context: dg.AssetExecutionContext, config: SweepConfig) -> dg.MaterializeResult[None]:
        with errors_as_failures():
            project_state = project_state_of(context, names)
            court = Court(project_state.court.settings, progress=context.log.debug)
            survey = court.sweep(config.tables, negotiate_top=config.negotiate_top)
            page = write_sweep(project_state, survey)
        return dg.MaterializeResult(
            metadata=metadata({**pages.survey_page(redacted(survey)), "heat map": page})
        )

    return sweep


def _judge_pending(project_state: ProjectState) -> dg.AssetCheckResult:
    try:
        answer = redacted(project_state.court.check())
    except CourtError as error:
        return _undecided(NOTHING_BLOCKED, error)
    return dg.AssetCheckResult(
        check_name=NOTHING_BLOCKED,
        passed=answer.allowed,
        description=pages.overview_summary(answer),
        metadata=metadata(pages.overview_page(answer)) | app_link(),
    )


def _compare_columns(project_state: ProjectState) -> dg.AssetCheckResult:
    try:
        pairs = redacted(project_state.court.drift())
    except CourtError as error:
        return _undecided(IN_STEP, error)
    return dg.AssetCheckResult(
        check_name=IN_STEP,
        passed=all(pair.in_step for pair in pairs),
        description=pages.drift_summary(pairs),
        metadata=metadata(pages.drift_page(pairs)),
    )


def _undecided(check: str, error: CourtError) -> dg.AssetCheckResult:
    """A step that failed would leave the check's last result, perhaps green, on show."""
    return dg.AssetCheckResult(check_name=check, passed=False, description=texts.undecided(error_text(error)))
