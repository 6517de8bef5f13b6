"""A model's SQL as tokens and a tree that keep their offsets, and edits made by those offsets."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache

from sqlglot import Dialect, exp
from sqlglot.errors import SqlglotError
from sqlglot.tokenizer_core import Token, TokenType

from contract_court.sql.dialects import traits

# DuckDB refuses these as bare column names, and sqlglot lists them neither as keywords nor as reserved.
_ALSO_RESERVED = frozenset(
    {"at", "authorization", "by", "collation", "concurrently", "freeze", "lambda", "positional"}
    | {"similar", "unpack", "verbose"}
)


class UnresolvedError(Exception):
    """The SQL holds something whose names cannot be resolved for certain."""


@dataclass(frozen=True, order=True)
class Splice:
    """Put `text` in place of the characters from `start` up to, but not including, `end`."""

    start: int
    end: int
    text: str


def spliced(text: str, splices: Iterable[Splice]) -> str:
    pieces, position = [], 0
    for splice in sorted(set(splices)):
        if splice.start < position:
            raise UnresolvedError("two edits overlap")
        pieces += [text[position : splice.start], splice.text]
        position = splice.end
    return "".join(pieces) + text[position:]


def span(first: exp.Expr, last: exp.Expr | None = None) -> tuple[int, int]:
    """Where a run of identifiers or literals stands, quotes included."""
    start, end = first.meta.get("start"), (last or first).meta.get("end")
    if start is None or end is None:
        raise UnresolvedError(f"{first.name} has no place in the text")
    return start, end + 1


@dataclass(frozen=True, eq=False)
class ParsedSql:
    """The tree is shared by every caller and is never changed."""

    sql: str
    dialect: str
    tokens: tuple[Token, ...]
    tree: exp.Expr

    def text(self, first: exp.Expr, last: exp.Expr | None = None) -> str:
        start, end = span(first, last)
        return self.sql[start:end]

    def neighbour(self, node: exp.Expr, steps: int) -> Token:
        """The token that stands `steps` after an identifier or a literal, or before it if negative."""
        index = self._token_at.get(span(node)[0])
        if index is None or not 0 <= index + steps < len(self.tokens):
            raise UnresolvedError(f"{node.name} has no such neighbour")
        return self.tokens[index + steps]

    @cached_property
    def _token_at(self) -> dict[int, int]:
        return {token.start: index for index, token in enumerate(self.tokens)}

    @cached_property
    def _unparsed(self) -> list[int]:
        kept = {node.meta.get("start") for node in self.tree.find_all(exp.Identifier)}
        return [
            index
            for index, token in enumerate(self.tokens)
            if token.start not in kept and token.token_type not in (TokenType.STRING, TokenType.NUMBER)
        ]

    @cached_property
    def unparsed_words(self) -> frozenset[str]:
        """Words that the tree holds as no identifier. sqlglot takes `date_trunc(a, b)`'s `a` for a unit."""
        return frozenset(self.tokens[index].text.lower() for index in self._unparsed)

    @cached_property
    def unparsed_arguments(self) -> frozenset[str]:
        """The unparsed words that stand where a column could: as a whole argument of a function."""
        return frozenset(
            self.tokens[index].text.lower()
            for index in self._unparsed
            if 0 < index < len(self.tokens) - 1
            and self.tokens[index - 1].token_type in (TokenType.L_PAREN, TokenType.COMMA)
            and self.tokens[index + 1].token_type in (TokenType.R_PAREN, TokenType.COMMA)
        )

    @cached_property
    def words(self) -> frozenset[str]:
        return frozenset(
            token.text.lower()
            for token in self.tokens
            if token.token_type == TokenType.IDENTIFIER
            or (token.token_type != TokenType.STRING and re.match(r"[^\W\d]", token.text))
        )


@lru_cache(maxsize=4096)
def parse(sql: str, dialect: str) -> ParsedSql | None:
    """None unless the text is one statement that sqlglot understands."""
    try:
        grammar = Dialect.get_or_raise(dialect)
        tokens = grammar.tokenize(sql)
        trees = grammar.parser().parse(tokens, sql)
    except (SqlglotError, RecursionError, ValueError):  # ValueError: a dialect that sqlglot lacks
        return None
    statements = [tree for tree in trees if tree is not None and not isinstance(tree, exp.Semicolon)]
    return ParsedSql(sql, dialect, tuple(tokens), statements[0]) if len(statements) == 1 else None


def whole_word(name: str) -> re.Pattern[str]:
    return re.compile(rf"(?<!\w){re.escape(name)}(?!\w)", re.IGNORECASE)


def spell(name: str, dialect: str) -> str:
    """A column's name as a person would write it in this dialect: quoted only where it must be."""
    folds_up = traits(dialect).folds_names_to == "upper"
    plain = re.fullmatch(r"[a-z_][a-z0-9_]*", name.lower() if folds_up and name.isupper() else name)
    if plain and name.lower() not in _keywords(dialect):
        return name
    return exp.to_identifier(name.upper() if plain and folds_up else name, quoted=True).sql(dialect)


@cache
def _keywords(dialect: str) -> frozenset[str]:
    words = set(_ALSO_RESERVED)
    # Whatever it is written in, a model may be run by DuckDB.
    for grammar in map(Dialect.get_or_raise, (dialect, "duckdb")):
        words.update(grammar.tokenizer_class.KEYWORDS, grammar.generator_class.RESERVED_KEYWORDS)
    return frozenset(word.lower() for word in words)
