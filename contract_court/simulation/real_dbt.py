"""`--with-dbt`: real dbt builds the models that their compiled SQL cannot stand for.

Such a model's `sql` becomes the dbt command that builds it. Lineage can't read that, so it counts every
column as read and serves renamed ones under their old names, and the passes go on as they always do.
"""

import os
import re
import threading
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

from contract_court.engines.dbt.messages import RESULT, Order, Setup
from contract_court.engines.dbt.process import DbtProcess
from contract_court.engines.duck.database import meaningful_settings
from contract_court.engines.protocol import Failure, Sandbox, Session
from contract_court.engines.scratch import Scratch
from contract_court.errors import CourtError
from contract_court.project.graph import Model, Project
from contract_court.project.layout import PROJECT_FILE
from contract_court.project.manifest import read_invocation
from contract_court.simulation.query_runner import QueryRunner
from contract_court.sql.relations import Column, Relation, Table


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
    handed = {model.id: _by_dbt(model) for model in project.models.values() if _needs_dbt(model)}
    if state is not None:
        same = {
            key: _by_dbt(model)
            for key, model in state.models.items()
            if key in handed and _code(model) == _code(project.models[key])
        }
        state = replace(state, models={**state.models, **same})
    return replace(project, models={**project.models, **handed}), state


def _needs_dbt(model: Model) -> bool:
    return bool(model.obstacle or model.introspects != "none") and not model.is_entangled


def _code(model: Model) -> object:
    return model.sql, model.raw_sql, model.obstacle


def _by_dbt(model: Model) -> Model:
    return replace(
        model,
        sql=f"dbt run --select {model.id}",
        by_dbt=True,
        frozen_sql="" if model.obstacle else model.sql,
        obstacle="",
        introspects="none",
        notes=(*model.notes, "built by dbt"),
    )


class DbtQueryRunner(QueryRunner):
    """Make it before the sandbox is sealed. Tables go to dbt and come back as DuckDB files."""

    def __init__(self, sandbox: Sandbox, project: Project, session: Session, brief: bool = False) -> None:
        super().__init__(sandbox, project.dialect, brief)
        self._models = {model.sql: model for model in project.models.values() if model.by_dbt}
        self._one_at_a_time = threading.Lock()
        setup = _setup(project, session, sandbox)
        self._scratch = Scratch()
        self._dbt = DbtProcess(setup, self._scratch.path, session.query_seconds)

    def run(self, sql: str, inputs: Mapping[Relation, Table], dialect: str | None) -> Table | Failure:
        model = self._models.get(sql)
        if model is None:
            return super().run(sql, inputs, dialect)
        absent = tuple(relation for relation in model.inputs if relation not in inputs)
        order = Order(model.id, model.has_data_hooks, tuple(inputs), absent, self._scratch.path / "delivery")
        with self._one_at_a_time:
            # A dbt that was killed while it wrote leaves a log, which DuckDB would replay into the next file.
            order.file.with_suffix(".wal").unlink(missing_ok=True)
            try:
                self.sandbox.save(
                    {str(index): table for index, table in enumerate(inputs.values())}, order.file
                )
            except CourtError as error:
                return Failure("limit", f"Its inputs could not be written out for dbt: {error.cause}")
            if failure := self._dbt.build(order):
                return failure
            built = self.sandbox.restore(order.file).get(RESULT)
            return built or Failure("limit", "The table that dbt built could not be read back.")

    def close(self) -> None:
        self._dbt.close()
        self._scratch.close()
        super().close()


def _setup(project: Project, session: Session, sandbox: Sandbox) -> Setup:
    shells: dict[Relation, tuple[Column, ...]] = {}
    for relation in sandbox.catalog().keys() - project.producers.keys():
        with suppress(CourtError):  # A view that no longer binds is as good as absent.
            shells[relation] = sandbox.columns(relation)
    return Setup(
        root=project.root,
        target=project.target or "dev",
        database=project.database,
        schema=project.schema,
        instant=session.instant,
        relations={**project.table_ids, **{model.id: model.relation for model in project.models.values()}},
        shells=shells,
        settings=meaningful_settings(session),
        preamble=session.preamble,
        variables=read_invocation(project.manifest).variables,
    )
