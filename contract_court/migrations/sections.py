"""A SQL file's statements, sorted into its up and down sections by the markers of its tool."""

import re
from dataclasses import dataclass, field
from functools import cached_property

from contract_court.errors import MigrationError
from contract_court.migrations.change import OriginalStatement
from contract_court.migrations.tokens import Token, tokenize
from contract_court.sql.dialects import traits

# Each pattern is matched against a comment's text and captures the direction.
_MARKERS = (
    ("dbmate", re.compile(r"migrate:\s*(up|down)\b")),
    ("goose", re.compile(r"\+\s*goose\s+(up|down)\b")),
    ("plain", re.compile(r"\+migrate\s+(up|down)\b")),
    ("plain", re.compile(r"!(up|down)s$")),
    ("plain", re.compile(r"//\s*@(undo)$")),
)
# These could be ordinary comments, so the down one counts only after the up one.
_WORDY_MARKER = re.compile(r"(up|down)(?: migration)?[\s:=-]*$")
_CHANGESET = re.compile(r'changeset\s+("[^"]+"|[^:\s]+):\s?("[^"]+"|\S+)(.*)', re.IGNORECASE)
_ROLLBACK = re.compile(r"(?:--\s*|/\*\s*liquibase\s+)rollback\b:?(.*?)(?:\*/)?", re.IGNORECASE | re.DOTALL)
_DIRECTIVE = re.compile(r"\+goose|liquibase formatted|running upgrade|(alter|create|drop)(table|index|enum)$")
_HARMLESS_VERSIONED = re.compile(r"/\*!\d*\s*(SET\s|ALTER TABLE \S+ \w+ KEYS)", re.IGNORECASE)
_COPY_ROWS = re.compile(
    r"(^[ \t]*COPY\s[^;]{1,5000}\sFROM\s+STDIN\b[^;]{0,500})(;[ \t\r]*\n(?:(?!\\\.\r?$).*\n)*+\\)\.",
    re.IGNORECASE | re.MULTILINE,
)
_QUIET_PSQL = re.compile(r"\\(restrict|unrestrict|echo|timing|set ON_ERROR_STOP)\b")
_ROUTINES = frozenset({"TRIGGER", "PROCEDURE", "PROC", "FUNCTION"})
_TSQL_OPENERS = frozenset({"UPDATE", "INSERT", "DELETE", "EXEC", "EXECUTE", "CREATE", "TRUNCATE", "COMMIT"})


@dataclass(frozen=True)
class Sections:
    """`tool` is empty unless the file's markers show it."""

    up: tuple[OriginalStatement, ...]
    down: tuple[OriginalStatement, ...] = ()
    comments: str = ""
    tool: str = ""
    notes: tuple[str, ...] = ()


def split(sql: str, dialect: str, line: int = 1) -> Sections:
    """Raises MigrationError with a line; the caller knows the file."""
    return _Splitter(sql, dialect).run(line)


@dataclass
class _Splitter:
    sql: str
    dialect: str
    tool: str = ""
    section: str = ""
    changeset: str = ""
    delimiter: str = ";"
    resume_at: int = 0
    open_blocks: int = 0
    open_brackets: int = 0
    statement: list[Token] = field(default_factory=list)
    up: list[OriginalStatement] = field(default_factory=list)
    down: list[OriginalStatement] = field(default_factory=list)
    rollbacks: dict[str, list[OriginalStatement]] = field(default_factory=dict)
    comments: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    copy_ends: set[int] = field(default_factory=set)

    @cached_property
    def family(self) -> str:
        return traits(self.dialect).family

    def run(self, line: int) -> Sections:
        code = _COPY_ROWS.sub(self._without_rows, self.sql) if self.family == "postgres" else self.sql
        for token in tokenize(code, self.dialect, line):
            if token.start < self.resume_at:
                continue
            if token.kind == "comment":
                self._comment(token)
            else:
                self._code(token)
        self._end_statement()
        for changeset, lines in reversed(self.rollbacks.items()):
            self.down += self._rollback(changeset, lines)
        return Sections(
            tuple(self.up), tuple(self.down), "\n".join(self.comments), self.tool, tuple(self.notes)
        )

    def _without_rows(self, copy: re.Match[str]) -> str:
        """The rows after COPY FROM STDIN are no SQL, but part of the statement. A word marks their end."""
        self.copy_ends.add(copy.end())
        return copy[1] + re.sub(r".", " ", copy[2]) + "_"

    def _code(self, token: Token) -> None:
        if token.end in self.copy_ends:
            self.statement.append(token)
            self._end_statement()
        elif not self.statement and _QUIET_PSQL.match(self.sql, token.start):
            self.resume_at = token.end + len(self._rest_of_line(token))
        elif not self.statement and token.key == "DELIMITER":
            self.delimiter = self._rest_of_line(token).strip() or ";"
            self.resume_at = token.end + len(self._rest_of_line(token))
        elif self.delimiter != ";" and self.sql.startswith(self.delimiter, token.start):
            self.resume_at = token.start + len(self.delimiter)
            self._end_statement()
        elif (token.text == ";" and not self.open_blocks and not self._is_in_rule()) or self._is_go(token):
            self._end_statement()
        else:
            if self._opens_tsql_statement(token):
                self._end_statement()
            self._count_blocks(token)
            self.statement.append(token)

    def _is_in_rule(self) -> bool:
        """A Postgres rule may hold several statements in brackets."""
        return self.open_brackets > 0 and "RULE" in (token.key for token in self.statement[1:4])

    def _is_go(self, token: Token) -> bool:
        if self.family != "tsql" or token.key != "GO":
            return False
        starts_line = not self.statement or self.statement[-1].line < token.line
        return starts_line and not self._rest_of_line(token).split("--")[0].strip(" \t;")

    def _opens_tsql_statement(self, token: Token) -> bool:
        """T-SQL needs no semicolons, so a line that opens with a verb starts a statement."""
        if self.family != "tsql" or not self.statement or self.open_brackets or self.open_blocks:
            return False
        if self.statement[-1].line == token.line or self.statement[0].key in ("WITH", "MERGE", "IF", "GRANT"):
            return False
        if token.key in ("ALTER", "DROP"):
            return self._rest_of_line(token).upper().split()[:1] in (["TABLE"], ["VIEW"], ["INDEX"])
        return token.key in _TSQL_OPENERS

    def _count_blocks(self, token: Token) -> None:
        """The semicolons between a routine's BEGIN and END don't end its definition."""
        self.open_brackets += (token.text == "(") - (token.text == ")")
        if not self.statement or self.statement[0].key != "CREATE":
            return
        after_end = self.statement[-1].key == "END"
        if token.key == "BEGIN" and not self.open_brackets:
            head = {word.key for word in self.statement[:10]}
            self.open_blocks += bool(head & _ROUTINES)
        elif self.open_blocks and token.key == "CASE" and not after_end:
            self.open_blocks += 1
        elif self.open_blocks and token.key == "END":
            closed = re.match(r"\s*(IF|LOOP|WHILE|REPEAT)\b", self._rest_of_line(token), re.IGNORECASE)
            self.open_blocks -= not closed or self.family == "tsql"

    def _rest_of_line(self, token: Token) -> str:
        return self.sql[token.end : token.end + 200].partition("\n")[0]

    def _end_statement(self) -> None:
        if self.statement:
            first, last = self.statement[0], self.statement[-1]
            if self.open_blocks and last.key != "END":
                raise MigrationError("This routine's BEGIN has no END", line=first.line, remedy="Close it.")
            written = OriginalStatement(self.sql[first.start : last.end], first.line, self.changeset)
            (self.down if self.section == "down" else self.up).append(written)
        self.statement = []
        self.open_blocks = self.open_brackets = 0

    def _comment(self, token: Token) -> None:
        if self.family == "mysql" and token.text[:3] == "/*!" and not _HARMLESS_VERSIONED.match(token.text):
            raise MigrationError(
                "MySQL runs the SQL inside a /*! comment", line=token.line, remedy="Write it as a statement."
            )
        words = token.text.removeprefix("/*").removesuffix("*/").lstrip("-# \t").strip()
        if self._marker(words.lower(), token) or self._liquibase(words, token):
            return
        if words.lower().startswith("running downgrade"):
            raise MigrationError(
                "This is the output of an Alembic downgrade",
                line=token.line,
                remedy="Pass the output of: alembic upgrade --sql",
            )
        if words in ("AlterTable", "CreateTable", "DropTable", "AlterEnum", "CreateEnum"):
            self.tool = self.tool or "prisma"
        if words and self.section != "down" and not _DIRECTIVE.match(words.lower()):
            self.comments.append(words)

    def _marker(self, words: str, token: Token) -> bool:
        """The tools see a marker only on a line of its own."""
        before = self.sql[max(0, token.start - 200) : token.start].rpartition("\n")[2]
        if token.text.startswith("/*") or before.strip(" \t#"):
            return False
        marks = [(tool, found[1]) for tool, pattern in _MARKERS if (found := pattern.match(words))]
        if (wordy := _WORDY_MARKER.match(words)) and self.tool in ("", "plain") and not self.statement:
            marks += [("plain", wordy[1])] if wordy[1] == "up" or self.section else []
        if not marks:
            return False
        tool, direction = marks[0]
        self._end_statement()
        if direction == "up" and not self.section and self.up and tool in ("dbmate", "goose"):
            raise MigrationError(
                f"This statement stands before the up marker, where {tool} doesn't run it",
                line=self.up[0].line,
                remedy=f"Move it below line {token.line}.",
            )
        self.tool, self.section = tool, "up" if direction == "up" else "down"
        return True

    def _liquibase(self, words: str, token: Token) -> bool:
        if found := _CHANGESET.match(words):
            self._end_statement()
            self.tool = "liquibase"
            self.changeset = f"{found[1]}:{found[2]}".replace('"', "")
            delimiter = re.search(r'endDelimiter:"?([^\s"]+)', found[3], re.IGNORECASE)
            self.delimiter = delimiter[1] if delimiter and delimiter[1].upper() != "GO" else ";"
            if re.search(r"\b(dbms|context\w*|labels):", found[3], re.IGNORECASE):
                self.notes.append(f"Changeset {self.changeset} is conditional, and is taken to run.")
        elif self.changeset and (found := _ROLLBACK.fullmatch(token.text)):
            self.rollbacks.setdefault(self.changeset, []).append(OriginalStatement(found[1], token.line))
        elif self.changeset and words.lower().startswith("precondition-"):
            self.notes.append(f"The precondition of changeset {self.changeset} is taken to hold.")
        else:
            return False
        return True

    def _rollback(self, changeset: str, lines: list[OriginalStatement]) -> list[OriginalStatement]:
        sql = "\n".join(line.text for line in lines)
        if sql.strip(" ;\n").lower() in ("empty", "not required"):
            return []
        try:
            statements = split(sql, self.dialect, lines[0].line).up
        except MigrationError:
            # Only a replay needs the rollback; it will meet the same fault there.
            statements = (OriginalStatement(sql, lines[0].line),)
        return [OriginalStatement(statement.text, statement.line, changeset) for statement in statements]
