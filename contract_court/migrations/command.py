"""`migrate_command`: the words that make the user's own tool apply one migration."""

import ast
import re
import shlex
from collections.abc import Iterable
from pathlib import Path

from contract_court import limits
from contract_court.errors import CourtError, MigrationError
from contract_court.files.text import read_text
from contract_court.migrations.change import Change, MigrateCommand
from contract_court.migrations.django import app_label
from contract_court.migrations.folder import tool_of, version_of
from contract_court.migrations.revisions import parse_python, revision_of

PLACEHOLDER = "{change}"

# Django's operations that set no value in a column that is there, and add or remove no row.
_SCHEMA_OPERATION = re.compile(
    r"(migrations\.)?((Create|Delete|Rename)Model|(Add|Remove|Rename)(Field|Index)(Concurrently)?"
    r"|(Add|Remove|Alter)Constraint|AlterModel(Options|Managers|Table|TableComment)|Alter(Unique|Index)Together)"
)


def command_words(command: MigrateCommand, path: Path) -> list[str]:
    """The program and its arguments. No shell reads them, so a file's name stays an argument."""
    try:
        words = shlex.split(command.text)
    except ValueError as error:
        raise CourtError(
            f"migrate_command can't be split into words: {error}", remedy="Mend its quotes in court.yml."
        ) from None
    target = _target(path)
    return [
        each
        for word in words
        for each in (target if word == PLACEHOLDER else [word.replace(PLACEHOLDER, " ".join(target))])
    ]


def _target(path: Path) -> list[str]:
    """What the file's tool calls it."""
    tool = tool_of(path)
    if tool == "django":
        return [app_label(path), path.stem]
    if tool == "alembic":
        return [revision_of(path).id or path.stem]
    return [path.name if tool == "javascript" else version_of(path) or path.stem]


def require_statements(change: Change) -> None:
    """For whatever would run `change.up`, which is empty for code that only its own tool can run."""
    if change.up_fault:
        raise MigrationError(
            f"{change.up_fault}. migrate_command could run it, but only in a rehearsal on Postgres",
            file=change.path,
            remedy="That takes a dbt-postgres project and a scratch server. --engine postgres says more.",
        )


def may_write_rows(path: Path) -> bool:
    """False for a Django migration whose operations all concern the schema alone."""
    if tool_of(path) != "django":
        return True
    try:
        module = parse_python(read_text(path, limits.MIGRATION_BYTES))
    except CourtError:
        return True
    nodes = list(ast.walk(module))
    if any(isinstance(node, ast.FunctionDef) for node in nodes):
        return True
    uses = [node for node in nodes if isinstance(node, ast.Name) and node.id == "operations"]
    lists = [node.value for node in nodes if isinstance(node, ast.Assign) and node.targets[0] in uses]
    if len(uses) != 1 or not lists or not isinstance(lists[0], ast.List | ast.Tuple):
        return True
    return not all(
        isinstance(each, ast.Call) and _SCHEMA_OPERATION.fullmatch(ast.unparse(each.func))
        for each in lists[0].elts
    )


def tables_named_in(path: Path, tables: Iterable[str]) -> set[str]:
    """The tables that the code may mean. `OrderLine` stands for `order_lines` and for `shop_orderline`."""
    words = set(map(_singular, re.findall(r"\w+", read_text(path, limits.MIGRATION_BYTES))))
    return {name for name in tables if {_singular(name), _singular(name.partition("_")[2])} & (words - {""})}


def _singular(name: str) -> str:
    return re.sub(r"(ies|y|e?s|e)$", "", name.lower().removesuffix("_set").replace("_", "")).rstrip("s")
