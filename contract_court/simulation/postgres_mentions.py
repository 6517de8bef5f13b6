"""The tables and columns that Postgres SQL names as the targets of its writes.

The rows show what a migration did. This adds what it would do to rows that the source doesn't hold, as in an
empty table, and a first guess at the tables to load. It follows blocks, functions, triggers and cascades.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from contract_court.engines.postgres.catalog import Catalog, CatalogRelation
from contract_court.sql.lexer import tokenize

# These define something, and run nothing of what they hold.
_DEFINES = re.compile(
    r"(create (or replace )?(constraint )?(function|procedure|trigger|rule|policy|view|aggregate)"
    r"|(alter|drop) (function|procedure|trigger|rule|policy|default)|comment|grant|revoke) "
)
_BEFORE_A_TABLE = frozenset({"table", "update", "into", "from", "join", "references", "truncate"})
_FILLERS = frozenset({"only", "if", "not", "exists", "table"})
_WRITES = frozenset({"insert", "merge", "delete", "truncate", "update"})
_ENDS_SET = frozenset({"from", "where", "returning", "when", ";"})
_DYNAMIC = ("%", "|", ";", "")


@dataclass
class Mentions:
    """Tables by oid, and columns by their names before the migration.

    `is_dynamic` says that some write builds its table's name as it runs.
    """

    named: set[int] = field(default_factory=set)
    value_writes: set[tuple[int, str]] = field(default_factory=set)
    row_writes: set[int] = field(default_factory=set)
    is_dynamic: bool = False


def words_of(sql: str) -> list[str]:
    """Names, keywords and symbols in lower case. Strings that may be code are read too, and end in `;`."""
    words: list[str] = []
    for token in tokenize(sql, "postgres"):
        if token.kind == "string":
            is_code = token.text.startswith("$") or words[-1:] in (["do"], ["execute"], ["="], ["as"])
            is_code = is_code or words[-2:] == ["format", "("]
            words += [*words_of(token.content), ";"] if is_code and " " in token.text else ["'"]
        elif token.kind != "comment":
            words.append(token.content.lower())
    return words


def mentions(texts: Iterable[str], old: Catalog, new: Catalog | None = None, row_of: int = 0) -> Mentions:
    """With `row_of`, the texts are a trigger's on that table, whose row they call `new`."""
    reader = _Reader(old, new or old)
    for text in texts:
        words = words_of(text)
        if not _DEFINES.match(" ".join(words[:6]) + " "):
            reader.read(words, row_of)
    return reader.found


class _Reader:
    def __init__(self, old: Catalog, new: Catalog) -> None:
        self.found = Mentions()
        self._old = old
        self._catalogs = (old, new) if new is not old else (old,)
        self._followed: set[object] = set()
        self._tables: dict[str, list[CatalogRelation]] = {}
        self._bodies: dict[str, set[str]] = {}
        for catalog in self._catalogs:
            for table in catalog.relations.values():
                if table.oid in old.relations and not table.is_view:
                    self._tables.setdefault(table.name.name.lower(), []).append(table)
            for name, function in catalog.functions.items():
                self._bodies.setdefault(name.name.lower(), set()).add(function.bodies)

    def read(self, words: Sequence[str], row_of: int = 0) -> None:
        words = [";", *words, ";", "", "", ""]
        target: list[CatalogRelation] = []
        for place, word in enumerate(words[:-3]):
            previous, following = words[place - 1], words[place + 1]
            if word in _BEFORE_A_TABLE:
                tables, is_unknown = self._tables_at(words, place + 1)
                self.found.named.update(table.oid for table in tables)
                verb = previous if word in ("into", "from") else word
                if verb in _WRITES and previous not in ("for", "on", "key") and following != "set":
                    target = tables
                    self.found.is_dynamic |= is_unknown
                    self._write(tables, verb)
                elif word == "table" and previous == "alter":
                    target = tables
            elif word == "set" and "update" in words[max(place - 8, 0) : place]:
                self._set(target, _assigned(words, place + 1))
            elif word == "using" and (retyped := _retyped(words, place)):
                self._set(target, [retyped])
            elif word == "new" and row_of and following == "." and words[place + 3] in (":", "="):
                if previous in (";", "begin", "then", "else"):
                    self._set([self._old.relations[row_of]], [words[place + 2]])
            elif following == "(":
                self._follow(word)

    def _tables_at(self, words: Sequence[str], place: int) -> tuple[list[CatalogRelation], bool]:
        while words[place] in _FILLERS:
            place += 1
        schema = ""
        while words[place + 1] == ".":
            schema, place = words[place], place + 2
        found = [t for t in self._tables.get(words[place], ()) if schema in ("", t.name.schema.lower())]
        if words[place + 1] == "," and words[place - 1] != "into":
            found += self._tables_at(words, place + 2)[0]
        return found, words[place] in _DYNAMIC

    def _follow(self, function: str, row_of: int = 0) -> None:
        if function in self._bodies and (function, row_of) not in self._followed:
            self._followed.add((function, row_of))
            for body in self._bodies[function]:
                self.read(words_of(body), row_of)

    def _set(self, tables: Iterable[CatalogRelation], columns: Iterable[str]) -> None:
        wanted = set(columns)
        for table in tables:
            numbers = {each.number for each in table.attributes if each.name.lower() in wanted}
            old = self._old.relations[table.oid].attributes
            names = {each.name for each in old if each.number in numbers}
            names |= {a.name for a in old if a.is_generated and not wanted.isdisjoint(words_of(a.default))}
            self.found.value_writes.update((table.oid, name) for name in names)

    def _write(self, tables: Iterable[CatalogRelation], verb: str) -> None:
        for table in tables:
            if verb != "update":
                self.found.row_writes.add(table.oid)
            if (table.oid, verb) in self._followed:
                continue
            self._followed.add((table.oid, verb))
            for catalog in self._catalogs:
                for rule in catalog.relations[table.oid].rules if table.oid in catalog.relations else ():
                    fires = (
                        verb == "merge" or verb in rule.definition.lower().partition(" execute ")[0].split()
                    )
                    if rule.kind == "trigger" and rule.is_enabled and fires:
                        self._follow(rule.function.lower(), table.oid if verb != "insert" else 0)
            if verb in ("delete", "truncate"):
                self._cascade(table.oid, verb)

    def _cascade(self, parent: int, verb: str) -> None:
        for child in self._old.relations.values():
            for key in (rule for rule in child.rules if rule.parent == parent):
                if verb == "truncate" or "ON DELETE CASCADE" in key.definition:
                    self._write([child], verb)
                elif "ON DELETE SET" in key.definition:
                    self._set([child], (a.name.lower() for a in child.attributes if a.number in key.columns))


def _assigned(words: Sequence[str], start: int) -> Iterator[str]:
    """The columns on the left in a SET clause."""
    depth, is_left, cases = 0, True, 0
    for word in words[start:]:
        depth += (word in ("(", "[")) - (word in (")", "]"))
        cases += (word == "case") - (word == "end")
        if depth < 0 or word == ";" or (not depth and cases <= 0 and word in _ENDS_SET):
            return
        if not depth and word in (",", "="):
            is_left = word == ","
        elif is_left:
            yield word


def _retyped(words: Sequence[str], using: int) -> str | None:
    """The column of `ALTER COLUMN c TYPE t USING`."""
    for place in range(using - 1, max(using - 14, 2), -1):
        if words[place] in (";", "add", "create"):
            break
        if words[place] == "type":
            return (
                words[place - 3]
                if words[place - 1] == "data" and words[place - 2] == "set"
                else words[place - 1]
            )
    return None
