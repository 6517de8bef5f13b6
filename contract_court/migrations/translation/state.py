"""The state of a translation: the script so far, and the place in the file that it has reached."""

from dataclasses import dataclass, field
from pathlib import Path

from contract_court.blind_spots import BlindSpot, BlindSpotKind
from contract_court.engines.protocol import Statement
from contract_court.engines.sources.schema_objects import SchemaObjects
from contract_court.migrations.change import Change, FutureRisk
from contract_court.migrations.translation.gaps import Gap, Reach
from contract_court.migrations.translation.namespace import Namespace
from contract_court.migrations.translation.tracked import AddedConstraint, TrackedTable
from contract_court.sql.dialects import grammar_of, traits
from contract_court.sql.relations import Relation

_REMEDIES = {BlindSpotKind.DIALECT: "Name its dialect with --dialect, or with `dialect` in court.yml."}


@dataclass
class TranslationState:
    """What every handler of a statement reads and adds to.

    Attributes:
        objects: The source's triggers, functions and the like, as the statements so far have left them.
        unverified: The tables whose rows changed since their constraints were checked, and at which line.
        changed: The rows and existing columns that translated statements change, rename or drop.
        moved: The names that renamed tables gave up.
        rewritten: The tables of which they set values or rows.
        cascading: The tables whose DELETE is being carried to their children.
        guessed_sequences: The source's sequences, which count from 1 here.
        rows_are_known: False while a statement reads what a gap may have changed. Its checks are left out.
        change: The one that is being translated.
    """

    names: Namespace
    objects: SchemaObjects
    dialect: str = "duckdb"
    tool: str = "plain"
    path: Path = Path()
    line: int = 1
    statements: list[Statement] = field(default_factory=list)
    writes: set[Relation] = field(default_factory=set)
    notes: list[str] = field(default_factory=list)
    unverified: dict[TrackedTable, int] = field(default_factory=dict)
    changed: Reach = field(default_factory=Reach)
    moved: set[Relation] = field(default_factory=set)
    rewritten: set[Relation] = field(default_factory=set)
    gaps: list[Gap] = field(default_factory=list)
    risks: list[FutureRisk] = field(default_factory=list)
    cascading: list[TrackedTable] = field(default_factory=list)
    guessed_sequences: set[str] = field(default_factory=set)
    rows_are_known: bool = True
    change: Change | None = None

    @property
    def family(self) -> str:
        return traits(self.dialect).family

    @property
    def models_run_here(self) -> bool:
        """Whether dbt runs on the kind of database that is migrated, and so sees its types and roles."""
        return self.names.source.models_dialect in ("", grammar_of(self.dialect)) and self.dialect != "duckdb"

    @property
    def remedy(self) -> str:
        """What would close a gap."""
        if self.dialect == "postgres" and self.objects.complete:
            return "Install PostgreSQL's programs, so that the migration is rehearsed as written."
        return "Check the reports behind it by hand."

    def open(self, change: Change, path: Path) -> None:
        self.dialect, self.tool, self.path, self.line = change.dialect, change.tool, path, 1
        self.change = change

    def run(self, sql: str, *written: TrackedTable) -> None:
        self.statements.append(Statement(sql, str(self.path), self.line))
        self.writes.update(table.relation for table in written)
        self.names.named.update(table.relation for table in written)

    def alter(self, table: TrackedTable, action: str) -> None:
        self.run(f"ALTER {table.kind} {table.relation.sql()} {action}", table)

    def forbid(self, query: str, message: str, line: int | None = None) -> None:
        """Fail the migration with the message if the query finds a row."""
        if self.rows_are_known:
            self.statements.append(Statement(f"{query} LIMIT 1", str(self.path), line or self.line, message))

    def require(self, table: TrackedTable, added: AddedConstraint) -> None:
        self.forbid(*added.violations(table))

    def check_constraints(self) -> None:
        """Check the script's own constraints again, on the tables whose rows have changed."""
        for table, line in self.unverified.items():
            for added in (
                *table.constraints,
                *(column.type_constraint for column in table.columns if column.type_constraint),
            ):
                unknown = (gap.reach for gap in self.gaps if gap.alters_rows)
                if not any(reach.holds(table.relation, c.name) for reach in unknown for c in added.columns):
                    self.forbid(*added.violations(table), line)
        self.unverified.clear()

    def note(self, text: str) -> None:
        self.notes.append(f"{self.path.name}:{self.line}: {text}")

    def add_gap(
        self,
        kind: BlindSpotKind,
        subject: str,
        reason: str,
        reach: Reach,
        *,
        alters_rows: bool = True,
        alters_schema: bool = False,
        at_line: bool = True,
    ) -> None:
        """Record a blind spot, unless it reaches nothing."""
        if reach or alters_schema:
            place = f"{self.path.name}:{self.line}: " if at_line else ""
            blind_spot = BlindSpot(kind, subject, place + reason, _REMEDIES.get(kind) or self.remedy)
            self.gaps.append(Gap(blind_spot, reach, alters_rows, alters_schema))

    def forget(self, relation: Relation) -> None:
        """A table or a view is dropped, and with it what was defined on it."""
        self.objects = self.objects.without(relation)
        self.names.views.pop(relation, None)
