"""A source together with the files that dbt reads itself."""

from collections.abc import Collection, Mapping

from duckdb import DuckDBPyConnection

from contract_court.engines.protocol import PartReader, SandboxConfig, TablePart
from contract_court.engines.sources.duckdb_file import DuckDBFileReader
from contract_court.engines.sources.reader import Constraints, Reader
from contract_court.engines.sources.schema_objects import SchemaObjects
from contract_court.errors import CourtError
from contract_court.sql.relations import Column, Relation, quote

_SAMPLE_STEPS = 1_000_000
# Below this, copying all of a local table costs less than finding out which columns are needed.
LEAST_CELLS = 2_000_000


class WithFiles:
    """External sources are always read from their files, and seeds only where the source lacks them."""

    def __init__(self, connection: DuckDBPyConnection, config: SandboxConfig, source: Reader | None) -> None:
        self.connection = connection
        self._config = config
        self._source = source
        self._stored = dict(source.catalog()) if source else {}
        self._files = {r: seed for r, seed in config.seeds.items() if r not in self._stored}
        self._files.update(config.external)

    def catalog(self) -> Mapping[Relation, str | None]:
        return {**self._stored, **dict.fromkeys(self._files)}

    def columns(self, relation: Relation) -> tuple[Column, ...]:
        if relation not in self._files:
            return self._holder(relation).columns(relation)
        described = self.connection.execute(f"DESCRIBE {self.select(relation)}").fetchall()
        return tuple(Column(name, type_) for name, type_, *_ in described)

    def constraints(self, relation: Relation) -> Constraints:
        return Constraints() if relation in self._files else self._holder(relation).constraints(relation)

    def schema_objects(self, called: Collection[str]) -> SchemaObjects:
        return self._source.schema_objects(called) if self._source else SchemaObjects()

    def enums(self) -> Mapping[str, tuple[str, ...]]:
        return self._source.enums() if self._source else {}

    def select(self, relation: Relation) -> str:
        if relation not in self._files:
            return self._holder(relation).select(relation)
        from contract_court.engines.sources.files import select_external

        return select_external(
            self._files[relation], self.connection, seed=relation not in self._config.external
        )

    def is_worth_pruning(self, relation: Relation, is_shared: bool) -> bool:
        source = None if relation in self._files else self._source
        if isinstance(source, DuckDBFileReader):
            return not is_shared and source.cells(relation) >= LEAST_CELLS
        return isinstance(source, PartReader)

    def expect(self, parts: Mapping[Relation, TablePart]) -> None:
        if isinstance(self._source, PartReader):
            self._source.expect({r: part for r, part in parts.items() if r not in self._files})

    def drawn(self, key: str, share: float) -> str:
        if isinstance(self._source, PartReader):
            return self._source.drawn(key, share)
        return f"hash({quote(key)}::VARCHAR) % {_SAMPLE_STEPS} < {round(share * _SAMPLE_STEPS)}"

    def select_part(self, relation: Relation, part: TablePart) -> str:
        """A reader that can't leave anything out gives all of the table, and the sample is drawn here."""
        if relation not in self._files and isinstance(holder := self._holder(relation), PartReader):
            return holder.select_part(relation, part)
        query = self.select(relation)
        if part.sample_key is None:
            return query
        return f"FROM ({query}) WHERE {self.drawn(part.sample_key, part.share)}"

    def close(self) -> None:
        if self._source:
            self._source.close()

    def _holder(self, relation: Relation) -> Reader:
        if self._source is None or relation not in self._stored:
            raise CourtError(f"The source has no table {relation}", remedy="Check --source.")
        return self._source
