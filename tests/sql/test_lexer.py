import doctest

import pytest

from contract_court.negotiation.sql_words import statements as format_1_words
from contract_court.negotiation.sql_words import without_values
from contract_court.sql import lexer
from contract_court.sql.translation import queries


@pytest.mark.parametrize(
    ("dialect", "sql", "code"),
    [
        ("postgres", r"select 'C:\' from a", "select '' from a"),
        ("postgres", r"select E'it\'s' from a", "select E'' from a"),
        ("postgres", r"select a like'\' from a", "select a like'' from a"),
        ("snowflake", r"select 'it\'s' from a // from b", "select '' from a"),
        ("postgres", "select $f$ it's; $f$, a$b$c from a", "select '', a$b$c from a"),
        ("postgres", "select /* a /* b */ c */ 1", "select 1"),
        ("mysql", "select /* a /* b */ 1 # it's", "select 1"),
        ("tsql", "select [it's] from a -- b", "select [it's] from a"),
        ("bigquery", "select '''it's''' from `a--b`", "select '' from `a--b`"),
        ("", """select "it's" from a where b = 'never closed""", None),
    ],
)
def test_strings_and_comments_end_where_the_dialect_ends_them(dialect, sql, code):
    assert " ".join(lexer.code_only(sql, dialect).split()) == (code or sql)


def test_tokens_know_their_lines_and_an_open_quote_is_one():
    tokens = lexer.tokenize("a /* b\n */ 'c\n''d' 1.5\n\"e", "postgres", line=3)
    assert [(token.kind, token.content, token.line) for token in tokens] == [
        ("word", "a", 3),
        ("comment", "/* b\n */", 3),
        ("string", "c\n'd", 4),
        ("number", "1.5", 5),
        ("unclosed", '"', 6),
        ("word", "e", 6),
    ]


def test_only_a_semicolon_in_code_ends_a_statement():
    assert lexer.statements("select ';' -- a; b\n; select \";\";;") == ["select ';'", 'select ";"']


@pytest.mark.parametrize(
    ("dialect", "value"),
    [("postgres", r"'C:\'"), ("postgres", "$x$ann$x$"), ("mysql", r"'ann\'s'"), ("mysql", "'a' # ann\n")],
)
def test_no_value_escapes_masking_by_its_quotes(dialect, value):
    masked = without_values(f"update t set a = {value}, b = 'bob'", (), dialect)
    assert masked == "update t set a = ? , b = ?"


def test_the_words_behind_a_stored_digest_stay_as_format_1_had_them():
    sql = r"UPDATE [T] SET a$b = N'x\'' || $t$y$t$::text # z"
    assert (
        " ".join(*format_1_words(sql)) == r"update [ t ] set a $ b = n 'x\'' | | $ t $ y $ t $ : : text # z"
    )


@pytest.mark.parametrize("module", [lexer, queries])
def test_the_examples_in_docstrings_run(module):
    assert doctest.testmod(module) == (0, 1)
