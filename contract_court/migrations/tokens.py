"""A migration's tokens, held to what a parser can be given: everything closed, and nothing too deep."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from contract_court import limits
from contract_court.errors import MigrationError
from contract_court.sql import lexer
from contract_court.sql.lexer import Token

__all__ = ["Token", "closer_of", "tokenize"]

_CLOSERS = {"(": ")", "[": "]", "{": "}", "CASE": "END"}
_GENERIC_TYPES = frozenset({"STRUCT", "MAP", "ARRAY"})
_BREAKS = frozenset({",", ";", "AND", "OR", "WHEN", "UNION", "GO", "TABLE", "SET"})
_LONGEST_RUN = 3000


def tokenize(sql: str, dialect: str, line: int = 1) -> Iterator[Token]:
    """Every token, comments included. `line` is the number of the text's first line."""
    nesting = _Nesting()
    for token in lexer.tokenize(sql, dialect, line):
        if token.kind == "unclosed":
            raise MigrationError(
                f"The {token.text} that opens here is never closed",
                line=token.line,
                remedy=f"Close it, or pass --dialect if the file is not written for {dialect}.",
            )
        if token.kind != "comment":
            nesting.see(token.key if token.kind == "word" else token.text, token.line)
        yield token


def closer_of(key: str, previous: str) -> str:
    """What closes the bracket that this token opens; an empty string if it opens none."""
    if key == "<" and previous in _GENERIC_TYPES:
        return ">"
    return "" if (previous, key) == ("END", "CASE") else _CLOSERS.get(key, "")


@dataclass
class _Nesting:
    """Bounds how deep a parser can be sent: by brackets, or by a chain of operators without any."""

    closers: list[str] = field(default_factory=list)
    previous: str = ""
    run: int = 0

    def see(self, key: str, line: int) -> None:
        if closer := closer_of(key, self.previous):
            self.closers.append(closer)
        elif key == ";":
            self.closers.clear()
        elif self.closers and key == self.closers[-1]:
            self.closers.pop()
        self.previous, self.run = key, 0 if key in _BREAKS else self.run + 1
        if len(self.closers) > limits.MIGRATION_NESTING:
            cause = f"The statement nests deeper than the limit of {limits.MIGRATION_NESTING}"
        elif self.run > _LONGEST_RUN:
            cause = f"An expression is longer than the limit of {_LONGEST_RUN} tokens"
        else:
            return
        raise MigrationError(cause, line=line, remedy="Simplify it.")
