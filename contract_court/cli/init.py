"""`contract-court init`."""

import json
import os
import shlex
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Option

from contract_court.cli import console
from contract_court.cli.boundary import ExitStatus
from contract_court.cli.options import Manifest, ProjectDir
from contract_court.court.application import FoundApplication, find_application
from contract_court.errors import CourtError
from contract_court.files.atomic import write_atomic
from contract_court.migrations.folder import change_name, detect_tool, discover, find_folder, search_folders
from contract_court.migrations.forms import unread_tool
from contract_court.project.graph import Project
from contract_court.project.load import load_project, manifest_path
from contract_court.reporting.blocks import Banner, Block, Code, Table, Text, Tone, section
from contract_court.reporting.paths import shown_path
from contract_court.reporting.phrases import count
from contract_court.settings.load import FILE_NAMES, load_settings, settings_file
from contract_court.settings.schema import Settings

TEMPLATE = """\
# Contract Court's settings. All are optional; flags and CONTRACT_COURT_* variables beat them.

# Where migrations are kept.
{migrations}
# Without a history table, `check` takes every file as pending. Name the last one that has shipped.
# applied_through: {last}
{application}
# Let your dbt build the models that their compiled SQL can't stand for. This runs the project's code.
# with_dbt: true

# Who speaks for reports that have no meta.owner, dbt group or exposure.
# default_team: analytics

# The most that the owner of a source table will give.
# owner:
#   max_notice_days: 30
#   max_overlap_days: 60

# What a team needs, where its reports' meta.refresh_days doesn't say it.
# teams:
#   finance:
#     notice_days: 14
#     approval: human
"""


def init(
    project_dir: ProjectDir = None,
    manifest: Manifest = None,
    migrations: Annotated[
        Path | None, Option(metavar="DIR", help="The migrations' folder.  [default: looked for]")
    ] = None,
) -> int:
    """Set up an existing dbt project. An existing court.yml is left as it is."""
    settings = load_settings(project_dir, manifest=manifest, migrations=migrations)
    manifest_path(settings)  # Refuses a folder that is no dbt project, before anything is written there.
    folder, others = (settings.migrations, []) if settings.migrations else _folders(settings.project_dir)
    files = discover(folder) if folder else []
    application = FoundApplication() if settings.application.is_set else find_application(settings, files)

    if file := settings_file(settings.project_dir):
        if folder and folder != (settings.migrations or find_folder(settings.project_dir)):
            others = [folder]  # No command finds it until the file names it.
            folder, files = None, []
        application = replace(application, is_certain=False)
        banner = Banner("ready", Tone.GOOD, f"{shown_path(file)} exists already, and is left as it is")
    else:
        file = settings.project_dir / FILE_NAMES[0]
        write_atomic(file, _settings_text(settings.project_dir, folder, files, application))
        banner = Banner("ready", Tone.GOOD, f"wrote {shown_path(file)}")

    found = _migrations(settings.project_dir, folder, files, others)
    console.show(
        [
            banner,
            *section("Migrations", found),
            *_application(application),
            *_reports_and_next(settings, files),
        ]
    )
    return ExitStatus.CLEAR


def _folders(project_dir: Path) -> tuple[Path | None, list[Path]]:
    """The migrations folder, and the others in the repository. Among several unusual ones, none is picked."""
    repository = next((f for f in (project_dir, *project_dir.parents) if (f / ".git").exists()), project_dir)
    found = search_folders(repository)
    folder = find_folder(project_dir) or (found[0] if len(found) == 1 else None)
    return folder, [other for other in found if not (folder and other.is_relative_to(folder))]


def _migrations(root: Path, folder: Path | None, files: list[Path], others: list[Path]) -> list[Block]:
    blocks: list[Block] = []
    if folder:
        unread = sum(1 for path in files if unread_tool(path))
        summary = f"{shown_path(folder)}: {count(len(files), 'file')}"
        if unread:
            summary += f". {unread} of them can't be read, and will be unchecked while pending."
        else:
            summary += f", read as {detect_tool(folder)} migrations."
        blocks.append(Text(summary))
    if others:
        blocks.append(Text(f"To check {'another' if folder else 'a'} folder, put its line in court.yml:"))
        blocks += [Code(_migrations_line(root, other)) for other in others]
    return blocks or [
        Text("No migrations folder was found. Name it in court.yml, or give any SQL file to a command.")
    ]


def _migrations_line(root: Path, folder: Path) -> str:
    return f"migrations: {_yaml_string(Path(os.path.relpath(folder, root)).as_posix())}"


def _yaml_string(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)  # A JSON string is a YAML string too.


def _application(found: FoundApplication) -> list[Block]:
    if not found.settings:
        return []
    text = "The sources look like a loader's copy of an application's tables. " + (
        "Check this map, which is now in court.yml:"
        if found.is_certain
        else "If the migrations run on that application, put in court.yml:"
    )
    reach = "For a Postgres application, give read access to it as CONTRACT_COURT_APPLICATION_URL."
    return section("Application", [Text(text), Code(found.settings.rstrip()), Text(reach)])


def _application_lines(found: FoundApplication) -> str:
    lines = (
        f"\n# The SQL that the migrations are written in.\ndialect: {found.dialect}\n"
        if found.dialect
        else ""
    )
    if found.is_certain:
        lines += (
            f"\n# The migrations run on an application, and a loader copies its tables.\n{found.settings}"
        )
    return lines


def _settings_text(root: Path, folder: Path | None, files: list[Path], found: FoundApplication) -> str:
    migrations = _migrations_line(root, folder) if folder else "# migrations: migrations"
    last = change_name(files[-1]) if files else "001_first"
    return TEMPLATE.format(
        migrations=migrations, last=_yaml_string(last), application=_application_lines(found)
    )


def _reports_and_next(settings: Settings, files: list[Path]) -> list[Block]:
    last = next((path for path in reversed(files) if not unread_tool(path)), None)
    command = ["contract-court", "simulate", shown_path(last) if last else "MIGRATION.sql"]
    if settings.project_dir != Path.cwd().resolve():
        command += ["--project-dir", shown_path(settings.project_dir)]
    if settings.manifest:
        command += ["--manifest", shown_path(settings.manifest)]
    simulate = Code(shlex.join(command))
    try:
        project = load_project(settings)
    except CourtError as error:
        return section("Next", [Text(str(error)), Text("Then:"), simulate])

    reports = [model for model in project.models.values() if model.is_report]
    teams = {report.team for report in reports} - {settings.default_team}
    summary = f"{count(len(reports), 'report')} among {count(len(project.models), 'model')}"
    unowned = [[report.name, report.path] for report in reports if report.team == settings.default_team]
    advice = f"Give each a meta.owner in dbt. Until then the team '{settings.default_team}' speaks for them."
    return [
        *section(
            "Reports", [Text(f"{summary}, owned by {count(len(teams), 'team')}." if teams else f"{summary}.")]
        ),
        *section("Reports with no owner", [Table(["", ""], unowned), Text(advice)] if unowned else []),
        *section("Source", [Text("" if settings.source else str(project.source_problem or ""))]),
        *section("Models that only dbt can build", [] if settings.with_dbt else _with_dbt(project)),
        *section("Next", [simulate]),
    ]


def _with_dbt(project: Project) -> list[Block]:
    names = sorted(m.name for m in project.models.values() if m.needs_dbt and not m.asks_only_for_tables)
    if not names or project.dialect != "duckdb":
        return []
    offer = (
        f"A change that reaches {count(len(names), 'model')}, such as {names[0]}, can be inconclusive unless "
        "your dbt builds them in the sandbox. That runs the project's code. To allow it, put in court.yml:"
    )
    return [Text(offer), Code("with_dbt: true")]
