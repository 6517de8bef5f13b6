"""Delta tables, streamed as Arrow."""

from pathlib import Path

import pyarrow as pa
from deltalake import DeltaTable, QueryBuilder
from deltalake.exceptions import DeltaError

from contract_court.errors import CourtError


def read_delta(path: Path, version: int | None) -> pa.RecordBatchReader:
    """The rows at that version, or the latest. Deletion vectors and column mapping are honoured."""
    if set("[]") & set(str(path.resolve())):
        raise CourtError(
            "deltalake can't open a path with square brackets", file=path, remedy="Move the table."
        )
    try:
        table = DeltaTable(path)
        if version is not None:
            if not 0 <= version <= table.version():
                raise CourtError(
                    f"This Delta table has no version {version}",
                    file=path,
                    remedy=f"Its latest is {table.version()}.",
                )
            table.load_as_version(version)
        # One partition keeps the files in order, and so the rows.
        query = QueryBuilder({"datafusion.execution.target_partitions": "1"}).register("source", table)
        return pa.RecordBatchReader.from_stream(query.execute("SELECT * FROM source"))
    except (DeltaError, OSError) as error:
        raise CourtError(f"This Delta table can't be read: {error}", file=path) from error
