import pytest

from tests.support.manifests import load, manifest, model, named

MACROS = {
    "allow(relation)": "{# update the grants, then set them #} grant select on {{ relation }} to readers",
    "prune(relation)": "delete from {{ relation }} where id < 0",
    "prune_now()": "{% do run_query('delete from ' ~ this) %}",
    "stage()": "create temp table staged as select * from raw.orders",
    "prune_at_once()": "{{ run_query('delete from ' ~ this) }}",
}


def obstacles(tmp_path, hook):
    nodes = model("a", config={"post-hook": [{"sql": hook}]}), model("b"), model("c", "select 1", [])
    project = load(tmp_path, manifest(*nodes, macros=MACROS))
    return {name for name, each in named(project).items() if each.obstacle}


@pytest.mark.parametrize(
    "hook",
    [
        "GRANT select, update ON {{ this }} TO readers; analyze {{ this }};",
        "create unique index i on {{ this }} (id)",
        "alter table {{ this }} add primary key (id)",
        "copy {{ this }} to 'out.parquet'",
        "insert into {{ target.schema }}.audit values ('{{ this }}', now())",
        "{% if target.name == 'prod' %} vacuum {% endif %}",
        "set threads = 2",
        "{{ allow(this) }}",
    ],
)
def test_a_hook_that_changes_no_data_in_use_is_no_obstacle(tmp_path, hook):
    assert obstacles(tmp_path, hook) == set()


@pytest.mark.parametrize(
    ("hook", "models"),
    [
        ("analyze; UPDATE {{ this }} t SET id = 0", {"a"}),
        ("insert into {{ this }} values (-1)", {"a"}),
        ("alter table {{ this }} drop column secret", {"a"}),
        ("with old as (select 1) delete from {{ this }}", {"a"}),
        ("set timezone = 'Asia/Tokyo'", {"a"}),
        ("call tidy_up()", {"a"}),
        ("{{ prune(this) }}", {"a"}),
        ("{{ prune_now() }}", {"a"}),
        ("{{ prune_at_once() }}", {"a"}),
        ("{{ var('cleanup') }}", {"a"}),
        ("truncate main.c", {"a", "c"}),
        ("delete from {{ source('raw', 'orders') }}", {"a", "b"}),
    ],
)
def test_a_hook_that_may_change_data_is_an_obstacle_wherever_it_writes(tmp_path, hook, models):
    assert obstacles(tmp_path, hook) == models


def test_a_change_reaches_a_model_through_what_a_hook_copies_into_it(tmp_path):
    end = model("end", "insert into main.c select id from raw.orders", [], resource_type="operation")
    project = load(tmp_path, manifest(model("c", "select 1", []), end))
    assert [each.name for each in project.downstream([project.sources[0].relation])] == ["c"]


@pytest.mark.parametrize(
    "hook",
    [
        "create or replace temp table staged as select * from raw.orders",
        "create unlogged table staged as select * from raw.orders",
        "set variable top = (select max(id) from raw.orders)",
        "{{ stage() }}",
    ],
)
def test_a_change_reaches_a_model_through_what_its_hook_prepares(tmp_path, hook):
    project = load(
        tmp_path, manifest(model("a", "from staged", [], config={"pre-hook": hook}), macros=MACROS)
    )
    [reached] = project.downstream([project.sources[0].relation])
    assert "--with-dbt" in reached.obstacle
