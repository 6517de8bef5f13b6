"""`--with-dbt`: the user's dbt builds the models that their compiled SQL cannot stand for.

Such a model has `Build.DBT` and no `sql`. The passes count every column of its inputs as read, and serve it
renamed ones under their old names.
"""

import hashlib
import os
import re
import threading
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from itertools import count
from pathlib import Path

from contract_court.engines.dbt.messages import RESULT, Order, Setup
from contract_court.engines.dbt.process import DbtProcess
from contract_court.engines.duck.database import meaningful_settings
from contract_court.engines.protocol import CachingSandbox, Failure, SandboxConfig
from contract_court.engines.scratch import Scratch
from contract_court.errors import CourtError
from contract_court.project.completeness import found_nothing
from contract_court.project.graph import Build, Model, Project
from contract_court.project.layout import PROJECT_FILE, read_layout
from contract_court.project.macros import Macros
from contract_court.project.manifest import Manifest, read_invocation, read_manifest
from contract_court.project.nodes import Node
from contract_court.project.parse_record import read_parse_record
from contract_court.project.steps import UnknownStep
from contract_court.simulation.query_runner import QueryRunner
from contract_court.sql.relations import Column, Relation, Table

# How many tables stay written out, in case another model reads them.
_KEPT_FILES = 64


def handed_to_dbt(project: Project, state: Project | None, engine: str) -> tuple[Project, Project | None]:
    """dbt can run only the files at hand, so a deployed model is handed over only if it is unedited."""
    if {project.dialect, engine} != {"duckdb"}:
        raise CourtError(
            f"--with-dbt runs dbt on DuckDB, and this is a {project.dialect} project on the {engine} engine",
            remedy="Compile it for a DuckDB target and use that engine, or run without --with-dbt.",
        )
    if os.name != "posix":
        raise CourtError("--with-dbt needs Linux or macOS", remedy="Run it under WSL, or without --with-dbt.")
    if not re.fullmatch(r"[\w -]+", project.database):
        raise CourtError(f"--with-dbt cannot name a DuckDB file after the database {project.database!r}")
    if not (project.root / PROJECT_FILE).is_file():
        raise CourtError(
            f"--with-dbt needs the project's files, and there is no {PROJECT_FILE} here",
            file=project.root,
            remedy="Pass --project-dir.",
        )
    handed = {model.id: _by_dbt(model) for model in project.models.values() if model.needs_dbt}
    if state is not None:
        same = {
            key: _by_dbt(model)
            for key, model in state.models.items()
            if key in handed and _code(model) == _code(project.models[key])
        }
        state = replace(state, models={**state.models, **same})
    return replace(project, models={**project.models, **handed}), state


def _code(model: Model) -> object:
    return model.sql, model.raw_sql, model.obstacle, model.step


def _by_dbt(model: Model) -> Model:
    is_whole = not (model.obstacle or isinstance(model.step, UnknownStep) or found_nothing(model))
    return replace(
        model,
        sql="",
        by_dbt=True,
        frozen_sql=model.sql if is_whole else "",
        obstacle="",
        introspects="none",
        notes=(*model.notes, "built by dbt"),
    )


class DbtQueryRunner(QueryRunner):
    """Make it before the sandbox is sealed. `dbt` is the setting of that name."""

    def __init__(
        self,
        sandbox: CachingSandbox,
        project: Project,
        session: SandboxConfig,
        brief: bool = False,
        dbt: str | None = None,
    ) -> None:
        super().__init__(sandbox, project.dialect, brief)
        self._builder = _DbtBuilder(sandbox, project, session, dbt)

    def build_model(self, model: Model, inputs: Mapping[Relation, Table]) -> Table | Failure:
        """If `inputs` has the model's own table, dbt takes its ordinary step on that."""
        if model.build is not Build.DBT:
            return super().build_model(model, inputs)
        key = (Build.DBT, model.id, frozenset((relation, table.handle) for relation, table in inputs.items()))
        if key not in self._built:
            self._built[key] = self._builder.build(model, inputs)
        return self._built[key]

    def recipe(self, model: Model) -> str | None:
        return self._builder.recipe(model) if model.build is Build.DBT else super().recipe(model)

    def close(self) -> None:
        self._builder.close()
        super().close()


class _DbtBuilder:
    """Tables go to dbt and come back as DuckDB files. dbt starts when it is first needed."""

    def __init__(
        self, sandbox: CachingSandbox, project: Project, session: SandboxConfig, dbt: str | None
    ) -> None:
        self._sandbox = sandbox
        self._project = project
        self._setup = _setup(project, session, sandbox, dbt)
        self._seconds = session.query_seconds
        self._scratch = Scratch()
        self._serial = count()
        self._files: dict[str, Path] = {}
        self._one_at_a_time = threading.Lock()
        self._dbt: DbtProcess | None = None
        self._recipes: _Recipes | None = None

    def build(self, model: Model, inputs: Mapping[Relation, Table]) -> Table | Failure:
        absent = tuple(relation for relation in model.inputs if relation not in inputs)
        with self._one_at_a_time:
            try:
                files = {relation: self._written(table) for relation, table in inputs.items()}
            except CourtError as error:
                return Failure("limit", f"Its inputs could not be written out for dbt: {error.cause}")
            order = Order(model.id, model.has_data_hooks, files, absent, self._new_file())
            failure = self._process().build(order)
            for handle in list(self._files)[:-_KEPT_FILES]:
                self._files.pop(handle).unlink(missing_ok=True)
        if failure:
            return failure
        built = self._sandbox.restore(order.file).get(RESULT)
        if built is None:
            return Failure("limit", "The table that dbt built could not be read back.")
        self._files[built.handle] = order.file
        return built

    def recipe(self, model: Model) -> str | None:
        """Python and hooks can read anything, so only a model that is one query has one."""
        if not model.frozen_sql:
            return None
        if self._recipes is None:
            with self._one_at_a_time:
                versions = self._process().versions()
                self._recipes = self._recipes or _Recipes(self._manifest, self._setup, versions)
        return self._recipes.of(model)

    def close(self) -> None:
        if self._dbt:
            self._dbt.close()
        self._scratch.close()

    @cached_property
    def _manifest(self) -> Manifest:
        return read_manifest(self._project.manifest)

    def _process(self) -> DbtProcess:
        if self._dbt is None:
            record = read_parse_record(self._manifest)
            setup = replace(self._setup, parse_record=record.path if record else None)
            self._dbt = DbtProcess(setup, self._scratch.path, self._seconds)
        return self._dbt

    def _written(self, table: Table) -> Path:
        file = self._files.pop(table.handle, None)
        if file is None:
            self._sandbox.save({RESULT: table}, file := self._new_file())
        self._files[table.handle] = file
        return file

    def _new_file(self) -> Path:
        return self._scratch.path / f"table_{next(self._serial)}"


class _Recipes:
    """What dbt builds a model from, besides its inputs, as text for the cache to key on."""

    def __init__(self, manifest: Manifest, setup: Setup, versions: Mapping[str, str]) -> None:
        self._manifest = manifest
        self._macros = Macros(manifest)
        shells = sorted((relation.key, repr(columns)) for relation, columns in setup.shells.items())
        facts = repr((sorted(versions.items()), setup.target, setup.variables, shells))
        self._world = hashlib.sha256(manifest.path.read_bytes() + facts.encode()).hexdigest()
        environment = repr(sorted(read_layout(setup.root).environment.items()))
        self._environment = hashlib.sha256(environment.encode(errors="replace")).hexdigest()
        self._vars_read_environment = b"env_var" in (setup.root / PROJECT_FILE).read_bytes()

    def of(self, model: Model) -> str | None:
        parts = self._with_inlined(self._manifest.nodes[model.id])
        if any(map(self._macros.reads_clock, parts)):
            return None
        code = "\n".join(text for part in parts for text in self._macros.texts(part.raw))
        environment = self._environment if self._vars_read_environment or "env_var" in code else ""
        return "\n".join((self._world, environment, model.id, model.frozen_sql, code))

    def _with_inlined(self, node: Node) -> list[Node]:
        inlined = (parent for parent in self._manifest.parents_of(node) if parent.is_ephemeral)
        return [node, *(part for parent in inlined for part in self._with_inlined(parent))]


def _setup(project: Project, session: SandboxConfig, sandbox: CachingSandbox, dbt: str | None) -> Setup:
    shells: dict[Relation, tuple[Column, ...]] = {}
    for relation in sandbox.catalog().keys() - project.producers.keys():
        with suppress(CourtError):  # A view that no longer binds is as good as absent.
            shells[relation] = sandbox.columns(relation)
    built = {model.id: model.relation for model in project.models.values() if not model.is_outside_reader}
    return Setup(
        root=project.root,
        target=project.target or "dev",
        database=project.database,
        schema=project.schema,
        instant=session.instant,
        relations={**project.table_ids, **built},
        shells=shells,
        settings=meaningful_settings(session),
        preamble=session.preamble,
        variables=read_invocation(project.manifest).variables,
        dbt=dbt,
    )
