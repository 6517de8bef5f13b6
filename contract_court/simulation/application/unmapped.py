"""A source that a loader fills, in a project that has no table map."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace

from contract_court.blind_spots import BlindSpot, BlindSpotKind
from contract_court.errors import CourtError, MigrationError
from contract_court.landing.loaders import letters, loader_of
from contract_court.landing.proposal import ProposedMap, prefixes, propose_map
from contract_court.landing.statements import StatementWords
from contract_court.landing.table_map import default_schema
from contract_court.migrations.change import Change, Script, Untranslated
from contract_court.simulation.source_catalog import SourceCatalog
from contract_court.sql.dialects import grammar_of
from contract_court.sql.relations import Column, Relation

_OFFER = "If the migration runs on an application's database, put in court.yml: {}"


@dataclass(frozen=True)
class LoadedNamesakes:
    """The sources with a loader's columns that the changes may mean by the application's names."""

    tables: Mapping[Relation, Sequence[Column]]
    statements: Sequence[StatementWords]
    home: str

    @classmethod
    def of(cls, source: SourceCatalog, changes: Sequence[Change]) -> "LoadedNamesakes":
        """Ask before the source is sealed."""
        statements = [StatementWords(each.text, change.dialect) for change in changes for each in change.up]
        names = {name for statement in statements for name in statement.names}
        tables = {}
        for relation in {each.relation for each in source.project.sources} & source.catalog.keys():
            if not names.isdisjoint(_own_names(relation)):
                with suppress(CourtError):
                    tables[relation] = source.columns(relation)
        loaded = {relation: columns for relation, columns in tables.items() if loader_of(columns)}
        dialect = grammar_of(changes[-1].dialect) if changes else ""
        return cls(
            loaded, statements, default_schema(dialect if dialect in ("mysql", "tsql") else "postgres")
        )

    def _proposal(self, tables: Mapping[Relation, Sequence[Column]]) -> ProposedMap | None:
        return propose_map(tables, {name for each in self.statements for name in each.names}, self.home)

    @contextmanager
    def offering_a_map(self, source: SourceCatalog) -> Iterator[None]:
        """A table that the source lacks may be one that the loader renames, or leaves out."""
        try:
            yield
        except MigrationError as error:
            lacks_a_table = "has no table" in error.cause or "relation " in error.cause
            proposal = self._proposal(self.tables or _a_few_sources(source)) if lacks_a_table else None
            if proposal and proposal.loader.prefixes:
                loaded = f"The source has {proposal.loader.title}'s columns."
                error.remedy = f"{error.remedy} {loaded} {_OFFER.format(proposal)}".strip()
            raise

    def announced(self, script: Script) -> Script:
        """The script, with a blind spot on each loaded table that a bare name may have meant."""
        gaps, notes = [], []
        for relation, columns in sorted(self.tables.items(), key=lambda item: item[0].key):
            proposal = self._proposal({relation: columns})
            assert proposal is not None
            offer, title = _OFFER.format(proposal), proposal.loader.title
            if relation in script.writes:
                notes.append(f"{relation} has {title}'s columns, and was migrated as it is. {offer}")
                continue
            for taken in sorted(script.writes, key=lambda each: each.key):
                if letters(taken.name) in _own_names(relation) and not self._names_its_schema(taken):
                    reason = (
                        f"{taken.name} was taken for {taken}, and may mean {relation}, which {title} loads."
                    )
                    spot = BlindSpot(
                        BlindSpotKind.LOADER, str(relation), reason, f"{offer} If not, write its schema."
                    )
                    gaps.append(Untranslated(spot, frozenset({relation})))
        return replace(script, untranslated=(*script.untranslated, *gaps), notes=(*script.notes, *notes))

    def _names_its_schema(self, table: Relation) -> bool:
        return table.key[1] != self.home and any(
            letters(table.schema) in each.names for each in self.statements
        )


def _own_names(relation: Relation) -> set[str]:
    """The `letters` of each name that the application may have for a loaded table."""
    return {letters(relation.name[len(prefix) :]) for prefix in prefixes(relation.name)}


def _a_few_sources(source: SourceCatalog) -> dict[Relation, tuple[Column, ...]]:
    """Three of each schema, which is enough to show a loader and a prefix. A sealed source shows none."""
    found: dict[Relation, tuple[Column, ...]] = {}
    for relation in (each.relation for each in source.project.sources if each.relation in source.catalog):
        if source.is_open and sum(other.key[:2] == relation.key[:2] for other in found) < 3:
            with suppress(CourtError):
                found[relation] = source.columns(relation)
    return found
