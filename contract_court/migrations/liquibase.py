"""Liquibase's changesets: how its history table knows them, and when they run."""

import hashlib
import json
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from itertools import permutations
from pathlib import Path
from typing import Any

from contract_court import limits
from contract_court.blind_spots import BlindSpot, BlindSpotKind
from contract_court.errors import CourtError
from contract_court.files.text import read_text
from contract_court.migrations.change import Change, Script, Untranslated
from contract_court.migrations.includes import CHANGELOG_SUFFIXES, attributes_in
from contract_court.sql.relations import Relation

_HEADER = re.compile(r'(?im)^[ \t]*--[ \t]*changeset\s+("[^"\n]+"|[^:\s]+):\s?("[^"\n]+"|\S+)(.*)')
_FILE_PATH = re.compile(r'(?i)liquibase formatted.*\blogicalFilePath:\s?"?([^\s"]+)')
_IGNORED_LINES = re.compile(
    r"(?im)^[ \t]*--[ \t]*ignoreLines:(?:start\b(?s:.*?)(?:--[ \t]*ignoreLines:end\b|\Z)|(\d{1,6}))"
)
_NOT_SQL = re.compile(
    r"(?im)^[ \t]*(--[ \t]*(rollback|comment:|precondition|validCheckSum|property\s).*"
    r"|/\*\s*liquibase\s+rollback(?s:.*?)\*/)"
)
_SKIPS_ON_FAILURE = re.compile(
    r"(?im)^[ \t]*--[ \t]*preconditions\b.*\bon(Fail|Error):\s?(MARK_RAN|CONTINUE)"
)
_FILTERS = frozenset({"dbms", "context", "contexts", "contextfilter", "labels"})
_REMOVES = re.compile(r"(?i)\b(drop|rename)\b")
_ONLY_ADDS = re.compile(r"(?i)create\s+(unique\s+)?index|comment|grant|alter\s+table\s+\S+\s+add\b")
_SETS_VALUES = re.compile(r"(?i)\b(update|merge|delete|insert|truncate|using)\b")
_REMEDY = "Put the conditional changeset in a file of its own."


@dataclass(frozen=True)
class Changeset:
    """`name` is `author:id`. `attributes` has lower-case keys, and inherits the file's logicalFilePath.

    `sql` is known for formatted SQL only. `sql_files` are the paths that other forms name in `sqlFile`.
    """

    name: str
    attributes: Mapping[str, str]
    sql: str | None = None
    sql_files: tuple[str, ...] = ()

    def has(self, flag: str) -> bool:
        return self.attributes.get(flag, "").lower() == "true"

    @property
    def is_conditional(self) -> bool:
        """Whether it runs depends on the deploy's arguments, or on the database's state."""
        optional = self.attributes.get("failonerror", "").lower() == "false"
        return optional or bool(_FILTERS & self.attributes.keys() or _SKIPS_ON_FAILURE.search(self.sql or ""))

    def runs_again(self, recorded_checksum: str) -> bool:
        """A runOnChange changeset whose checksum can't be worked out is taken to have changed."""
        if self.has("runalways") or self.has("alwaysrun"):
            return True
        return self.has("runonchange") and recorded_checksum not in ("", self._checksum())

    def _checksum(self) -> str | None:
        """Version 9: a digest of the digest of the SQL without its white space."""
        if self.sql is None:
            return None
        return _digest(_digest(re.sub(r"[ \t\n]", "", _NOT_SQL.sub("", self.sql))) + ":")


def read_changesets(path: Path) -> list[Changeset] | None:
    """Those that Liquibase doesn't ignore. None if the file can't be parsed."""
    try:
        text = read_text(path, limits.MIGRATION_BYTES)
        suffix = path.suffix.lower()
        if suffix not in CHANGELOG_SUFFIXES:
            return list(_in_sql(without_ignored(text)))
        found = list(_in_xml(text) if suffix == ".xml" else _in_data(text, path))
    except (CourtError, SyntaxError, ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return None
    return [changeset for changeset in found if not changeset.has("ignore")] if found else None


def without_ignored(text: str) -> str:
    """Formatted SQL with blank lines in place of `ignoreLines` and of changesets with `ignore:true`."""
    lines = text.split("\n")

    def blank(start: int, end: int, more: int = 0) -> None:
        first, last = text.count("\n", 0, start), text.count("\n", 0, end) + more
        lines[first : last + 1] = [""] * len(lines[first : last + 1])

    for found in _IGNORED_LINES.finditer(text):
        blank(found.start(), found.end(), int(found[1] or 0))
    for header, end in _sections(text):
        if attributes_in(header[3]).get("ignore", "").lower() == "true":
            blank(header.start(), end - 1)
    return "\n".join(lines)


def conditional_changesets(change: Change, catalog: Collection[Relation]) -> Iterator[Untranslated]:
    """A blind spot for each table on which a changeset that may be skipped could cancel another out.

    Conditional changesets are measured as if they ran. Skipping one only does less, unless another
    changeset relies on it: to put back a dropped column, say, or to undo a rescaling.
    """
    conditional = _conditional(change)
    for table in sorted(catalog, key=str) if conditional else ():
        statements = [statement for statement in change.up if _names(statement.text, table)]
        for one, other in permutations(statements, 2):
            if one.changeset not in conditional or one.changeset == other.changeset:
                continue
            texts = (one.text, other.text)
            if any(map(_REMOVES.search, texts)) or not any(map(_ONLY_ADDS.match, texts)):
                reason = (
                    f"Liquibase may skip changeset {one.changeset}, and {other.changeset} changes {table} "
                    "too. Only the run of both was measured."
                )
                spot = BlindSpot(BlindSpotKind.UNREAD_MIGRATION, str(table), reason, _REMEDY)
                yield Untranslated(spot, tables=frozenset({table}))
                break


def offsetting_changesets(change: Change, script: Script) -> Iterator[Untranslated]:
    """A blind spot on what a changeset that may be skipped writes, if another writes to another table.

    The two may cancel out in a report that joins them, as an amount and its rate do.
    """
    conditional = _conditional(change)
    written = sorted({*script.row_writes, *(table for table, _ in script.value_writes)}, key=str)
    writers = dict.fromkeys(
        (statement.changeset, table)
        for statement in (change.up if conditional else ())
        if _SETS_VALUES.search(statement.text)
        for table in written
        if _names(statement.text, table)
    )
    for name, table in writers:
        others = [(other, where) for other, where in writers if other != name and where != table]
        if name in conditional and others:
            reason = (
                f"Liquibase may skip changeset {name}, whose write to {table} may offset that of "
                f"{others[0][0]} to {others[0][1]}. Only the run of both was measured."
            )
            yield Untranslated(
                BlindSpot(BlindSpotKind.UNREAD_MIGRATION, str(table), reason, _REMEDY),
                script.row_writes & {table},
                frozenset(each for each in script.value_writes if each[0] == table),
            )


def _conditional(change: Change) -> set[str]:
    changesets = read_changesets(change.path) if change.tool == "liquibase" else None
    return {each.name for each in changesets or () if each.is_conditional}


def _names(sql: str, table: Relation) -> bool:
    return bool(re.search(rf"(?i)(?<!\w){re.escape(table.name)}(?!\w)", sql))


def _in_sql(text: str) -> Iterator[Changeset]:
    logical = _FILE_PATH.search(text)
    inherited = {"logicalfilepath": logical[1]} if logical else {}
    for header, end in _sections(text):
        name = f"{header[1]}:{header[2]}".replace('"', "")
        yield Changeset(name, inherited | attributes_in(header[3]), text[header.end() : end])


def _sections(text: str) -> Iterator[tuple[re.Match[str], int]]:
    """Each changeset's first line, and the offset at which the changeset ends."""
    headers = list(_HEADER.finditer(text))
    return zip(headers, [*(header.start() for header in headers[1:]), len(text)], strict=False)


def _in_xml(text: str) -> Iterator[Changeset]:
    from xml.etree import ElementTree  # Few projects need it, and start-up time counts.

    root = ElementTree.fromstring(text)
    for element in root.iterfind(".//{*}changeSet"):
        files = [file.get("path", "") for file in element.iterfind(".//{*}sqlFile")]
        yield _changeset({"logicalFilePath": root.get("logicalFilePath", ""), **element.attrib}, files)


def _in_data(text: str, path: Path) -> Iterator[Changeset]:
    from contract_court.files.yaml import parse_yaml

    is_json = path.suffix.lower() == ".json"
    data = json.loads(text) if is_json else parse_yaml(text, str(path), as_text=True, repeated_keys=True)
    (items,) = _values(data, "databaseChangeLog")
    logical = next((item["logicalFilePath"] for item in items if "logicalFilePath" in item), "")
    for keys in _values(data, "changeSet"):
        files = [file["path"] for file in _values(keys, "sqlFile")]
        yield _changeset({"logicalFilePath": logical, **keys}, files)


def _values(data: object, key: str) -> Iterator[Any]:
    """The values under `key`, at any depth."""
    if isinstance(data, dict) and key in data:
        yield data[key]
    elif isinstance(data, dict | list):
        for inner in data.values() if isinstance(data, dict) else data:
            yield from _values(inner, key)


def _changeset(keys: Mapping[str, object], sql_files: Collection[str]) -> Changeset:
    attributes = {key.lower(): str(value) for key, value in keys.items()}
    return Changeset(f"{keys['author']}:{keys['id']}", attributes, sql_files=tuple(map(str, sql_files)))


def _digest(text: str) -> str:
    return f"9:{hashlib.md5(text.encode(), usedforsecurity=False).hexdigest()}"
