"""The sensors: one launches a run for each change, and one keeps the overview of all of them current."""

import dagster as dg
from pydantic import TypeAdapter, ValidationError

from contract_court.errors import CourtError
from contract_court.orchestration.docket import Docket
from contract_court.orchestration.names import Names
from contract_court.orchestration.resources import CourtResource
from contract_court.orchestration.watch import MOST_ATTEMPTS, Cursor, plan_runs
from contract_court.reporting.phrases import count

INTERVAL_SECONDS = 5
REQUEST_TAG = "contract_court/request"
_PARTITION_TAG = "dagster/partition"
_UNFINISHED = (
    dg.DagsterRunStatus.QUEUED,
    dg.DagsterRunStatus.NOT_STARTED,
    dg.DagsterRunStatus.STARTING,
    dg.DagsterRunStatus.STARTED,
    dg.DagsterRunStatus.CANCELING,
)
_CURSOR = TypeAdapter(Cursor)


def migration_sensor(names: Names, court: CourtResource, most_runs: int) -> dg.SensorDefinition:
    @dg.sensor(
        name=names.of("migration_sensor"),
        job_name=names.change_job,
        minimum_interval_seconds=INTERVAL_SECONDS,
        default_status=dg.DefaultSensorStatus.RUNNING,
        description="Watches the migrations folder. It adds a partition for each pending file, and runs it "
        "again when the file, the manifest, court.yml, one of its contracts or the gate's answer changes.",
    )
    def watch_migrations(context: dg.SensorEvaluationContext) -> dg.SensorResult | dg.SkipReason:
        with court.process_config_and_initialize_cm() as docket:
            try:
                return _launch_changes(context, docket, names, most_runs)
            except CourtError as error:
                # The cursor stays as it is, so nothing is lost. The overview's check shows the fault in red.
                return dg.SkipReason(str(error))

    return watch_migrations


def overview_sensor(names: Names, court: CourtResource) -> dg.SensorDefinition:
    @dg.sensor(
        name=names.of("pending_changes_sensor"),
        job_name=names.overview_job,
        minimum_interval_seconds=INTERVAL_SECONDS,
        default_status=dg.DefaultSensorStatus.RUNNING,
        description="Asks the gate about all pending changes each day, and whenever a migration, a contract, "
        "the manifest, court.yml or the source file changes.",
    )
    def watch_project(context: dg.SensorEvaluationContext) -> dg.SensorResult | dg.SkipReason:
        with court.process_config_and_initialize_cm() as docket:
            try:
                world = docket.world
            except CourtError as error:
                world = str(error)
        return _launch_overview(context, world, names)

    return watch_project


def _launch_changes(
    context: dg.SensorEvaluationContext, docket: Docket, names: Names, most_runs: int
) -> dg.SensorResult | dg.SkipReason:
    cursor = _read_cursor(context.cursor)
    if cursor.settled == docket.world:
        return dg.SkipReason("Every pending change has been judged.")
    instance = context.instance
    # A person's run counts too: a second one on its partition would undo their edits in the Launchpad.
    unfinished = instance.get_runs(dg.RunsFilter(statuses=_UNFINISHED))
    busy = {run.tags.get(_PARTITION_TAG, "") for run in unfinished} & set(docket.files)

    def was_launched(request: str) -> bool:
        return instance.get_runs_count(dg.RunsFilter(tags={REQUEST_TAG: request})) > 0

    plan = plan_runs(docket, cursor, busy, was_launched, most_runs)
    known = set(instance.get_dynamic_partitions(names.partition_set))
    new = [name for name in plan.requests if name not in known]
    gone = sorted((known | set(cursor.changes)) - set(docket.files))
    for name in set(gone) & set(cursor.changes):
        docket.stages.forget(name)
    progress = f"{count(len(busy), 'change')} being judged, {plan.waiting:,} waiting."
    return dg.SensorResult(
        run_requests=[
            dg.RunRequest(run_key=request, partition_key=name, tags={REQUEST_TAG: request})
            for name, request in plan.requests.items()
        ],
        dynamic_partitions_requests=[
            *([names.partitions.build_add_request(new)] if new else []),
            *([names.partitions.build_delete_request(gone)] if gone else []),
        ],
        skip_reason=None if plan.requests else progress,
        cursor=_CURSOR.dump_json(plan.cursor).decode(),
    )


def _launch_overview(
    context: dg.SensorEvaluationContext, world: str, names: Names
) -> dg.SensorResult | dg.SkipReason:
    runs = context.instance.get_runs(dg.RunsFilter(job_name=names.overview_job), limit=MOST_ATTEMPTS)
    if not all(run.is_finished for run in runs):
        return dg.SkipReason("The pending changes are being judged.")
    cursor = _read_cursor(context.cursor)
    # A blocked change fails the check and not the run, so a run that failed was cut short.
    tried = [run for run in runs if run.tags.get(REQUEST_TAG) == world]
    cut_short = 0 < len(tried) < MOST_ATTEMPTS and not runs[0].is_success
    if cursor.settled == world and not cut_short:
        return dg.SkipReason("Nothing has changed.")
    cursor = Cursor(cursor.serial + 1, settled=world)
    # The checks show no colour while their run is in the queue, so it goes first.
    tags = {REQUEST_TAG: world, "dagster/priority": "1"}
    return dg.SensorResult(
        run_requests=[dg.RunRequest(run_key=f"{world}:{cursor.serial}", tags=tags)],
        cursor=_CURSOR.dump_json(cursor).decode(),
    )


def _read_cursor(text: str | None) -> Cursor:
    """A cursor can be edited in the UI. One that makes no sense starts the watch afresh."""
    try:
        return _CURSOR.validate_json(text or "{}")
    except ValidationError:
        return Cursor()
