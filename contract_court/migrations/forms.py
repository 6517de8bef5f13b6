"""Migrations in a form that is not read, such as Ruby or XML, and how to tell them from support files.

They are listed like any other migration, so that a pending one is `unchecked` and never passed over.
"""

import re
from pathlib import Path

from contract_court import limits
from contract_court.errors import MigrationError
from contract_court.migrations.includes import CHANGELOG_SUFFIXES, missing_includes

SQL_SUFFIXES = frozenset({".sql", ".psql", ".pgsql", ".mysql", ".tsql", ".hql", ".ddl"})
UNKNOWN_TOOL = "unknown"

# Documents, data, editors' copies, build output, tests, and what tools keep beside a migration.
_SUPPORT_FILE = re.compile(
    r"\.(md|txt|rst|adoc|html|pdf|png|jpe?g|svg|csv|tsv|parquet|log|conf|lock|sum|map|pyc|class|resx"
    r"|bak|orig|rej|swp|tmp|sample|example|disabled|skip)$|~$"
    r"|\.(d|test|spec|designer|down|undo|rollback)\.\w+$|_test\.go$|snapshot\.(json|cs)$|^down\.\w+$",
    re.IGNORECASE,
)
_VERSIONED_NAME = re.compile(r"\d|(m|version)_?\d{6}|v\d+([._-]|$)", re.IGNORECASE)
_FLYWAY_NAME = re.compile(r"(V\d[\d._]*|R)__")
_SCRIPT = rb"exports\.up\b|\bup\s*[(:=]|function\s+up\b"
# By suffix: the tool, and what its migrations hold.
_CODE = {
    ".py": ("django", rb"^class Migration\("),
    ".rb": ("rails", rb"ActiveRecord::Migration"),
    ".go": ("goose", rb"goose\.Add\w*Migration"),
    **dict.fromkeys((".java", ".kt"), ("flyway", rb"(extends|implements|:)\s+\w*JavaMigration")),
    **dict.fromkeys((".js", ".cjs", ".mjs", ".ts", ".cts", ".mts"), ("javascript", _SCRIPT)),
}
_SQL_FROM = {
    "django": "python manage.py sqlmigrate APP NAME",
    "liquibase": "liquibase update-sql",
}


class UnreadForm(MigrationError):
    """A migration that may well be valid, in a form that Contract Court has no reader for."""

    def __init__(self, path: Path, tool: str) -> None:
        form = f"{path.suffix} migrations"
        if tool not in (UNKNOWN_TOOL, "javascript"):
            form = f"{tool.title()}'s {form}"
        sql = f"the output of `{_SQL_FROM[tool]}`" if tool in _SQL_FROM else "its SQL"
        super().__init__(
            f"Contract Court does not read {form}, so what this one does is unknown",
            file=path,
            remedy=f"Simulate {sql}, then record the decision with `contract-court rule --waive`. "
            "On Postgres, migrate_command in court.yml lets its own tool run it. "
            "If it has shipped, set history_table or applied_through in court.yml.",
        )
        self.tool = tool


def unread_tool(path: Path) -> str | None:
    """The tool of a migration that can't be read. None for SQL, Alembic's Python and support files."""
    suffix = path.suffix.lower()
    if not suffix or suffix in SQL_SUFFIXES or _SUPPORT_FILE.search(path.name):
        return None
    if suffix in CHANGELOG_SUFFIXES and b"databaseChangeLog" in (content := _content(path)):
        # A changelog that only includes others is no change itself, but it stands for those that aren't here.
        has_changes = re.search(rb"<(\w+:)?changeSet\b|\bchangeSet[\"']?\s*:", content)
        return "liquibase" if has_changes or missing_includes(path) else None
    if _FLYWAY_NAME.match(path.name):
        return "flyway"
    if suffix in _CODE and re.search(_CODE[suffix][1], _content(path), re.MULTILINE):
        return _CODE[suffix][0]
    named = path.absolute().parent.name if path.stem.lower() in ("up", "migration") else path.name
    return UNKNOWN_TOOL if suffix != ".py" and _VERSIONED_NAME.match(named) else None


def _content(path: Path) -> bytes:
    """For searching only. Without its NULs, UTF-16 matches the same ASCII patterns."""
    try:
        with path.open("rb") as file:
            return file.read(limits.MIGRATION_BYTES).replace(b"\0", b"")
    except OSError:
        return b""
