"""Which functions DuckDB has, and which of the others are known to write nothing."""

import re
from functools import cache

import duckdb
from sqlglot import Dialect

from contract_court.sql.dialects import grammar_of, traits

_BUILT_IN = (
    r"(jsonb?|array|regexp|string|to|ts|st|pg|make|uuid|gen|quote|inet|xml|date|time|utc|convert)_\w+"
    r"|\w+_to_(jsonb?|tsquery|array)|\w+_timestamp|setweight|unaccent|crypt|digest|hmac|btrim|hstore|xpath"
    r"|setval|currval|lastval|num_(non)?nulls|\w+range|similarity|unhex|field|elt|conv|raise|perform|elsif"
)


@cache
def duckdb_words() -> frozenset[str]:
    """DuckDB's functions, and the keywords and types that can stand before a bracket."""
    with duckdb.connect(config={"threads": 1}) as connection:
        rows = connection.execute(
            "SELECT function_name FROM duckdb_functions() UNION SELECT keyword_name FROM duckdb_keywords() "
            "UNION SELECT type_name FROM duckdb_types()"
        ).fetchall()
    return frozenset(name.lower() for (name,) in rows) | {"ifnull"}


def is_standard(name: str, dialect: str) -> bool:
    """Whether sqlglot knows the word as one of the dialect's functions, types or keywords."""
    known = Dialect.get_or_raise(grammar_of(dialect))
    parser, word = known.parser_class, name.upper()
    return (
        word in parser.FUNCTIONS or word in parser.FUNCTION_PARSERS or word in known.tokenizer_class.KEYWORDS
    )


def may_write(name: str, dialect: str) -> bool:
    """Whether a function whose text the source doesn't show could be one of the user's that writes."""
    if not traits(dialect).functions_may_write:
        return False
    return not (re.fullmatch(_BUILT_IN, name) or is_standard(name, dialect) or name in duckdb_words())
