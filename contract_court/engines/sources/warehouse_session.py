"""Calls on a cloud warehouse: made again after a lost connection, and explained without its secrets."""

import re
import time
from collections.abc import Callable
from typing import TypeVar
from urllib.parse import quote, quote_plus

from contract_court.engines.sources.warehouse import Fault, Warehouse
from contract_court.errors import CourtError

Result = TypeVar("Result")

# The pause before each further try.
RETRY_SECONDS = (1.0, 4.0)
_LONGEST_CAUSE = 400
# The address of a page of results is signed, and lets anyone download it.
_SIGNED_URL = re.compile(r"(https?://[^\s?]+)\?[^\s)'\"]+")


class WarehouseSession:
    def __init__(self, warehouse: Warehouse) -> None:
        self.warehouse = warehouse
        self._is_open = False

    def call(self, what: str, work: Callable[[], Result]) -> Result:
        """`work` may run more than once. `what` is the subject of "can't be read"."""
        pauses = iter(RETRY_SECONDS)
        while True:
            try:
                if not self._is_open:
                    self.warehouse.connect()
                    self._is_open = True
                return work()
            except CourtError:
                raise
            except Exception as error:
                # A profile's odd value can raise any error in the connector, which may then quote it.
                fault = self.warehouse.fault(error) or (None if self._is_open else "sign-in")
                if fault is None:
                    raise
                cause = self._without_secrets(str(error) or type(error).__name__)
            pause = next(pauses, None) if fault == "lost" else None
            if pause is None:
                # Raised out here, so that the connector's error is not even its context.
                raise self._explained(what, fault, cause)
            self.close()
            time.sleep(pause)

    def call_if_allowed(self, what: str, work: Callable[[], Result], otherwise: Result) -> Result:
        """As `call`, for what a run can do without. A refusal gives `otherwise`."""

        def tolerant() -> Result:
            try:
                return work()
            except Exception as error:
                if self.warehouse.fault(error) not in ("denied", "other"):
                    raise
                return otherwise

        return self.call(what, tolerant)

    def close(self) -> None:
        self._is_open = False
        self.warehouse.close()

    def _explained(self, what: str, fault: Fault, cause: str) -> CourtError:
        if fault == "lost":
            happened = (
                f"The connection was lost while {what} was read"
                if self._is_open
                else "The warehouse can't be reached"
            )
            happened += f", in each of {len(RETRY_SECONDS) + 1} tries"
            remedy = "Check the network and the profile, and run it again."
        elif fault == "sign-in" or not self._is_open:
            happened, remedy = "Signing in failed", "Check the profile with: dbt debug"
        else:
            happened = (
                f"{what[0].upper()}{what[1:]} can't be read" if " " in what else f"{what} can't be read"
            )
            remedy = self.warehouse.grants
            if fault == "other":
                # It may quote a row, and --no-values withholds what follows an error's kind.
                cause, remedy = f"Query Error: {cause}", "Check that it can be queried there."
        return CourtError(f"{happened}: {cause}", file=self.warehouse.address, remedy=remedy)

    def _without_secrets(self, message: str) -> str:
        spellings = {
            spelling
            for secret in self.warehouse.secrets
            if secret
            for spelling in (secret, quote(secret, safe=""), quote_plus(secret), repr(secret)[1:-1])
        }
        for spelling in sorted(spellings, key=len, reverse=True):
            message = message.replace(spelling, "***")
        return " ".join(_SIGNED_URL.sub(r"\1", message).split())[:_LONGEST_CAUSE]
