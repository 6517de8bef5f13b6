"""An Alembic revision as a Change."""

import ast
import re
from dataclasses import replace
from pathlib import Path

from contract_court.errors import MigrationError
from contract_court.migrations.alembic.elements import Speller
from contract_court.migrations.alembic.postgres import PostgresOperations, PostgresSpeller
from contract_court.migrations.alembic.walker import Walker
from contract_court.migrations.change import Change, OriginalStatement
from contract_court.migrations.dialects import Guess, guess_dialect
from contract_court.migrations.revisions import parse_python, revision_in
from contract_court.migrations.sections import split

_DIALECT_MODULES = {"postgresql": "postgres", "mysql": "mysql", "mssql": "tsql"}
_HEADER_LINE = re.compile(r"^(Revision ID|Revises|Create Date):.*", re.MULTILINE)


def read_revision(source: str, path: Path, dialect: str | None, default_dialect: str) -> Change:
    module = parse_python(source)
    try:
        guess = Guess(dialect) if dialect else _guess(module, default_dialect)
        up = _statements(module, "upgrade", guess.dialect)
    except RecursionError:
        raise MigrationError("The Python nests too deeply to be read", remedy="Simplify it.") from None
    try:
        down, fault = _statements(module, "downgrade", guess.dialect), ""
    except MigrationError as error:
        down, fault = (), f"{path}:{error.line or 1}: {error}"
    except RecursionError:
        down, fault = (), f"{path}: downgrade() nests too deeply."
    return Change(
        name=path.stem,
        path=path,
        dialect=guess.dialect,
        up=up,
        down=down,
        tool="alembic",
        version=revision_in(module).id,
        comments=_HEADER_LINE.sub("", ast.get_docstring(module) or "").strip(),
        notes=(guess.note,) if guess.note else (),
        down_fault=fault,
        dialect_is_assumed=guess.is_open,
    )


def _statements(module: ast.Module, function: str, dialect: str) -> tuple[OriginalStatement, ...]:
    portable = exact = Walker(module, Speller(dialect)).scripts(function)
    if dialect == "postgres":
        exact = Walker(module, PostgresSpeller(dialect), PostgresOperations).scripts(function)
    found: list[OriginalStatement] = []
    for (sql, line), (on_postgres, _) in zip(portable, exact, strict=True):
        sections = split(sql, dialect, line)
        # A marker means nothing inside a Python string: all of the string runs.
        for statement in sorted(sections.up + sections.down, key=lambda statement: statement.line):
            found.append(
                replace(statement, changeset="", on_postgres="" if on_postgres == sql else on_postgres)
            )
    return tuple(found)


def _guess(module: ast.Module, default: str) -> Guess:
    """By the SQLAlchemy dialect that the file uses, or else by the SQL in its strings."""
    words = set()
    for node in ast.walk(module):
        if isinstance(node, ast.ImportFrom) and (node.module or "").startswith("sqlalchemy.dialects"):
            words |= {*(node.module or "").split("."), *(alias.name for alias in node.names)}
        elif isinstance(node, ast.keyword) and node.arg == "postgresql_using":
            words.add("postgresql")
    used = sorted(words & _DIALECT_MODULES.keys())
    if len(used) == 1 and _DIALECT_MODULES[used[0]] != default:
        dialect = _DIALECT_MODULES[used[0]]
        return Guess(dialect, f"Read as {dialect} because it uses {used[0]}. --dialect overrides this.")
    statements = _statements(module, "upgrade", default)
    return guess_dialect(";\n".join(statement.text for statement in statements), default)
