"""Jinja itself is the oracle: it renders each template for both kinds of run."""

import random

import pytest
from jinja2 import Environment

from tests.support.manifests import ORDERS, load, manifest, model, named

FROM = "select * from {{ source('raw', 'orders') }} "
MACROS = {
    "twice(x)": "{{ x }} * 2",
    "only_new(x)": "{% if is_incremental() %} and {{ x }} > 5{% endif %}",
    "days()": "{{ 3 if is_incremental() else 300 }}",
}


def render(raw, incremental):
    definitions = "".join(f"{{% macro {name} %}}{body}{{% endmacro %}}" for name, body in MACROS.items())
    return (
        Environment(extensions=["jinja2.ext.do"])
        .from_string(definitions + raw)
        .render(
            is_incremental=lambda: incremental,
            source=lambda *_: ORDERS,
            var=lambda name: {"on": True, "off": False}.get(name, name),
            this='"db"."main"."a"',
        )
    )


def loaded(tmp_path, raw, incremental=True, **args):
    node = model("a", render(raw, incremental), raw_code=raw, config={"materialized": "incremental"})
    return named(load(tmp_path, manifest(node, macros=MACROS), **args))["a"]


@pytest.mark.parametrize("incremental", [True, False])
@pytest.mark.parametrize(
    "tail",
    [
        "{% if is_incremental() %} where id > (select max(id) from {{ this }}) {% endif %}",
        "{%- if is_incremental() -%} where day > current_date - 3 {%- endif %} order by 1",
        "{% if not is_incremental() %} where id > 0 {% endif %}",
        "{% if is_incremental() %} where {{ var('c') }} > 5 {% else %} where {{ var('c') }} > 0 {% endif %}",
        "where {{ twice('a') }} > 1 {% if is_incremental() and var('on') %} and b {% endif %} limit 5",
        "where true {{ only_new('a') }} {{ only_new('b') }}",
    ],
)
def test_the_full_refresh_sql_is_recovered(tmp_path, tail, incremental):
    found = loaded(tmp_path, FROM + tail, incremental)
    assert (found.sql, found.obstacle) == (render(FROM + tail, False), "")


@pytest.mark.parametrize(
    "tail",
    [
        "{% if is_incremental() %} where a > 5 {% else %} where a > {{ var('start') }} {% endif %}",
        "{% if is_incremental() %}{% set n = 3 %}{% else %}{% set n = 300 %}{% endif %} limit {{ n }}",
        "{% set n = 3 if is_incremental() else 300 %} limit {{ n }}",
        "limit {{ days() }}",
    ],
)
def test_sql_that_only_dbt_can_give_is_an_obstacle_unless_dbt_ran_a_full_refresh(tmp_path, tail):
    assert "--full-refresh" in loaded(tmp_path, FROM + tail).obstacle
    assert loaded(tmp_path, FROM + tail, incremental=False, full_refresh=True).obstacle == ""


@pytest.mark.slow
def test_generated_templates_give_the_right_sql_or_an_obstacle(tmp_path):
    draw = random.Random(3)
    leaves = ["a", ", b", " and c ", "\n", "{{ twice('a') }}", "{{ var('b') }}", "{{ only_new('c') }}"]
    tests = ["is_incremental()", "not is_incremental()", "var('on')", "is_incremental() and var('off')"]

    def text(depth):
        if not depth or draw.random() < 0.4:
            return "".join(draw.choices(leaves, k=draw.randint(0, 3)))
        otherwise = draw.choice(["", f"{{% else %}}{text(depth - 1)}"])
        return f"{text(0)}{{% if {draw.choice(tests)} %}}{text(depth - 1)}{otherwise}{{% endif %}}{text(0)}"

    recovered = 0
    for _ in range(200):
        raw = f"{FROM}where {text(2)} limit 1"
        found = loaded(tmp_path, raw, draw.random() < 0.7)
        assert found.obstacle or found.sql == render(raw, False), raw
        recovered += not found.obstacle
    assert recovered > 100
