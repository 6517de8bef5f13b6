"""What our definitions are called. A key prefix sets one project's apart from another's."""

import re
from dataclasses import dataclass

import dagster as dg

# Marks the runs that a sensor asked for.
REQUEST_TAG = "contract_court/request"
HONOURED = "contract_is_honoured"


@dataclass(frozen=True)
class Names:
    prefix: tuple[str, ...] = ()

    def key(self, asset: str) -> dg.AssetKey:
        return dg.AssetKey([*self.prefix, asset])

    def of(self, name: str) -> str:
        """The name of a job, sensor, group or resource, which Dagster wants to be an identifier."""
        return re.sub(r"\W", "_", "_".join((*self.prefix, name)), flags=re.ASCII)

    @property
    def partition_set(self) -> str:
        return self.of("contract_court_changes")

    @property
    def partitions(self) -> dg.DynamicPartitionsDefinition:
        return dg.DynamicPartitionsDefinition(name=self.partition_set)

    @property
    def change_job(self) -> str:
        return self.of("judge_change")

    @property
    def overview_job(self) -> str:
        return self.of("judge_pending_changes")

    @property
    def court(self) -> str:
        return self.of("contract_court")

    @property
    def io_manager(self) -> str:
        return self.of("contract_court_stages")
