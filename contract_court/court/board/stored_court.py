"""A `Court` that keeps each measurement, so that the talks, the gate and a decision use the one shown."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cached_property
from importlib.metadata import version
from itertools import takewhile
from pathlib import Path

from contract_court.court.board.store import ResultStore
from contract_court.court.court import Court
from contract_court.files.fingerprints import digest, of_code, of_content, of_last_write
from contract_court.migrations.change import Change
from contract_court.settings.load import settings_file
from contract_court.settings.schema import Settings
from contract_court.simulation.results import Measurement
from contract_court.simulation.simulator import Simulator

_NOT_MEASURED_BY = ("today", "owner", "tables", "changes", "teams", "needs", "llm", "arbiters", "mlflow")
_VERSION = version("contract-court")


@dataclass(frozen=True)
class StoredMeasurement:
    """`earlier` is a digest of the pending files before it, if it could not be applied without them."""

    measurement: Measurement
    measured_at: datetime
    earlier: str


class StoringSimulator(Simulator):
    """`measured_at` holds, by change, when the measurement that it last gave was made."""

    def __init__(self, court: "StoredCourt") -> None:
        super().__init__(court.settings, court.instant, court.progress)
        self.measured_at: dict[str, datetime] = {}
        self._court = court

    def measure(self, *changes: Change, after: Sequence[Change] | None = None) -> Measurement:
        store = self._court.store
        key = digest([_identities(changes), after is None, _identities(after or ())])
        path = store.path("measurements", self._court.inputs, f"{key}.json")
        stored = store.load(path, StoredMeasurement)
        if stored is None or (stored.measurement.after and stored.earlier != self._earlier(changes)):
            earlier = self._earlier(changes)
            stored = StoredMeasurement(super().measure(*changes, after=after), datetime.now(UTC), earlier)
            store.save(path, stored)
            # As it will be read from now on, so that its digest is the same the first time.
            stored = store.load(path, StoredMeasurement) or stored
        self.measured_at[stored.measurement.change] = stored.measured_at
        return stored.measurement

    def _earlier(self, changes: Sequence[Change]) -> str:
        own = {change.path for change in changes}
        return digest(map(of_content, takewhile(lambda path: path not in own, self.history().pending)))


class StoredCourt(Court):
    """Its two digests open no database, and are taken before anything that they cover is read."""

    @cached_property
    def simulator(self) -> StoringSimulator:
        return StoringSimulator(self)

    @property
    def commands_folder(self) -> Path:
        """A visitor has a checkout of their own, and doesn't know where the server was started."""
        return self.settings.project_dir

    @cached_property
    def store(self) -> ResultStore:
        return ResultStore(self.settings.project_dir)

    @cached_property
    def inputs(self) -> str:
        """A digest of what a measurement reads besides the migration.

        It holds the date, since models read the clock and a server's data has no time of writing.
        """
        settings, unset = self.settings, Settings()
        measured_by = replace(settings, **{name: getattr(unset, name) for name in _NOT_MEASURED_BY})
        source = self.profile_source()
        files = [path for path in self.input_files() if path != settings_file(settings.project_dir)]
        files += [self.store.path("measure-again"), Path(f"{source}"), Path(f"{source}.wal")]
        code = [of_code(path) for path in self.code_files()]
        stated = [measured_by, settings.engine_is_set, source, settings.scratch_url, settings.spark_remote]
        return digest([_VERSION, self.instant.date(), stated, [of_last_write(path) for path in files], code])

    @cached_property
    def fingerprint(self) -> str:
        """A digest of all that any answer depends on."""
        files = [*self.migrations().values(), self.settings.contracts, *self.decision_files()]
        return digest([self.inputs, self.settings, self.today, [(f, of_last_write(f)) for f in files]])

    def measure_again(self) -> None:
        """Put every stored measurement out of date, as new data on a server may have."""
        self.store.save(self.store.path("measure-again"), datetime.now(UTC))


def _identities(changes: Sequence[Change]) -> list[object]:
    return [(change.name, change.path, change.digest, [s.text for s in change.up]) for change in changes]
