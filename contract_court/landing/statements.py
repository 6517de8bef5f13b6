"""What a statement's words show, where the application's schema is not at hand to run it on."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

from contract_court.landing.loaders import letters
from contract_court.sql.lexer import tokenize

_NAME = r"(?:\S+ \. )*(\S+)"
_OPTIONAL = r"(?:(?:if (?:not )?exists|only|concurrently) )*"
_WRITE = r"(?:(?:low_priority|ignore|quick|delayed|top|into|from|only) )*"
# Statements that change the one table which they name first, whatever else they read.
_ON_ONE_TABLE = re.compile(
    rf"(?:(?:alter|create(?: \w+)?) table {_OPTIONAL}|create (?:\w+ ){{0,3}}index (?:\S+ )*?on {_OPTIONAL}"
    rf"|(?:insert|replace|merge) {_WRITE}|update {_WRITE}(?=(?:\S+ \. )*\S+ set (?!.* from ))"
    rf"|delete {_WRITE}(?=(?:\S+ \. )*\S+ (?:where |$))){_NAME} "
)
_JOINS_TABLES = re.compile(
    r" (?:rename (?:to|as)|partition of|(?:attach|exchange) partition|inherits?|switch) "
)
_ON_NAMED_TABLES = re.compile(
    r"(?:(?:alter|create|drop|rename|optimize|analyze|lock)(?: \S+){0,9}? (?:tables?|trigger|view|policy)"
    r"|truncate|drop index|comment on|update|delete|insert|merge|load data"
    r"|exec(?:ute)? (?:sys \. )?sp_rename) "
)
_WRITES_ROWS = ("insert", "replace", "merge", "update", "delete", "truncate", "load", "copy")
_CHANGES_SHAPE = re.compile(
    r"(?:alter table|drop|comment|create (?:\w+ ){0,3}index|create table (?!.* select )) ?"
)
_NO_COLUMN = r"(?!(?:constraint|index|key|primary|foreign|check|default|not|partition|unique|to|as) )"
_DROPPED = re.compile(rf"(?:drop|rename|change) (?:column )?(?:if exists )?{_NO_COLUMN}(?!column )(\S+)")
_ADDED = re.compile(
    r"(?:add (?:column )?(?:if not exists )?|rename (?:column )?\S+ to |change (?:column )?\S+ )(\S+)"
)
_SP_RENAME = re.compile(
    r"sp_rename (?:@ objname = )?(?:\S+ \. )*(\S+) \. (\S+) , (?:@ newname = )?(\S+) , .*column"
)


@dataclass(frozen=True)
class StatementWords:
    """Names go by their `letters`. A string's words count too, as it may hold SQL or a name."""

    text: str
    dialect: str

    @cached_property
    def spelt(self) -> list[str]:
        """The words and symbols as they are written."""
        found = []
        for token in tokenize(self.text, self.dialect):
            if token.kind == "string":
                found += re.findall(r"\w+|\.", token.content)
            elif token.kind != "comment" and token.text != ";":
                found.append(token.content)
        return found

    @cached_property
    def _line(self) -> str:
        return "".join(f"{word.lower().replace(' ', '_')} " for word in self.spelt)

    @cached_property
    def names(self) -> frozenset[str]:
        """All that it names, but for the parents of foreign keys."""
        return frozenset(map(letters, re.sub(rf" references {_NAME}", "", self._line).split())) - {""}

    @property
    def table(self) -> str | None:
        """The table that it changes, if it can change no other."""
        outline, inner = self._line, 1
        while inner:
            outline, inner = re.subn(r"\( [^()]*\) ", "", outline)
        found = _ON_ONE_TABLE.match(outline)
        return letters(found[1]) if found and not _JOINS_TABLES.search(self._line) else None

    @property
    def may_change(self) -> frozenset[str] | None:
        """Names that include every table which it changes itself. None if it may change any."""
        if self.table:
            return frozenset({self.table})
        is_named = _ON_NAMED_TABLES.match(self._line) or _ON_ONE_TABLE.match(self._line)
        return self.names if is_named and not self._line.endswith(" cascade ") else None

    @property
    def writes_rows(self) -> bool:
        return self._line.startswith(_WRITES_ROWS)

    @property
    def removes_rows(self) -> bool:
        return self._line.startswith(("delete", "truncate", "replace", "merge"))

    @property
    def uses_rows(self) -> bool:
        """Whether what it does may depend on the rows of the tables that it names."""
        return " using " in self._line or not _CHANGES_SHAPE.match(self._line)

    @property
    def trigger(self) -> tuple[str, str] | None:
        """The name and the table of the trigger that it creates."""
        found = re.match(
            rf"create (?:\S+ ){{0,9}}?trigger {_OPTIONAL}{_NAME} (?:\S+ )*?on {_NAME} ", self._line
        )
        return (letters(found[1]), letters(found[2])) if found else None

    @property
    def dropped_trigger(self) -> str | None:
        found = re.match(rf"drop trigger {_OPTIONAL}{_NAME} ", self._line)
        return letters(found[1]) if found else None

    def column_edits(self) -> Iterator[tuple[str, str, bool]]:
        """Each column that it takes away or adds, with its table and whether it is there afterwards."""
        if renamed := _SP_RENAME.search(self._line):
            table, old, new = map(letters, renamed.groups())
            yield from ((table, old, False), (table, new, True))
        elif self.table and self._line.startswith("alter table "):
            yield from ((self.table, letters(name), False) for name in _DROPPED.findall(self._line))
            yield from ((self.table, letters(name), True) for name in _ADDED.findall(self._line))


def retired_columns(applied: Iterable[StatementWords]) -> set[tuple[str, str]]:
    """The columns that these statements, in their order, leave dropped or renamed away."""
    present = {(table, name): is_there for each in applied for table, name, is_there in each.column_edits()}
    return {column for column, is_there in present.items() if not is_there}


def standing_triggers(applied: Iterable[StatementWords]) -> list[StatementWords]:
    """The statements that created a trigger which no later one has dropped."""
    found: dict[str, StatementWords] = {}
    for statement in applied:
        if statement.trigger:
            found[statement.trigger[0]] = statement
        found.pop(statement.dropped_trigger or "", None)
    return list(found.values())


def likely_reference(table: str) -> re.Pattern[str]:
    """Matches the `letters` of a column that is named like a foreign key to the table."""
    stem = re.sub(r"(ies|es|s|y|e)$", "", table)
    return re.compile(rf"\w*{re.escape(stem)}(ies|es|s|y|e)?(id|uuid|key|code|fk)")
