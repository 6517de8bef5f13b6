"""A waiver, format 1: a person's decision to ship one file although part of it was not measured.

Users keep these for ever. A field may be added, with a default; no name, meaning or default may change.
"""

from dataclasses import dataclass
from datetime import date

from contract_court.contracts.format.document import FORMAT
from contract_court.negotiation.terms import listed


@dataclass(frozen=True)
class WaivedSpot:
    """A blind spot as the person was shown it.

    Attributes:
        kind: A value of `BlindSpotKind`. It is text, so that a kind from a later version can be read.
        subject: The table, column, function, model or file that it touches.
        reports: The reports behind it. A report that joins them later is not waived.
    """

    kind: str
    subject: str
    reports: tuple[str, ...] = ()

    def __str__(self) -> str:
        return f"{self.kind} ({self.subject})"


@dataclass(frozen=True, kw_only=True)
class Waiver:
    """A person accepts the risk of a migration's blind spots. It clears `unchecked`, and no other rule.

    Attributes:
        format: The version of the file format.
        change: The migration's name.
        file: Its path in the project, for people to read.
        content: The digest of its content, in which line ends don't count.
        together_with: For blind spots of several files taken together, the digests of the other files.
        blind_spots: What was waived.
        by: Who decided.
        reason: Why.
        signed_on: The day of the decision.
        digest: The digest of all the other values.
    """

    format: int = FORMAT
    change: str
    file: str
    content: str
    together_with: tuple[str, ...] = ()
    blind_spots: tuple[WaivedSpot, ...]
    by: str
    reason: str
    signed_on: date
    digest: str = ""

    def __str__(self) -> str:
        spots = listed([str(spot) for spot in self.blind_spots])
        return f"On {self.signed_on}, {self.by} waived {spots}: {self.reason}"
