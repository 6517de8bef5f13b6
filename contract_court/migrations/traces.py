"""Whether the source shows the columns that supposedly applied files leave behind.

A history table of bare numbers fits any service's files. This is how another service's is told from ours.
"""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from contract_court.errors import CourtError
from contract_court.migrations.read import read_change
from contract_court.sql.lexer import code_only

# From a table's name as a file spells it to its lower-case columns. None if the source doesn't show it.
Columns = Callable[[Sequence[str]], Collection[str] | None]

_LATEST_FILES = 20
_NAME = r"""(?:"[^"]+"|`[^`]+`|\w+)"""
_TABLE = rf"(?:if exists )?(?:only )?({_NAME}(?:\.{_NAME})*)"
_ALTER = re.compile(rf"alter table {_TABLE} (.*)")
_DROP = re.compile(rf"drop table {_TABLE}")
_DEFINES_A_TABLE = re.compile(r"(?:create|alter|drop|rename) (?:\w+ ){0,3}table ")
_REWRITE = re.compile(rf"(?:update|delete from|merge into|truncate(?: table)?) {_TABLE}")
_RENAME = re.compile(rf"rename (?:column )?({_NAME}) to ({_NAME})")
_NOT_A_COLUMN = "constraint|primary|foreign|unique|check|index|key|exclude|partition|fulltext|spatial|columns"
_ADD_OR_DROP = re.compile(
    rf"(?:^|, ?)(add|drop) (?:column )?+(?:if (?:not )?exists )?+(?!(?:{_NOT_A_COLUMN})\b)({_NAME})"
)
_LOADERS_COLUMNS = ("_fivetran", "_airbyte", "_ab_", "_dlt", "_peerdb", "_sdc")


class _Trace(NamedTuple):
    """A table `lacks` one column, or `has` one, or both after a rename. With neither, it is gone."""

    file: Path
    table: tuple[str, ...]
    lacks: str = ""
    has: str = ""


def missing_trace(applied: Sequence[Path], columns: Columns) -> str | None:
    """What the latest of these files did, and the source plainly doesn't show. None if there is nothing."""
    for trace in reversed(_traces(applied[-_LATEST_FILES:])):
        found, table = columns(trace.table), ".".join(trace.table)
        if found is None:
            continue
        if trace.lacks and trace.has:
            if trace.lacks in found and trace.has not in found:
                return f"{trace.file.name} renames {table}.{trace.lacks}, which still has that name"
        # A loader keeps what was dropped, and may wait for a value before it adds a column.
        elif any(name.startswith(_LOADERS_COLUMNS) for name in found):
            continue
        elif trace.has and trace.has not in found:
            return f"{trace.file.name} adds {table}.{trace.has}, which is not there"
        elif not trace.has and (trace.lacks in found or not trace.lacks):
            dropped = f"{table}.{trace.lacks}".rstrip(".")
            return f"{trace.file.name} drops {dropped}, which is still there"
    return None


def unconfirmed_write(applied: Sequence[Path], columns: Columns) -> str | None:
    """A rewrite of the source's rows, if these files do nothing that its tables could confirm."""
    found = None
    for path in applied:
        try:
            change = read_change(path)
        except CourtError:
            return None
        for statement in change.up:
            plain = " ".join(code_only(statement.text, change.dialect).lower().split())
            if _DEFINES_A_TABLE.match(plain):
                return None
            if (write := _REWRITE.match(plain)) and columns(_parts(write[1])) is not None:
                found = f"they only write rows, so the source can't show that {path.name} has run"
    return found


def _traces(paths: Sequence[Path]) -> list[_Trace]:
    """Only those that no later statement could have undone."""
    traces: list[_Trace] = []
    for path in paths:
        try:
            change = read_change(path)
        except CourtError:
            traces = []
            continue
        for statement in change.up:
            plain = " ".join(code_only(statement.text, change.dialect).lower().split()).rstrip(";")
            words = set(re.findall(r"\w+", statement.text.lower()))
            new = list(_left_by(plain, path))
            if not plain.startswith(("update ", "insert ", "delete ", "comment ", "create index ")):
                is_alter = bool(_ALTER.fullmatch(plain)) and " rename to " not in plain
                traces = [trace for trace in traces if not _may_undo(trace, words, is_alter)]
            # One statement may drop a column and add it again.
            traces += [
                t for t in new if not any(t.lacks == o.has != "" or t.has == o.lacks != "" for o in new)
            ]
    return traces


def _may_undo(trace: _Trace, words: Collection[str], is_alter: bool) -> bool:
    if "execute" in words or "call" in words:
        return True
    if trace.table[-1] not in words:
        return False
    return not is_alter or not (trace.lacks or trace.has) or trace.lacks in words or trace.has in words


def _left_by(plain: str, path: Path) -> Iterator[_Trace]:
    if dropped := _DROP.match(plain):
        yield _Trace(path, _parts(dropped[1]))
    elif altered := _ALTER.fullmatch(plain):
        table = _parts(altered[1])
        if renamed := _RENAME.fullmatch(altered[2]):
            yield _Trace(path, table, _bare(renamed[1]), _bare(renamed[2]))
        for verb, name in _ADD_OR_DROP.findall(altered[2]):
            yield _Trace(path, table, has=_bare(name)) if verb == "add" else _Trace(path, table, _bare(name))


def _parts(name: str) -> tuple[str, ...]:
    return tuple(map(_bare, re.findall(_NAME, name)))


def _bare(name: str) -> str:
    return name.strip('"`')
