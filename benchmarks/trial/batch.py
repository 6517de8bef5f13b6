"""One batch: five applications in one warehouse and one dbt project, with five migrations each.

Each application, and each migration, has its own random numbers, so a case is the same when it runs alone.
"""

import json
import shutil
import time
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from random import Random

from benchmarks.trial import oracle, product
from benchmarks.trial.applications import Application, draw_application
from benchmarks.trial.migrations import AIMED, Migration, draw_migration
from benchmarks.trial.projects import Models, draw_models
from benchmarks.trial.reports import MACROS
from benchmarks.trial.scoring import Result
from benchmarks.trial.warehouses import DuckDB, Postgres, Warehouse

MIGRATIONS_EACH = 5
BATCH = 5 * MIGRATIONS_EACH
TIME_ZONES = ("UTC", "UTC", "America/New_York", "Asia/Kolkata")
# Of the migrations that the database itself refuses, this share is kept. The rest are drawn again.
REFUSALS_KEPT = 0.08


@dataclass(frozen=True)
class Trial:
    """`server` is the folder of the warehouse's socket, and `scratch_url` the server for rehearsals."""

    seed: int
    engines: tuple[str, ...]
    folder: Path
    without: str | None
    keep: bool
    server: str = ""
    scratch_url: str | None = None

    def engine(self, batch: int) -> str:
        return self.engines[batch % len(self.engines)]

    def chance(self, *subject: object) -> Random:
        return Random(repr((self.seed, *subject)))


@dataclass(frozen=True)
class Case:
    number: int
    application: Application
    models: Models
    migration: Migration
    refusal: str


def run_batch(trial: Trial, numbers: Sequence[int]) -> list[Result]:
    """The cases with these numbers, which all belong to one batch."""
    batch = numbers[0] // BATCH
    engine, chance = trial.engine(batch), trial.chance("batch", batch)
    project, time_zone = trial.folder / f"batch-{batch}", chance.choice(TIME_ZONES)
    shutil.rmtree(project, ignore_errors=True)
    project.mkdir(parents=True)
    warehouse: Warehouse = (
        DuckDB(project, time_zone)
        if engine == "duckdb"
        else Postgres(trial.server, f"shop{batch}", time_zone)
    )
    drawn = {n: _draw_application(trial, n, engine) for n in sorted({n // MIGRATIONS_EACH for n in numbers})}
    _deploy(project, warehouse, list(drawn.values()), compiles=chance.random() < 0.6)
    cases = [_draw_case(trial, number, *drawn[number // MIGRATIONS_EACH], warehouse) for number in numbers]

    warehouse.restore()
    court = product.open_court(project, trial.scratch_url if engine == "postgres" else None, trial.without)
    answers = {}
    for case in cases:
        file = project / f"case_{case.number}.sql"
        file.write_text(case.migration.sql)
        started = time.process_time()
        with product.as_if_large() if case.number % 2 else nullcontext():
            answers[case.number] = product.ask(court, file, trial.without), time.process_time() - started

    results = _observe(project, warehouse, cases, answers)
    if trial.keep:
        warehouse.restore()
    else:
        shutil.rmtree(project)
    return sorted(results, key=lambda result: result.case)


def _draw_application(trial: Trial, number: int, engine: str) -> tuple[Application, Models]:
    chance = trial.chance("application", number)
    application = draw_application(chance, f"app{number}", engine)
    return application, draw_models(chance, application)


def _deploy(
    project: Path, warehouse: Warehouse, drawn: list[tuple[Application, Models]], compiles: bool
) -> None:
    """dbt builds once, and the applications go on writing. The manifest is that build's, or a later one."""
    target = {**warehouse.profile, "schema": oracle.SCHEMA, "threads": 1}
    files = {
        "dbt_project.yml": "name: trial\nprofile: trial\n",
        "profiles.yml": json.dumps({"trial": {"target": "prod", "outputs": {"prod": target}}}),
        "macros/macros.sql": MACROS,
    }
    for name, text in (files | {k: v for _, models in drawn for k, v in models.files.items()}).items():
        (project / name).parent.mkdir(parents=True, exist_ok=True)
        (project / name).write_text(text)
    with warehouse.connect() as connection:
        for statement in (statement for application, _ in drawn for statement in application.setup):
            connection.execute(statement)
    _require_built(project, oracle.dbt(project, "build", writes_manifest=True))
    with warehouse.connect() as connection:
        for statement in (statement for application, _ in drawn for statement in application.later):
            connection.execute(statement)
    if compiles:
        oracle.dbt(project, "compile", writes_manifest=True)
    warehouse.save()


def _require_built(project: Path, failed: object) -> None:
    if failed:
        raise RuntimeError(f"The generated project {project} fails with no migration: {failed}")


def _draw_case(
    trial: Trial, number: int, application: Application, models: Models, warehouse: Warehouse
) -> Case:
    chance = trial.chance("migration", number)
    is_aimed = chance.random() < AIMED
    while True:
        migration = draw_migration(chance, application, models, is_aimed)
        refusal = warehouse.refusal(migration.statements)
        if not refusal or chance.random() < REFUSALS_KEPT:
            return Case(number, application, models, migration, refusal)


def _observe(
    project: Path, warehouse: Warehouse, cases: list[Case], answers: dict[int, tuple[product.Answer, float]]
) -> list[Result]:
    """One build serves a migration of each application, as no two of them share anything."""
    applications = {case.application.schema: case.models for case in cases}
    models = list(applications.values())
    control = oracle.next_build(project, warehouse, models, [])
    rebuilt_control = oracle.rebuild(project, warehouse, applications)
    _require_built(project, {**control.failed, **rebuilt_control.failed})
    results = []
    for turn in sorted({case.number % MIGRATIONS_EACH for case in cases}):
        together = [case for case in cases if case.number % MIGRATIONS_EACH == turn]
        statements = [each for case in together if not case.refusal for each in case.migration.statements]
        built = oracle.next_build(project, warehouse, models, statements)
        harm = {case.number: oracle.harm(control, built, case.application.schema) for case in together}
        quiet = {c.application.schema: c.models for c in together if not (c.refusal or harm[c.number])}
        rebuilt = oracle.rebuild(project, warehouse, quiet)
        for case in together:
            answer, seconds = answers[case.number]
            errors = [built.failed[name] for name in harm[case.number] if name in built.failed]
            results.append(
                Result(
                    case=case.number,
                    engine=case.application.engine,
                    forms=list(case.migration.forms),
                    sql=case.migration.sql,
                    has_rows=_has_rows(case, control),
                    refusal=case.refusal,
                    harm=harm[case.number],
                    harm_in_rebuild=oracle.harm(rebuilt_control, rebuilt, case.application.schema),
                    dbt_errors=[error for error in errors if error != "skipped"],
                    verdict=answer.verdict,
                    statuses=answer.statuses,
                    detail=answer.detail,
                    seconds=round(seconds, 2),
                )
            )
    return results


def _has_rows(case: Case, control: oracle.Build) -> bool:
    """False if the migration names an empty table, or one behind a report that is empty or reads one."""
    app = case.application
    lacking = {table for table in app.tables if not table.rows}
    for name, tables in case.models.reports.items():
        values = [value for column in control.reports[name].values() for value in column]
        if all(value is None for value in values) or any(not table.rows for table in tables):
            lacking |= {app.fact if table.is_view else table for table in tables}
    return not any(case.migration.names(table) for table in lacking)
