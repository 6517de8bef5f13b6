import pytest

from contract_court.lineage.places import lines_reading
from tests.support.jinja_models import compiled
from tests.support.lineage import connect, relation, schemas_of

SCHEMAS = schemas_of(connect())

# The lines that read t.a end in `-- here`.
FILES = {
    "plain references, and not another table's": """
        {{ config(meta={'owner': {'team': 'a }} b'}}) }}
        {# a comment on a
           that takes two lines #}
        select
            u.a,
            t.a as ours -- here
        from {{ source('raw', 't') }} t join {{ ref('u') }} u using (id)
        where t.a > 0 -- here
    """,
    "a loop, once": """
        select
        {%- for n in [1, 2, 3] %}
            a * {{ n }} as times_{{ n }}{{ ',' if not loop.last }} -- here
        {%- endfor %}
        from {{ ref('t') }}
    """,
    "only the branch that was taken": """
        select id,
        {% if is_incremental() %}
            a + 1 as x
        {% elif false %}
            a + 2 as x
        {% else %}
            a + 3 as x -- here
        {% endif %}
        from {{ ref('t') }}
    """,
    "a macro's call": """
        select
            {{ dollars('b') }} as other,
            {{ dollars(
                'a') }} as x -- here
        from {{ ref('t') }}
    """,
    "where captured text is printed": """
        {% set total %} a + b {% endset %}
        select id,
            {{ total }} as x -- here
        from {{ ref('t') }}
    """,
    "a raw block": """
        select {% raw %} '{{ not jinja }}' as text,
            a {% endraw %} -- here
        from {{ ref('t') }}
    """,
    "a join key": """
        select c from {{ ref('t') }} join {{ ref('u') }}
        using (a) -- here
    """,
    "the table, when only a star reads the column": """
        select *
        from {{ ref('t') }} -- here
    """,
    "nowhere, when an inner star drops it": """
        with s as (select * from {{ ref('t') }})
        select b as a from s
    """,
    "by name, when the SQL does not parse": """
        select banana,
            a -- here
        from
    """,
}


def marked(raw):
    return [number for number, line in enumerate(raw.splitlines(), 1) if line.endswith("-- here")]


@pytest.mark.parametrize("newline", ["\n", "\r\n"], ids=["LF", "CRLF"])
@pytest.mark.parametrize("raw", FILES.values(), ids=FILES)
def test_lines_are_those_of_the_users_file(raw, newline):
    model = compiled(raw.replace("\n", newline))

    assert lines_reading(model, "duckdb", SCHEMAS, relation("t"), "a") == marked(raw)


def test_an_ephemeral_parents_sql_is_not_taken_for_the_models_own():
    raw = "with s as (\nselect a from {{ ref('parent') }}\n)\nselect t.a from s, raw.t -- here"
    parent = " __dbt__cte__parent as (\n\nselect a from raw.t\n), "
    sql = raw.replace("{{ ref('parent') }}", "__dbt__cte__parent").replace("with ", f"with {parent}")

    assert lines_reading(compiled(raw, sql), "duckdb", SCHEMAS, relation("t"), "a") == [4]
