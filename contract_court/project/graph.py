"""A dbt project as the rest of the code sees it."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Protocol

from contract_court.blind_spots import BlindSpotKind
from contract_court.engines.protocol import ExternalTable
from contract_court.errors import CourtError
from contract_court.project.steps import NextRunStep, UnknownStep
from contract_court.sql.relations import Column, Relation

Introspection = Literal["none", "columns", "values"]

# What `Model.materialized` holds for a reader outside dbt's models.
EXPOSURE, FUNCTION, PROJECT_HOOK, SQL_FILE = "exposure", "function", "project hook", "SQL file"
EVERY_COLUMN = "*"


class Build(StrEnum):
    """How a model's table comes about."""

    SQL = "sql"
    INCREMENTAL = "incremental"
    SNAPSHOT = "snapshot"
    DBT = "dbt"


@dataclass(frozen=True)
class UnrecordedRead:
    """Tables that a model may read though its SQL doesn't name them, as lower-case glob patterns.

    With `shape_only` it can see which tables and columns there are, and no rows.
    """

    schema: str = "*"
    name: str = "*"
    shape_only: bool = False

    def matches(self, table: Relation) -> bool:
        return fnmatchcase(table.key[1], self.schema) and fnmatchcase(table.key[2], self.name)


@dataclass(frozen=True)
class Requirement:
    """What a step that dbt runs beside a model's SQL, such as a hook or a constraint, needs of a table.

    Attributes:
        step: The step, as the subject of a sentence.
        table: The model's own table, or one of its inputs.
        columns: The lower-case names that it may use. `EVERY_COLUMN` means that any difference counts.
        violations: A query that gives a row when the step would fail on the table's values.
        is_certain: False if we can only tell that the step might fail.
    """

    step: str
    table: Relation
    columns: frozenset[str] = frozenset()
    violations: str = ""
    is_certain: bool = True


@dataclass(frozen=True)
class Model:
    """A model, a snapshot, or a reader outside dbt's models, such as an exposure on a source.

    `name` is unique in the project. `sql` builds the model in full and reads only `inputs`: ephemeral
    parents are inlined, and relations named without `ref` are included. `parents` are dbt's own edges.
    `obstacle` says why the SQL cannot stand in for dbt, and what to do. `introspects` says what the
    model's macros look at while it compiles, and `macro` names one that does. `package` is empty for the
    project's own models; otherwise `path` is relative to that package.

    `step` is how dbt's next run adds to the model's stored table, and `refreshable` says that
    `--full-refresh` would build that table anew. `deployed_as` is where the target of `--state` built it.

    `is_entangled` marks an obstacle that lies outside the model, which dbt can't settle by building it
    alone. `--with-dbt` sets `by_dbt`, and keeps in `frozen_sql` what still serves outside a change's reach.

    `named_columns` holds every word of a reader whose SQL can't show what it reads: it can read no other
    column, unless `EVERY_COLUMN` is among them. `shape_inputs` are inputs whose rows it can't see.
    `hook_sql` holds the statements of its hooks whose effect can't be told. With `reads_indirectly`, it
    reads some input through a stored function, so its SQL doesn't show which columns. `sql` has dbt's
    functions inlined where it can; `sql_with_calls` calls them, for an engine that can create them.
    `asks_only_for_tables` means that its macros look at which tables exist, and at none of their columns.
    `unproven_tables` are models and seeds that its macros looked at, and that may not have been built then.
    `branches_on_target` says that its Jinja, or a macro that it calls, tests the name of dbt's target.
    `stored_bodies` are those of the warehouse's functions that it calls.
    """

    id: str
    name: str
    relation: Relation
    sql: str
    inputs: tuple[Relation, ...]
    parents: tuple[str, ...] = ()
    materialized: str = "table"
    path: str = ""
    raw_sql: str = ""
    is_report: bool = False
    team: str = ""
    meta: Mapping[str, Any] = field(default_factory=dict)
    obstacle: str = ""
    obstacle_kind: BlindSpotKind = BlindSpotKind.UNRUNNABLE_MODEL
    introspects: Introspection = "none"
    macro: str = ""
    notes: tuple[str, ...] = ()
    enforced_types: Mapping[str, str] = field(default_factory=dict)
    package: str = ""
    has_data_hooks: bool = False
    is_entangled: bool = False
    by_dbt: bool = False
    frozen_sql: str = ""
    named_columns: frozenset[str] | None = None
    unrecorded_reads: tuple[UnrecordedRead, ...] = ()
    shape_inputs: frozenset[Relation] = frozenset()
    requirements: tuple[Requirement, ...] = ()
    hook_sql: str = ""
    reads_indirectly: bool = False
    sql_with_calls: str = ""
    asks_only_for_tables: bool = False
    step: NextRunStep | None = None
    refreshable: bool = False
    deployed_as: Relation | None = field(default=None, compare=False)
    unproven_tables: tuple[Relation, ...] = ()
    branches_on_target: bool = False
    stored_bodies: tuple[str, ...] = ()

    @property
    def is_outside_reader(self) -> bool:
        """Whether it stands for something that dbt doesn't build as a table."""
        return self.materialized in (EXPOSURE, FUNCTION, PROJECT_HOOK, SQL_FILE)

    @property
    def needs_dbt(self) -> bool:
        """Whether its compiled SQL may not stand for it, and dbt could settle that by building it."""
        in_doubt = self.obstacle or self.introspects != "none" or isinstance(self.step, UnknownStep)
        return bool(in_doubt) and not (self.is_entangled or self.is_outside_reader)

    @property
    def build(self) -> Build:
        if self.by_dbt:
            return Build.DBT
        if self.step is None:
            return Build.SQL
        return Build.SNAPSHOT if self.materialized == "snapshot" else Build.INCREMENTAL


class Warehouse(Protocol):
    """What a model's macros can ask as it compiles. Both methods raise LookupError where they can't tell."""

    def columns(self, relation: Relation) -> Sequence[Column] | None:
        """None if there is no such table."""

    def query(self, sql: str) -> tuple[Sequence[str], Sequence[Sequence[object]]]:
        """The result's column names and rows."""


class Recompiles(Protocol):
    def recompiled(
        self, model: Model, sql: str, before: Warehouse, after: Warehouse, incremental: bool = False
    ) -> str | None:
        """The model's `sql` as its macros would write it on `after`; None if that can't be shown."""


@dataclass(frozen=True)
class SourceTable:
    """A dbt source or seed."""

    id: str
    relation: Relation
    owner: str = ""
    meta: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class DataTest:
    """A compiled dbt test. It fails when its query returns a row. `parents` are dbt's own edges.

    `reads_indirectly` is as for a model.
    """

    id: str
    name: str
    sql: str
    inputs: tuple[Relation, ...]
    parents: tuple[str, ...] = ()
    reads_indirectly: bool = False


@dataclass(frozen=True)
class UnrunTest:
    """A test that can fail a build and that only dbt can run.

    `named_columns` is as for a model. `text` holds its Jinja, its arguments and the macros it calls.
    """

    name: str
    inputs: tuple[Relation, ...]
    named_columns: frozenset[str] | None
    parents: tuple[str, ...] = ()
    text: str = ""


@dataclass(frozen=True)
class Exposure:
    """An exposure, or a metric, semantic model or saved query with an owner. `models` are ids."""

    name: str
    team: str
    models: tuple[str, ...]
    meta: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Project:
    """`models` are keyed by id, each after those that it reads. `source` is the profile's, if usable.

    `source_problem` says why it is not, for a run that has no other source to raise.
    `preamble` holds the macros that `on-run-start` and `sql_header` create, as SQL.
    `functions` holds the statements with which dbt creates its functions on Postgres.
    `table_ids` has every source and seed; `sources` has one of those that share a table.
    """

    name: str
    root: Path
    manifest: Path
    dialect: str
    database: str
    schema: str
    models: Mapping[str, Model]
    sources: tuple[SourceTable, ...] = ()
    tests: tuple[DataTest, ...] = ()
    uncompiled_tests: int = 0
    exposures: tuple[Exposure, ...] = ()
    source: str | None = field(default=None, repr=False)
    settings: Mapping[str, str] = field(default_factory=dict)
    attachments: Mapping[str, Path] = field(default_factory=dict)
    external: Mapping[Relation, ExternalTable] = field(default_factory=dict)
    seeds: Mapping[Relation, ExternalTable] = field(default_factory=dict)
    preamble: tuple[str, ...] = ()
    functions: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    source_problem: CourtError | None = field(default=None, compare=False)
    target: str = ""
    table_ids: Mapping[str, Relation] = field(default_factory=dict)
    search_path: tuple[str, ...] = ()
    unrun_tests: tuple[UnrunTest, ...] = ()
    recompiler: Recompiles | None = field(default=None, compare=False, repr=False)

    @cached_property
    def producers(self) -> Mapping[Relation, Model]:
        return {model.relation: model for model in self.models.values()}

    def with_unrecorded_inputs(self, tables: Collection[Relation]) -> "Project":
        """The project with these tables, which dbt need not know, as inputs of whatever may read them."""
        reading = [model for model in self.models.values() if model.unrecorded_reads]
        if not reading:
            return self
        unbuilt = sorted((table for table in tables if table not in self.producers), key=lambda t: t.key)
        models = {**self.models, **{model.id: self._with_unrecorded(model, unbuilt) for model in reading}}
        return replace(self, models=dict(sorted(models.items(), key=lambda item: item[1].is_outside_reader)))

    def _with_unrecorded(self, model: Model, tables: Collection[Relation]) -> Model:
        """Outside readers come last. For a model, which may not, a table's sources stand for that table."""
        built = [table for table, other in self.producers.items() if not other.is_outside_reader]
        if model.is_outside_reader:
            tables, built = [*tables, *built], []
        known = {model.relation, *model.inputs}
        seen_whole = known - model.shape_inputs
        shape_only: dict[Relation, bool] = {}
        named = model.named_columns
        for read in model.unrecorded_reads:
            behind = {table for table in built if read.matches(table) and table not in known}
            named = None if behind else named
            for other in reversed(list(self.models.values())) if behind else ():
                behind.update(other.inputs if other.relation in behind else ())
            for table in tables:
                if (table in behind or read.matches(table)) and table not in seen_whole:
                    shape_only[table] = read.shape_only and shape_only.get(table, True)
        shapes = {table for table, only in shape_only.items() if only}
        return replace(
            model,
            inputs=tuple(dict.fromkeys((*model.inputs, *shape_only))),
            shape_inputs=(model.shape_inputs - shape_only.keys()) | shapes,
            named_columns=named,
        )

    def downstream(self, relations: Iterable[Relation]) -> list[Model]:
        """The models that read any of these relations, directly or not, in build order."""
        reached = set(relations)
        found = []
        for model in self.models.values():
            if not reached.isdisjoint(model.inputs):
                reached.add(model.relation)
                found.append(model)
        return found
