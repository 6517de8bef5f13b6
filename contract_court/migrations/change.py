"""A migration file, and what it means against a given source."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from contract_court.blind_spots import BlindSpot, Caution
from contract_court.engines.protocol import Statement
from contract_court.engines.sources.schema_objects import SchemaObjects
from contract_court.sql.relations import Relation

CODE_CALL = "call migrate_command"


@dataclass(frozen=True)
class OriginalStatement:
    """One statement as its author wrote it. `changeset` is Liquibase's `author:id`.

    `on_postgres` is set where `text` was read from code, and Postgres would not take that spelling.
    """

    text: str
    line: int
    changeset: str = ""
    on_postgres: str = ""


@dataclass(frozen=True)
class MigrateCommand:
    """The setting `migrate_command`, the directory that it runs in, and where its files and history are."""

    text: str
    directory: Path
    migrations: Path | None = None
    history_table: str | None = None


@dataclass(frozen=True)
class Change:
    """One migration file. `name` is safe as a path, and is the Dagster partition key.

    `down_path` is set where the down section has a file of its own. `down_fault` says why the down section
    can't be read, which matters only to a replay. `command` is set for code that the user's tool is to run.
    If such code can't be read as well, `up` is empty and `up_fault` says why.

    `dialect_is_assumed` says that no setting and no spelling shows how the file divides integers.
    `is_tried_on_a_copy` says that, by the settings, the source is not the database that it will run on.
    `runs_on_the_warehouse` says that it is a file in the spelling of the warehouse, which it will run on.
    """

    name: str
    path: Path
    dialect: str
    up: tuple[OriginalStatement, ...]
    down: tuple[OriginalStatement, ...] = ()
    tool: str = "plain"
    version: str = ""
    comments: str = ""
    digest: str = ""
    notes: tuple[str, ...] = ()
    down_path: Path | None = None
    down_fault: str = ""
    command: MigrateCommand | None = None
    up_fault: str = ""
    dialect_is_assumed: bool = field(default=False, compare=False)
    is_tried_on_a_copy: bool = field(default=False, compare=False)
    runs_on_the_warehouse: bool = field(default=False, compare=False)

    @property
    def texts(self) -> tuple[str, ...]:
        """The up statements. For code that can't be read, one that stands for its content, and never runs."""
        if self.up_fault:
            return (f"{CODE_CALL}('{self.digest}')",)
        return tuple(statement.text for statement in self.up)


@dataclass(frozen=True)
class Successor:
    """A hint that column `new` continues `old`: by a rename, or by an add and a backfill.

    `table` and `old` are the names before the script, `new` the name after it. `old` may still exist.
    `expression` gives the new values from the old row, in DuckDB's spelling, where the script shows that.
    """

    table: Relation
    old: str
    new: str
    expression: str | None = None


@dataclass(frozen=True)
class Widening:
    """An enum or a CHECK list that now admits `values`. The names are those after the script.

    `complete` is false when the old list is unknown, so that some of the values may be old ones.
    """

    table: Relation
    column: str
    values: tuple[str, ...]
    complete: bool = True


@dataclass(frozen=True)
class Untranslated:
    """A part of a migration that was left out or approximated, and what it may touch.

    `tables` stands for all their rows and columns. `columns` go by their names before the script.
    `functions` are lower-case names without a schema, and touch the models that call them. With
    `everything`, nothing is known about its reach.
    """

    blind_spot: BlindSpot
    tables: frozenset[Relation] = frozenset()
    columns: frozenset[tuple[Relation, str]] = frozenset()
    functions: frozenset[str] = frozenset()
    everything: bool = False


@dataclass(frozen=True)
class FutureRisk:
    """A caution, with the table and columns whose readers it concerns. No columns means every reader.

    The names are those before the script.
    """

    caution: Caution
    table: Relation
    columns: tuple[str, ...] = ()


@dataclass(frozen=True)
class Script:
    """What changes do to a given source. `reads` and `writes` hold every relation named, new ones too.

    `value_writes` holds the old columns whose values a statement could set, by their names before the
    script, and `row_writes` the tables that could gain or lose rows, whether or not today's rows show it.
    `objects` are the source's triggers, functions and the like, as the script leaves them.
    `indirect_reads` holds, for a model or a view, inputs that its SQL may not name, such as a function's.
    `sorts_otherwise` says that the models' engine has only a stand-in for the source's locale.
    """

    statements: tuple[Statement, ...] = ()
    reads: frozenset[Relation] = frozenset()
    writes: frozenset[Relation] = frozenset()
    successors: tuple[Successor, ...] = ()
    table_renames: Mapping[Relation, Relation] = field(default_factory=dict)
    widenings: tuple[Widening, ...] = ()
    notes: tuple[str, ...] = ()
    untranslated: tuple[Untranslated, ...] = ()
    future_risks: tuple[FutureRisk, ...] = ()
    value_writes: frozenset[tuple[Relation, str]] = frozenset()
    row_writes: frozenset[Relation] = frozenset()
    objects: SchemaObjects = field(default_factory=SchemaObjects)
    indirect_reads: Mapping[Relation, frozenset[Relation]] = field(default_factory=dict)
    sorts_otherwise: bool = False
