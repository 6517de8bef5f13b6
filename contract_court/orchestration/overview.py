"""The assets that look at the whole project, and so have no partitions."""

from collections.abc import Iterator

import dagster as dg

from contract_court.court import Court
from contract_court.errors import CourtError
from contract_court.orchestration import metadata, pages
from contract_court.orchestration.launchpad import SweepConfig
from contract_court.orchestration.names import Names
from contract_court.orchestration.project_state import ProjectState
from contract_court.orchestration.redaction import shown, told
from contract_court.orchestration.resources import explained, project_state_of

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
        check_specs=[
            dg.AssetCheckSpec(
                NOTHING_BLOCKED,
                asset=key,
                description="Red while any pending migration, or their sequence as a whole, is blocked.",
            ),
            dg.AssetCheckSpec(
                IN_STEP,
                asset=key,
                description="Red when a protected column and its successor disagree during the overlap.",
            ),
        ],
    )
    def pending_changes(context: dg.AssetExecutionContext) -> Iterator[dg.MaterializeResult[None]]:
        """Every migration that is not applied yet, and whether it may ship today."""
        project_state = project_state_of(context, names)
        gate = _judge_pending(project_state)
        yield dg.MaterializeResult(
            metadata=gate.metadata, check_results=[gate, _compare_columns(project_state)]
        )

    return pending_changes


def sweep_asset(names: Names, upstream: list[dg.AssetKey], engine: str) -> dg.AssetsDefinition:
    @dg.asset(
        key=names.key("sweep"),
        deps=upstream,
        group_name=names.of("contract_court_overview"),
        kinds={engine},
        required_resource_keys={names.court},
    )
    def sweep(context: dg.AssetExecutionContext, config: SweepConfig) -> dg.MaterializeResult[None]:
        """Every source column renamed, dropped, retyped and rescaled in turn, ranked by the damage.

        It runs only when asked, and resumes where an interrupted run stopped.
        """
        with explained():
            project_state = project_state_of(context, names)
            court = Court(project_state.court.settings, progress=context.log.debug)
            survey = court.sweep(config.tables, negotiate_top=config.negotiate_top)
            page = pages.write_sweep(project_state, survey)
        return dg.MaterializeResult(metadata=metadata.of_survey(shown(survey), page))

    return sweep


def _judge_pending(project_state: ProjectState) -> dg.AssetCheckResult:
    try:
        answer = shown(project_state.court.check())
    except CourtError as error:
        return _undecided(NOTHING_BLOCKED, error)
    return dg.AssetCheckResult(
        check_name=NOTHING_BLOCKED,
        passed=answer.allowed,
        description=metadata.overview_summary(answer),
        metadata=metadata.of_overview(answer),
    )


def _compare_columns(project_state: ProjectState) -> dg.AssetCheckResult:
    try:
        pairs = shown(project_state.court.drift())
    except CourtError as error:
        return _undecided(IN_STEP, error)
    return dg.AssetCheckResult(
        check_name=IN_STEP,
        passed=all(pair.in_step for pair in pairs),
        description=metadata.drift_summary(pairs),
        metadata=metadata.of_drift(pairs),
    )


def _undecided(check: str, error: CourtError) -> dg.AssetCheckResult:
    """A step that failed would leave the check's last result, perhaps green, on show."""
    return dg.AssetCheckResult(
        check_name=check, passed=False, description=f"Nothing could be checked. {told(error)}"
    )
