"""What a person can edit for one run in Dagster's Launchpad."""

import dagster as dg
from pydantic import Field

from contract_court.court import Court
from contract_court.negotiation.overrides import Overrides
from contract_court.negotiation.transcript import Talks
from contract_court.simulation.results import Measurement


class FreezeConfig(dg.Config):
    start: str = Field(description='The first day, in quotes: "2027-03-25".')
    end: str = Field(description="The last day.")
    reason: str = ""


class NeedConfig(dg.Config):
    notice_days: int | None = Field(default=None, description="Days from the last signature to the overlap.")
    overlap_days: int | None = Field(default=None, description="Days for which the old column must stay.")
    freezes: list[FreezeConfig] | None = Field(
        default=None, description="Days on which the overlap may neither start nor end."
    )
    approval: str | None = Field(default=None, description="Who signs for the team: agent or human.")


class TalksConfig(dg.Config):
    """Whatever is left out keeps its value from dbt's meta and court.yml."""

    teams: dict[str, NeedConfig] = Field(
        default={}, description="Needs by team, as finance: {notice_days: 25}."
    )
    reports: dict[str, NeedConfig] = Field(default={}, description="Needs by report; these beat its team's.")
    max_notice_days: int | None = Field(default=None, description="The most notice that the owner will give.")
    max_overlap_days: int | None = Field(
        default=None, description="The longest overlap that the owner allows."
    )
    deadline: str | None = Field(default=None, description='The owner\'s last day, in quotes: "2027-06-30".')
    max_view_days: int | None = Field(default=None, description="How long a compatibility view may stand in.")
    pull_request: str = Field(default="", description="The author's words, from which the intent is read.")

    def hold_talks(self, court: Court, measurement: Measurement) -> Talks:
        given = self.model_dump(exclude_none=True)
        limits = {name: given[name] for name in ("deadline", "max_view_days") if name in given}
        return court.hold_talks(
            measurement,
            max_notice=self.max_notice_days,
            max_overlap=self.max_overlap_days,
            pull_request=self.pull_request,
            overrides=Overrides("the Launchpad", given["teams"], given["reports"], limits),
        )


class SweepConfig(dg.Config):
    tables: list[str] = Field(default=[], description="Source tables, as schema.table. Empty means all.")
    negotiate_top: int = Field(default=0, description="Preview the talks for this many of the worst changes.")
