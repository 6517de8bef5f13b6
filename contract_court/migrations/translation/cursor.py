"""Reading a statement token by token.

sqlglot misreads several forms of ALTER without a word (`RENAME a TO b` becomes a table rename), so the
frame of a DDL statement is read here, and only its types, expressions and queries are handed to sqlglot.
"""

import re
from collections.abc import Sequence
from typing import Self

from contract_court.errors import MigrationError
from contract_court.migrations.change import OriginalStatement
from contract_court.migrations.dialects import check_the_statement
from contract_court.migrations.tokens import Token, closer_of, tokenize
from contract_court.sql.dialects import traits

_OUTLINE_TOKENS = 12


class Cursor:
    """A phrase is keywords or symbols with spaces between them, such as `IF NOT EXISTS`."""

    def __init__(self, sql: str, tokens: Sequence[Token], dialect: str) -> None:
        self._sql = sql
        self._tokens = tokens
        self._position = 0
        self.dialect = dialect

    @classmethod
    def over(cls, original: OriginalStatement, dialect: str) -> Self:
        tokens = [
            token for token in tokenize(original.text, dialect, original.line) if token.kind != "comment"
        ]
        return cls(original.text, tokens, dialect)

    @property
    def done(self) -> bool:
        return self._position >= len(self._tokens)

    @property
    def ahead(self) -> Sequence[Token]:
        return self._tokens[self._position :]

    def restarted(self) -> Self:
        """Another cursor, at the first of these tokens."""
        return type(self)(self._sql, self._tokens, self.dialect)

    def matches(self, pattern: str) -> bool:
        """Whether the next few tokens, in capitals and with single spaces, begin with the pattern."""
        # A quoted name with a space in it is still one token.
        outline = " ".join("_".join(token.key.split()) for token in self._next(_OUTLINE_TOKENS))
        return re.match(f"(?:{pattern})(?!\\w)", outline) is not None

    def at(self, *phrases: str) -> str:
        """The first of the phrases that comes next, or an empty string."""
        for phrase in phrases:
            words = phrase.split()
            if [token.key for token in self._next(len(words))] == words:
                return phrase
        return ""

    def accept(self, *phrases: str) -> str:
        phrase = self.at(*phrases)
        self._position += len(phrase.split())
        return phrase

    def expect(self, *phrases: str) -> str:
        if phrase := self.accept(*phrases):
            return phrase
        raise self.unexpected(" or ".join(phrases))

    def take(self, wanted: str = "more") -> Token:
        if self.done:
            raise self.unexpected(wanted)
        self._position += 1
        return self._tokens[self._position - 1]

    def name(self) -> str:
        """Capitals without quotes are a style, not a name, so they are folded in every dialect."""
        if self.done or self._next(1)[0].kind not in ("word", "quoted") or not self._next(1)[0].content:
            raise self.unexpected("a name")
        token = self.take()
        folds = token.kind == "word" and (
            token.text.isupper() or traits(self.dialect).folds_names_to == "lower"
        )
        return token.text.lower() if folds else token.content

    def dotted(self) -> list[str]:
        parts = [self.name()]
        joints = (".", "-") if self.dialect == "bigquery" else (".",)
        while joint := self.accept(*joints):
            parts += [self.name() if joint == "." else f"{parts.pop()}-{self.take().text}"]
        # BigQuery quotes a whole path at once.
        return ".".join(parts).split(".") if self.dialect == "bigquery" else parts

    def string(self) -> str:
        if self.done or self._next(1)[0].kind not in ("string", "quoted"):
            raise self.unexpected("a string")
        return self.take().content

    def group(self) -> Self:
        """What stands between the brackets that come next."""
        self.expect("(")
        inside = self.until(")")
        self.expect(")")
        return inside

    def until(self, *phrases: str, skip: int = 0) -> Self:
        """The tokens before the first phrase outside brackets. The first `skip` tokens can't be one."""
        start, closers = self._position, list[str]()
        openers = {phrase.split()[0] for phrase in phrases}
        while not self.done:
            key = self._tokens[self._position].key
            if not closers and key in openers and self._position - start >= skip and self.at(*phrases):
                break
            if closer := closer_of(key, self._tokens[self._position - 1].key):
                closers.append(closer)
            elif closers and key == closers[-1]:
                closers.pop()
            self._position += 1
        return type(self)(self._sql, self._tokens[start : self._position], self.dialect)

    def items(self) -> list[Self]:
        """The rest, cut at its commas."""
        items = [self.until(",")]
        while self.accept(",") and not self.done:
            items.append(self.until(","))
        return items

    def text(self) -> str:
        """The rest, as it was written."""
        if self.done:
            raise self.unexpected("more")
        rest, self._position = self.ahead, len(self._tokens)
        return self._sql[rest[0].start : rest[-1].end]

    def finish(self) -> None:
        if not self.done:
            raise self.unexpected("the end of the statement")

    def unexpected(self, wanted: str) -> MigrationError:
        found = self._next(1)
        return MigrationError(
            f"Expected {wanted}, but found {found[0].text[:40] if found else 'nothing'}",
            line=found[0].line if found else None,
            remedy=check_the_statement(self.dialect),
        )

    def _next(self, count: int) -> Sequence[Token]:
        return self._tokens[self._position : self._position + count]
