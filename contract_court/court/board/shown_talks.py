"""Talks that are held only to be shown."""

from dataclasses import replace

from contract_court.contracts.format.document import Withdrawal
from contract_court.court.negotiating import Negotiator
from contract_court.court.workspace import Workspace
from contract_court.migrations.change import Change
from contract_court.negotiation.overrides import Overrides
from contract_court.negotiation.talks import hold_talks
from contract_court.negotiation.transcript import Talks
from contract_court.settings.talks import LanguageModelSettings, OwnerSettings
from contract_court.simulation.results import Measurement


class ShownTalks(Negotiator):
    """No language model is called: it can't alter the terms, and would be paid for each visit to a page."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self._settings = replace(self._settings, llm=LanguageModelSettings())

    def on_migration(self, measurement: Measurement, overrides: Overrides | None = None) -> Talks:
        with self._simulator.reusing_sandbox():
            change = self._simulator.read(self._settings.project_dir / measurement.file)
            return self.hold_talks(measurement, change, OwnerSettings(), "", overrides)

    def withdrawal(self, measurement: Measurement) -> Withdrawal | None:
        """A withdrawn contract binds nothing, so `on_file` leaves it out."""
        record = self._match(self._reader.with_blame_narrowed(measurement)).record
        return record.contract.withdrawal if record else None

    def on_trial(self, measurement: Measurement, change: Change) -> Talks:
        given = self._talks_input(self._reader.with_blame_narrowed(measurement), change, OwnerSettings())
        return hold_talks(given, self._settings.llm)
