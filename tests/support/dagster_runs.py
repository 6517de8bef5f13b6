"""Contract Court's definitions on one project, driven in this process as Dagster's daemon would."""

import dagster as dg

from contract_court.orchestration import build_definitions
from contract_court.orchestration.names import Names
from tests.support.projects import make_project

NAMES = Names()
SILENT = "001_amount_in_dollars"
RENAME = "002_rename_country"
SAFE = "005_add_trial_days"
URGENT = "006_purge_card_bin"
QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


def tiny_project(root):
    """One table and one report, whose total is 7,654,321, and no migration yet."""
    make_project(
        root,
        "create table raw.orders as select 7654321 as cents, 'secret' as note",
        {"revenue": "select sum(cents) as cents from {{ source('raw', 'orders') }}"},
    )
    (root / "migrations").mkdir()
    return root


class Deployment:
    def __init__(self, project, instance, **options):
        self.project = project
        self.migrations = project / "migrations"
        self.instance = instance
        self.definitions = build_definitions(project, dbt_assets=(), **options)
        self.cursors = {}

    def keep_only(self, *changes):
        for path in self.migrations.iterdir():
            if path.stem not in changes:
                path.unlink()

    def run(self, change, *assets, config=None, tags=None):
        self.instance.add_dynamic_partitions(NAMES.partition_set, [change])
        return self.definitions.resolve_job_def(NAMES.change_job).execute_in_process(
            {**QUIET, "ops": config or {}},
            self.instance,
            partition_key=change,
            asset_selection=[dg.AssetKey(asset) for asset in assets] or None,
            raise_on_error=False,
            tags=tags,
        )

    def overview(self, tags=None):
        job = self.definitions.resolve_job_def(NAMES.overview_job)
        result = job.execute_in_process(QUIET, self.instance, tags=tags)
        return {check.check_name: check for check in result.get_asset_check_evaluations()}

    def tick(self, sensor="migration_sensor"):
        """The run requests of one evaluation, whose cursor and partitions are kept."""
        with dg.build_sensor_context(instance=self.instance, cursor=self.cursors.get(sensor)) as context:
            self.last_tick = self.definitions.resolve_sensor_def(sensor)(context)
        if isinstance(self.last_tick, dg.SkipReason):
            return []
        self.cursors[sensor] = self.last_tick.cursor
        for request in self.last_tick.dynamic_partitions_requests or ():
            if isinstance(request, dg.AddDynamicPartitionsRequest):
                self.instance.add_dynamic_partitions(NAMES.partition_set, request.partition_keys)
            else:
                for key in request.partition_keys:
                    self.instance.delete_dynamic_partition(NAMES.partition_set, key)
        return self.last_tick.run_requests

    def catch_up(self):
        """Tick, and carry out each request, until the sensor has no more. Gives the changes that ran."""
        ran = []
        while requests := self.tick():
            for request in requests:
                self.run(request.partition_key, tags=request.tags)
                ran.append(request.partition_key)
        return ran

    @property
    def partitions(self):
        return self.instance.get_dynamic_partitions(NAMES.partition_set)


def materialised(result):
    """Each asset that a run materialised, with its metadata as plain values."""
    return {
        event.asset_key.path[-1]: values(event.step_materialization_data.materialization.metadata)
        for event in result.get_asset_materialization_events()
    }


def values(metadata):
    return {label: entry.value for label, entry in metadata.items()}


def failure(result):
    (event,) = result.get_step_failure_events()
    return event.step_failure_data.user_failure_data.description
