"""The living rows of the landed tables, for a replayed schema that has no rows of its own."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Protocol

from contract_court.errors import CourtError
from contract_court.landing.columns import find_column
from contract_court.landing.table_map import DATABASE, TableMap
from contract_court.landing.transfer import LandingError, TextRow, as_text, derived, text_batches
from contract_court.simulation.query_runner import QueryRunner
from contract_court.simulation.source_catalog import SourceCatalog
from contract_court.sql.relations import Column, Relation, quote


class LandedSandbox(Protocol):
    @property
    def runner(self) -> QueryRunner: ...

    @property
    def source(self) -> SourceCatalog: ...

    @property
    def landed(self) -> Mapping[Relation, Relation]: ...


@dataclass(frozen=True)
class LandedRows:
    """`columns` are those of each landed table. A table is read only when a rehearsal needs its rows."""

    table_map: TableMap
    columns: Mapping[Relation, Sequence[Column]]
    open_sandbox: Callable[[], AbstractContextManager[LandedSandbox]]

    def lacking(self, table: tuple[str, str], columns: Sequence[str]) -> Sequence[str] | None:
        copy = self.table_map.landed(Relation(DATABASE, *table))
        if copy is None or copy not in self.columns:
            return None
        return [name for name in columns if not find_column(name, self.columns[copy], self.table_map.loader)]

    def batches(self, table: tuple[str, str], columns: Sequence[str]) -> Iterator[Sequence[TextRow]]:
        copy = self.table_map.landed(Relation(DATABASE, *table))
        with self.open_sandbox() as opened:
            origin = next(each for each, landed in opened.landed.items() if landed == copy)
            loaded = opened.source.load([origin])[origin]
            opened.source.seal()
            found = (find_column(name, loaded.columns, self.table_map.loader) for name in columns)
            listed = ", ".join(f"{_text(column)} AS c{at}" for at, column in enumerate(found))
            try:
                yield from text_batches(
                    opened.runner, derived(opened.runner, lambda t: f"SELECT {listed} FROM {t}", loaded)
                )
            except LandingError as error:
                raise CourtError(f"{copy} can't be read: {error}") from error


def _text(column: Column | None) -> str:
    if column is None:
        return "CAST(NULL AS VARCHAR)"
    return rf"'\x' || hex({quote(column.name)})" if column.type == "BLOB" else as_text(column)
