"""The application's tables as their landed copies show them, for a run that can't reach the application."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

from duckdb import DuckDBPyConnection

from contract_court.engines.duck.sandbox import OpenReader
from contract_court.engines.protocol import SandboxConfig
from contract_court.engines.sources.read_tally import ReadTally
from contract_court.engines.sources.reader import RowsOnly
from contract_court.engines.sources.warehouse_reader import WarehouseReader
from contract_court.engines.sources.with_files import WithFiles
from contract_court.landing.loaders import Loader, letters
from contract_court.sql.relations import Column, Relation, matching, quote


@dataclass(frozen=True)
class LandedTables:
    """Where the landed tables are, and how to read them as the application's.

    Attributes:
        config, open_source: The warehouse's.
        tables: Each landed table, by the application's name for it.
        words: The words of the migrations, which show how the application spells its names.
        retired: The columns that the application has dropped and the loader keeps, with their tables. Both
            go by their `letters`.
        tally: What has been fetched from a cloud warehouse in the application's place, by any sandbox.
    """

    config: SandboxConfig
    open_source: OpenReader | None
    loader: Loader
    tables: Mapping[Relation, Relation]
    words: Collection[str] = ()
    retired: Collection[tuple[str, str]] = ()
    tally: ReadTally = field(default_factory=ReadTally)


class LandedReader(RowsOnly):
    """A source that has the living rows, without the loader's own columns, and without its constraints."""

    def __init__(self, connection: DuckDBPyConnection, _: SandboxConfig, landed: LandedTables) -> None:
        self.connection = connection
        self._landed = landed
        source = landed.open_source(connection, landed.config) if landed.open_source else None
        if isinstance(source, WarehouseReader):
            source.tally = landed.tally
        self._warehouse = WithFiles(connection, landed.config, source)
        self._lower = {word.lower() for word in landed.words}
        self._spellings = {letters(word): word for word in sorted(landed.words)}
        stored = self._warehouse.catalog()
        self._places = {
            replace(table, name=self._spelt(table.name)): (
                copy if copy in stored else matching(copy.parts[-2:], stored)[0]
            )
            for table, copy in landed.tables.items()
        }

    def _spelt(self, name: str) -> str:
        is_respelt = self._landed.loader.snake_case and name.lower() not in self._lower
        return self._spellings.get(letters(name), name) if is_respelt else name

    def catalog(self) -> Mapping[Relation, str | None]:
        return dict.fromkeys(self._places)

    def _own_columns(self, relation: Relation) -> list[Column]:
        return [
            column
            for column in self._warehouse.columns(self._places[relation])
            if not self._landed.loader.owns(column.name)
            and (letters(relation.name), letters(column.name)) not in self._landed.retired
        ]

    def columns(self, relation: Relation) -> tuple[Column, ...]:
        return tuple(replace(column, name=self._spelt(column.name)) for column in self._own_columns(relation))

    def select(self, relation: Relation) -> str:
        place = self._places[relation]
        living = self._landed.loader.is_living(self._warehouse.columns(place))
        listed = ", ".join(
            f"{quote(column.name)} AS {quote(self._spelt(column.name))}"
            for column in self._own_columns(relation)
        )
        return f"SELECT {listed} FROM ({self._warehouse.select(place)}) WHERE {living}"

    def close(self) -> None:
        self._warehouse.close()
