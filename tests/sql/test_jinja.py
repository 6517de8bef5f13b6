import pytest
from jinja2 import Environment

from contract_court.sql.jinja import tags, with_tags_replaced

KINDS = {"variable_begin": "expression", "block_begin": "statement", "comment_begin": "comment"}


@pytest.mark.parametrize(
    "text",
    [
        "select {{ a }} {# {{ b }} #} {% if c %}{d}{% endif %}",
        "{{ config(post_hook='{{ grant(this) }} %}') }} select 1",
        """{{ f({'a': {'b': "}}\\""}}) }} rest {% set x = {'k': 5 % 2} %} end""",
        "{# it's #} '{{ a }}' {#a#}{{b}}",
    ],
)
def test_the_tags_and_the_text_between_them_are_those_of_jinjas_own_lexer(text):
    tokens = [(kind, value) for _, kind, value in Environment().lex(text)]
    assert [tag.kind for tag in tags(text)] == [KINDS[kind] for kind, _ in tokens if kind in KINDS]
    assert with_tags_replaced(text, lambda _: "") == "".join(v for kind, v in tokens if kind == "data")


def test_a_raw_block_holds_no_tags_and_an_unclosed_tag_runs_to_the_end():
    text = "{%- raw -%} {{ a }} {% endraw %} {{ b"
    assert [(tag.keyword, tag.end) for tag in tags(text)] == [("raw", 11), ("endraw", 32), ("", len(text))]
