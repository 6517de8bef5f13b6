import pytest

from tests.support.manifests import load, manifest, model, named

MACROS = {
    "outer()": "{{ inner() }}",
    "inner()": "{{ outer() }} {% call statement('x') %}select 1{% endcall %}",
    "plain()": "{# run_query(sql) #} 1",
    "portable()": "{{ adapter.dispatch('portable')() }}",
    "default__portable()": "1",
    "labelled(a, b, c)": "{{ outer() }} '{{ a }}' as {{ b }}, {{ c }}",
    "top(schema, table, label)": "{{ run_query('select max(id) from ' ~ schema ~ '.' ~ table) }} {{ label }}",
    "newest(name)": "{% set sql %} select max(id) from raw.{{ name }} {% endset %} {{ run_query(sql) }}",
    "snowflake__portable()": "{{ run_query('select 1') }}",
}


@pytest.mark.parametrize(
    ("raw", "introspects"),
    [
        ("{{ outer() }}", "values"),
        ("{{ dbt_utils.get_column_values(ref('x'), 'kind') }}", "values"),
        ("{{ dbt_utils.date_spine('day', '(select min(day) from x)', 'current_date') }}", "values"),
        ("{% if is_incremental() %} 1 {% else %}{{ outer() }}{% endif %}", "values"),
        ("{{ dbt_utils.star(ref('x')) }}", "columns"),
        ("{% for c in adapter.get_columns_in_relation(this) %}{% endfor %}", "columns"),
        ("{{ plain() }} {{ portable() }} {# outer() #} select star(1)", "none"),
        ("{{ config(post_hook='{{ outer() }}') }} select 1", "none"),
        ("{% if is_incremental() %}{% if execute %}1{% endif %}{{ outer() }}{% endif %}", "none"),
        ("{{ dbt_utils.date_spine(datepart='day', start_date=var('start'), end_date='now()') }}", "none"),
    ],
)
def test_what_a_model_looks_at_is_followed_through_its_macros(tmp_path, raw, introspects):
    assert (
        named(load(tmp_path, manifest(model("a", raw_code=raw), macros=MACROS)))["a"].introspects
        == introspects
    )


def test_a_macro_that_only_dbt_saw_being_called_counts(tmp_path):
    node = model("a", raw_code="{{ context[name]() }}", depends_on={"macros": ["macro.shop.outer"]})
    assert named(load(tmp_path, manifest(node, macros=MACROS)))["a"].macro == "outer"


@pytest.mark.parametrize(
    ("raw", "inputs"),
    [
        ("{{ run_query('select max(id) from raw.orders')[0][0] }}", ["raw.orders"]),
        ("{% call statement('x') %} from {{ source('raw', 'orders') }} {% endcall %}", ["raw.orders"]),
        ("{{ adapter.get_relation(database, schema='raw', identifier='orders') }}", ["raw.orders"]),
        ("{{ outer('raw', 'orders') }}", ["raw.orders"]),
        ("{{ labelled('raw', 'x', 'orders') }}", []),
        ("{{ top('raw', 'items', label='orders') }}", []),
        ("{{ top(label='items', table='orders', schema='raw') }}", ["raw.orders"]),
        ("{% for n in ['a', 'ord'] %}{{ newest(n ~ 'ers') }}{% endfor %}", ["raw.orders"]),
        ("{% for n in ['a', 'b'] %}{{ newest(n) }}{% endfor %}", []),
        ("{{ newest(env_var('TABLE')) }}", ["raw.orders"]),
        ("-- depends_on: {{ source('raw', 'items') }}\n{{ newest(env_var('TABLE')) }}", []),
        ("-- depends_on: {{ ref('other') }}\n{{ newest(env_var('TABLE')) }}", ["raw.orders"]),
        ("{{ run_query('select 1 from archive.' ~ env_var('TABLE')) }}", []),
        ("{{ run_query('select extract(year from ' ~ env_var('DAY') ~ ')') }}", []),
        ("{{ run_query('select 1 from information_schema.tables') }}", ["raw.orders"]),
        ("{{ outer(source('raw', 'items'), ref('orders')) }}", []),
    ],
)
def test_a_table_that_only_a_macro_looks_at_is_an_input(tmp_path, raw, inputs):
    project = load(tmp_path, manifest(model("a", "select 5", [], raw_code=raw), macros=MACROS))
    assert [str(table) for table in named(project)["a"].inputs] == inputs


def test_the_reader_of_an_ephemeral_model_is_as_frozen_as_that_model(tmp_path):
    inlined = model("e", raw_code="{{ outer() }}", config={"materialized": "ephemeral"})
    reader = named(load(tmp_path, manifest(inlined, model("a", parents=["e"]), macros=MACROS)))["a"]
    assert (reader.introspects, reader.macro) == ("values", "outer")


@pytest.mark.parametrize(("value", "inputs"), [("orders", ["raw.orders"]), ("items", [])])
def test_a_table_that_a_var_names_is_an_input(tmp_path, value, inputs):
    (tmp_path / "dbt_project.yml").write_text(f"name: shop\nvars: {{shop: {{table: {value}}}, table: other}}")
    raw = "{% if var('all', false) %}{{ newest('orders') }}{% else %}{{ newest(var('table')) }}{% endif %}"
    node = model("a", "select 5", [], raw_code=raw, original_file_path="")
    project = load(tmp_path, manifest(node, macros=MACROS))
    assert [str(table) for table in named(project)["a"].inputs] == inputs
