"""A migration file as a Change: decoded, placed in a dialect, and split into up and down statements."""

import hashlib
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from types import MappingProxyType

from contract_court import limits
from contract_court.errors import CourtError, MigrationError
from contract_court.files.text import read_text
from contract_court.migrations import folder
from contract_court.migrations.change import Change, MigrateCommand
from contract_court.migrations.dialects import DIALECTS, Guess, dialect_named, guess_dialect
from contract_court.migrations.forms import UnreadForm, unread_tool
from contract_court.migrations.includes import missing_includes
from contract_court.migrations.liquibase import without_ignored
from contract_court.migrations.revisions import is_revision
from contract_court.migrations.sections import split

_RUN_WHOLE_FILES = ("flyway", "golang-migrate")
_PLACEHOLDER = re.compile(r"\$\{([\w:.-]{1,100})\}")
_LIQUIBASE_PROPERTY = re.compile(r'^--\s*property\s+name:"?([^\s"]+)"?\s+value:"?([^\s"]+)', re.MULTILINE)
_DEFAULT_SCHEMA = re.compile(r'"?\$\{(?:flyway:defaultSchema|database\.defaultSchemaName)\}"?\.')


def read_change(
    path: Path,
    dialect: str | None = None,
    placeholders: Mapping[str, str] = MappingProxyType({}),
    default_dialect: str = "duckdb",
    command: MigrateCommand | None = None,
) -> Change:
    """Without `dialect` the file is read in the default one, unless it is plainly in another.

    With `command`, a file that is not SQL is left to that, whether or not its statements can be read.
    """
    if command and path.is_file() and (unread_tool(path) or is_revision(path)):
        try:
            return replace(read_change(path, dialect, placeholders, default_dialect), command=command)
        except MigrationError as error:
            return _unread(path, command, error.cause)
    if missing := missing_includes(path):
        raise MigrationError(
            f"It includes {missing[0]}, which was not found, so what that does is unknown",
            file=path,
            remedy="Simulate the output of `liquibase update-sql`, then record the decision with "
            "`contract-court rule --waive`.",
        )
    if path.is_file() and (tool := unread_tool(path)):
        raise UnreadForm(path, tool)
    with _faults_of(path):
        if folder.is_down_file(path):
            raise MigrationError(
                "This file undoes a migration; it is not a change",
                remedy="Pass the migration's up file. `replay` runs the down file from there.",
            )
        path = next((path / name for name in folder.NAMED_BY_FOLDER if (path / name).is_file()), path)
        text = read_text(path, limits.MIGRATION_BYTES)
        if not text.strip():
            raise MigrationError(
                "The file is empty", remedy="Write its statements, or a comment if it is meant to do nothing."
            )
        stated = dialect or _prisma_provider(path)
        known, default = stated and dialect_named(stated), _usable(default_dialect)
        if path.suffix.lower() == ".py":
            # Imported here because most projects have no Python migrations, and start-up time counts.
            from contract_court.migrations.alembic.revision import read_revision

            change = read_revision(text, path, known, default)
        else:
            text = _fill(text, placeholders)
            guess = Guess(known) if known else guess_dialect(text, default)
            change = _with_down_file(_read_sql(text, path, guess, folder.tool_of(path)), placeholders)
            _require_filled(change)
        return replace(change, name=folder.change_name(path), digest=_digest(text))


def _unread(path: Path, command: MigrateCommand, fault: str) -> Change:
    with _faults_of(path):
        digest = _digest(read_text(path, limits.MIGRATION_BYTES))
    name, tool = folder.change_name(path), folder.tool_of(path)
    return Change(name, path, "postgres", (), tool=tool, digest=digest, command=command, up_fault=fault)


def change_from_sql(name: str, sql: str, dialect: str = "duckdb") -> Change:
    """A change that has no file, such as a sweep's trial."""
    path = Path(f"{name}.sql")
    with _faults_of(path):
        change = _read_sql(sql, path, Guess(dialect_named(dialect)), "plain")
    return replace(change, name=name, digest=_digest(sql))


def _read_sql(text: str, path: Path, guess: Guess, tool: str) -> Change:
    sections = split(without_ignored(text) if tool == "liquibase" else text, guess.dialect)
    if sections.down and tool in _RUN_WHOLE_FILES and sections.tool != "liquibase":
        raise MigrationError(
            f"This stands under a down marker, but the file is named for {tool}, which runs all of it",
            line=sections.down[0].line,
            remedy="Move the down section to a file of its own.",
        )
    return Change(
        name=path.stem,
        path=path,
        dialect=guess.dialect,
        up=sections.up,
        down=sections.down,
        tool=tool if sections.tool in ("", "plain") else sections.tool,
        version=folder.version_of(path),
        comments=sections.comments,
        notes=(guess.note, *sections.notes) if guess.note else sections.notes,
        dialect_is_assumed=guess.is_open,
    )


def _require_filled(change: Change) -> None:
    # Only these tools replace placeholders inside strings too.
    in_strings = change.tool in ("flyway", "liquibase")
    for statement in change.up:
        if unset := _PLACEHOLDER.search(
            statement.text if in_strings else re.sub(r"'[^']*'", "", statement.text)
        ):
            raise MigrationError(
                f"The placeholder {unset[0]} has no value",
                line=statement.line,
                remedy=f"Give {unset[1]} one under `placeholders` in court.yml.",
            )


def _with_down_file(change: Change, placeholders: Mapping[str, str]) -> Change:
    path = folder.down_file(change.path)
    if path is None or change.down:
        return change
    try:
        with _faults_of(path):
            sections = split(_fill(read_text(path, limits.MIGRATION_BYTES), placeholders), change.dialect)
    except MigrationError as error:
        return replace(change, down_fault=str(error))
    return replace(change, down=sections.up + sections.down, down_path=path)


def _fill(text: str, placeholders: Mapping[str, str]) -> str:
    given = {**dict(_LIQUIBASE_PROPERTY.findall(text)), **placeholders}
    values = {name.lower(): value for name, value in given.items()}
    growth = sum(len(values.get(name.lower(), "")) for name in _PLACEHOLDER.findall(text))
    if growth > limits.MIGRATION_BYTES:
        raise MigrationError("Its placeholders expand past the size limit", remedy="Split the file.")
    text = _PLACEHOLDER.sub(lambda found: values.get(found[1].lower(), found[0]), text)
    return _DEFAULT_SCHEMA.sub("", text)


def _prisma_provider(path: Path) -> str | None:
    lock = path.absolute().parent.parent / "migration_lock.toml"
    if not lock.is_file():
        return None
    provider = re.search(r'^provider\s*=\s*"(\w+)"', read_text(lock, limits.YAML_BYTES), re.MULTILINE)
    return provider[1] if provider and provider[1] != "sqlite" else None


def _usable(default: str) -> str:
    """The default comes from the project's adapter, which may be one that we have no spelling for."""
    try:
        return dialect_named(default)
    except MigrationError:
        return DIALECTS[0]


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()


@contextmanager
def _faults_of(path: Path) -> Iterator[None]:
    """Whatever is wrong with the file is a MigrationError that names it."""
    try:
        yield
    except CourtError as error:
        raise MigrationError(
            error.cause, file=error.file or path, line=error.line, remedy=error.remedy
        ) from error
    except OSError as error:
        raise MigrationError(
            f"The file cannot be read: {error.strerror}", file=path, remedy="Check its path and permissions."
        ) from error
