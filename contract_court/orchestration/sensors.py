"""The sensors: one launches a run for each change, and one keeps the overview of all of them current."""

from contextlib import suppress
from dataclasses import dataclass
from itertools import takewhile

import dagster as dg
from pydantic import TypeAdapter, ValidationError

from contract_court.errors import CourtError
from contract_court.files.fingerprints import digest
from contract_court.orchestration.metadata import error_text
from contract_court.orchestration.names import REQUEST_TAG, Names
from contract_court.orchestration.project_state import ProjectState
from contract_court.orchestration.resources import CourtResource
from contract_court.orchestration.state import RecordedAnswer
from contract_court.orchestration.watch import MOST_ATTEMPTS, Cursor, next_runs, runs_despite_fault
from contract_court.reporting import dagster_texts as texts

INTERVAL_SECONDS = 5
_PARTITION_TAG = "dagster/partition"
UNDER_WAY = (
    dg.DagsterRunStatus.NOT_STARTED,
    dg.DagsterRunStatus.STARTING,
    dg.DagsterRunStatus.STARTED,
    dg.DagsterRunStatus.CANCELING,
)
_CURSOR = TypeAdapter(Cursor)


@dataclass(frozen=True)
class _Runs:
    """What became of earlier requests, by the instance's records."""

    context: dg.SensorEvaluationContext

    def is_over(self, request: str) -> bool:
        # The daemon submits a tick's runs before the next tick. One that is missing then was deleted from
        # the queue, or dropped when a person stopped the sensor.
        if self.context.last_tick_completion_time is not None:
            return True
        return self.context.instance.get_runs_count(dg.RunsFilter(tags={REQUEST_TAG: request})) > 0

    def was_shown(self, recorded: RecordedAnswer) -> bool:
        instance, events = self.context.instance, dg.DagsterEventType
        run = instance.get_run_by_id(recorded.run_id)
        if run is None or recorded.answer in ("allowed", "waived"):
            # An allowed change has deploy_gate still to come.
            return run is not None and run.is_success
        shown_by = events.ASSET_CHECK_EVALUATION if recorded.answer == "blocked" else events.STEP_FAILURE
        return bool(instance.get_records_for_run(run.run_id, of_type=shown_by, limit=1).records)


def migration_sensor(names: Names, court: CourtResource, most_runs: int) -> dg.SensorDefinition:
    @dg.sensor(
        name=names.of("migration_sensor"),
        job_name=names.change_job,
        minimum_interval_seconds=INTERVAL_SECONDS,
        default_status=dg.DefaultSensorStatus.RUNNING,
        description=texts.DESCRIPTIONS["migration_sensor"],
    )
    def watch_migrations(context: dg.SensorEvaluationContext) -> dg.SensorResult | dg.SkipReason:
        with court.process_config_and_initialize_cm() as project:
            try:
                return _launch_changes(context, project, names, most_runs)
            except CourtError as error:
                # The overview's check shows the fault in red.
                return _revoke_allowed(context, project, names) or dg.SkipReason(error_text(error))

    return watch_migrations


def overview_sensor(names: Names, court: CourtResource) -> dg.SensorDefinition:
    @dg.sensor(
        name=names.of("pending_changes_sensor"),
        job_name=names.overview_job,
        minimum_interval_seconds=INTERVAL_SECONDS,
        default_status=dg.DefaultSensorStatus.RUNNING,
        description=texts.DESCRIPTIONS["pending_changes_sensor"],
    )
    def watch_project(context: dg.SensorEvaluationContext) -> dg.SensorResult | dg.SkipReason:
        with court.process_config_and_initialize_cm() as project:
            try:
                fingerprint = project.fingerprint
            except CourtError as error:
                fingerprint = digest([str(error)])
        return _launch_overview(context, fingerprint, names)

    return watch_project


def _launch_changes(
    context: dg.SensorEvaluationContext, project: ProjectState, names: Names, most_runs: int
) -> dg.SensorResult | dg.SkipReason:
    cursor = _read_cursor(context.cursor)
    if cursor.settled == project.fingerprint:
        return dg.SkipReason(texts.ALL_JUDGED)
    instance = context.instance
    # A person's run counts too: a second one on its partition would undo their edits in the Launchpad.
    unfinished = instance.get_runs(dg.RunsFilter(statuses=(dg.DagsterRunStatus.QUEUED, *UNDER_WAY)))
    busy = {run.tags.get(_PARTITION_TAG, "") for run in unfinished} & set(project.files)
    due = next_runs(project, cursor, busy, _Runs(context), most_runs)
    known = set(instance.get_dynamic_partitions(names.partition_set))
    new = [name for name in due.requests if name not in known]
    gone = sorted((known | set(cursor.changes)) - set(project.files))
    for name in set(gone) & set(cursor.changes):
        project.store.forget(name)
    if set(gone) & set(cursor.changes):
        with suppress(CourtError):  # An unreadable contract is the gate's to report.
            project.court.withdraw_abandoned()
    return dg.SensorResult(
        run_requests=[
            dg.RunRequest(run_key=request, partition_key=name, tags={REQUEST_TAG: request})
            for name, request in due.requests.items()
        ],
        dynamic_partitions_requests=[
            *([names.partitions.build_add_request(new)] if new else []),
            *([names.partitions.build_delete_request(gone)] if gone else []),
        ],
        skip_reason=None if due.requests else texts.progress(len(busy), due.waiting),
        cursor=_CURSOR.dump_json(due.cursor).decode(),
    )


def _revoke_allowed(
    context: dg.SensorEvaluationContext, project: ProjectState, names: Names
) -> dg.SensorResult | None:
    """While nothing can be judged, a failing run takes the green from a change that may be edited."""
    due = runs_despite_fault(project, _read_cursor(context.cursor))
    known = set(context.instance.get_dynamic_partitions(names.partition_set))
    requests = [
        dg.RunRequest(run_key=request, partition_key=name, tags={REQUEST_TAG: request})
        for name, request in due.requests.items()
        if name in known
    ]
    return (
        dg.SensorResult(run_requests=requests, cursor=_CURSOR.dump_json(due.cursor).decode())
        if requests
        else None
    )


def _launch_overview(
    context: dg.SensorEvaluationContext, fingerprint: str, names: Names
) -> dg.SensorResult | dg.SkipReason:
    runs = context.instance.get_runs(dg.RunsFilter(job_name=names.overview_job), limit=MOST_ATTEMPTS)
    if not all(run.is_finished for run in runs):
        return dg.SkipReason(texts.OVERVIEW_RUNNING)
    cursor = _read_cursor(context.cursor)
    same_project = dg.RunsFilter(job_name=names.overview_job, tags={REQUEST_TAG: fingerprint})
    tried = context.instance.get_runs(same_project, limit=MOST_ATTEMPTS)
    # A blocked change fails the check and not the run, so a run that failed was cut short.
    failed = list(takewhile(lambda run: not run.is_success, tried))
    cut_short = 0 < len(failed) < MOST_ATTEMPTS if tried else _Runs(context).is_over(fingerprint)
    if cursor.settled == fingerprint and not cut_short:
        return dg.SkipReason(texts.NOTHING_CHANGED)
    cursor = Cursor(cursor.serial + 1, settled=fingerprint)
    # The checks show no colour while their run is in the queue, so it goes first.
    tags = {REQUEST_TAG: fingerprint, "dagster/priority": "1"}
    return dg.SensorResult(
        run_requests=[dg.RunRequest(run_key=f"{fingerprint}:{cursor.serial}", tags=tags)],
        cursor=_CURSOR.dump_json(cursor).decode(),
    )


def _read_cursor(text: str | None) -> Cursor:
    """A cursor can be edited in the UI. One that makes no sense starts the watch afresh."""
    try:
        return _CURSOR.validate_json(text or "{}")
    except ValidationError:
        return Cursor()
