"""The use cases, which the command line, Dagster and Python users all call."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from datetime import UTC, date, datetime
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from contract_court.settings.schema import Settings

if TYPE_CHECKING:
    from contract_court.contracts.document import Contract
    from contract_court.contracts.results import Case, Drift, GateResult, Settlement, Survey
    from contract_court.negotiation.transcript import Talks
    from contract_court.simulation.results import Measurement
    from contract_court.simulation.simulator import Simulator


class Court:
    def __init__(
        self,
        settings: Settings,
        instant: datetime | None = None,
        progress: Callable[[str], None] = lambda _: None,
    ) -> None:
        self.settings = settings
        self.instant = instant or datetime.now(UTC)
        self.progress = progress

    @classmethod
    def open(cls, project_dir: Path | str | None = None, **flags: Any) -> Court:
        from contract_court.settings.load import load_settings

        return cls(load_settings(Path(project_dir) if project_dir else None, **flags))

    @property
    def today(self) -> date:
        return self.settings.today or self.instant.date()

    @cached_property
    def simulator(self) -> Simulator:
        from contract_court.simulation.simulator import Simulator

        return Simulator(self.settings, self.instant, self.progress)

    def simulate(self, migration: Path | str) -> Measurement:
        return self.simulator.measure(self.simulator.read(Path(migration)))

    def replay(self, migration: Path | str) -> Measurement:
        return self.simulator.replay(self.simulator.read(Path(migration)))

    def negotiate(
        self,
        migration: Path | str,
        *,
        max_notice: int | None = None,
        max_overlap: int | None = None,
        pull_request: str = "",
    ) -> Case:
        raise NotImplementedError

    def hold_talks(
        self,
        measurement: Measurement,
        *,
        max_notice: int | None = None,
        max_overlap: int | None = None,
        pull_request: str = "",
    ) -> Talks:
        raise NotImplementedError

    def settle(self, measurement: Measurement, talks: Talks) -> Settlement:
        raise NotImplementedError

    def sign(
        self, contract: Path | str, *, team: str, by: str, accept_numbers: bool = False, reason: str = ""
    ) -> Settlement:
        raise NotImplementedError

    def rule(
        self,
        migration: Path | str,
        *,
        by: str,
        reason: str,
        notice_days: int | None = None,
        overlap_days: int | None = None,
        reject: bool = False,
    ) -> Settlement:
        raise NotImplementedError

    def check(
        self, migrations: Sequence[Path | str] = (), *, base: str | None = None, warn_only: bool = False
    ) -> GateResult:
        raise NotImplementedError

    def gate(self, measurement: Measurement) -> GateResult:
        raise NotImplementedError

    def drift(self) -> tuple[Drift, ...]:
        raise NotImplementedError

    def contracts(self) -> tuple[Contract, ...]:
        raise NotImplementedError

    def transcript(self, contract: Path | str) -> Talks:
        raise NotImplementedError

    def export(self, contract: Path | str | None = None) -> str:
        raise NotImplementedError

    def sweep(self, tables: Sequence[str] = (), *, negotiate_top: int = 0) -> Survey:
        raise NotImplementedError
