"""What counts towards `read_limit_megabytes`."""

from dataclasses import dataclass, field

from contract_court.engines.protocol import TablePart
from contract_court.sql.relations import Relation


@dataclass
class ReadTally:
    """The estimated bytes of each read so far, and the advice for one too many. Readers may share it."""

    remedy: str = (
        "Raise that in court.yml, read a share of the rows with --sample, "
        "or use --engine spark on a cluster whose catalog has these tables."
    )
    sizes: dict[tuple[Relation, TablePart], float] = field(default_factory=dict)
