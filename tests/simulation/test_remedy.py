import subprocess

import pytest

from tests.support.projects import simulate


@pytest.mark.parametrize("ending", [b"\n", b"\r\n", b""], ids=["lf", "crlf", "none"])
def test_the_remedy_is_a_patch_that_git_applies(shop, to_dollars, ending):
    root = shop()
    file = root / "models" / "stg_subs.sql"
    file.write_bytes(ending + file.read_bytes().strip() + ending)
    remedy = simulate(root, to_dollars).remedy
    assert remedy.proven
    subprocess.run(["git", "apply", "-"], input=remedy.diff.encode(), cwd=root, check=True)
    assert (
        file.read_bytes()
        == ending + b"select id, plan, amount as dollars from {{ source('raw', 'subs') }}" + ending
    )


def test_an_alias_that_the_new_name_makes_idle_is_dropped(shop, to_dollars):
    root = shop(models={"plain": "select cents / 100.0 as amount, id from {{ source('raw', 'subs') }}"})
    assert "+select amount, id from" in simulate(root, to_dollars).remedy.diff


def test_every_reader_of_the_column_is_mended(shop, to_dollars):
    root = shop(models={"wide": "select * from {{ source('raw', 'subs') }}"})
    remedy = simulate(root, to_dollars).remedy
    assert remedy.proven
    assert sorted(line for line in remedy.diff.splitlines() if line.startswith("+++")) == [
        "+++ b/models/stg_subs.sql",
        "+++ b/models/wide.sql",
    ]


@pytest.mark.parametrize(
    "sql",
    [
        "UPDATE raw.subs SET cents = cents / 100",
        "ALTER TABLE raw.subs RENAME cents TO z; ALTER TABLE raw.subs DROP plan",
    ],
)
def test_what_is_lost_has_no_proven_remedy(shop, sql):
    remedy = simulate(shop(), sql).remedy
    assert (remedy.proven, remedy.diff) == (False, "")
    assert "loses part of raw.subs." in remedy.summary


@pytest.mark.parametrize("sql", ["ALTER TABLE raw.subs DROP cents", "ALTER TABLE raw.subs RENAME note TO z"])
def test_a_drop_or_a_safe_change_gets_no_remedy(shop, sql):
    assert simulate(shop(), sql).remedy is None


def test_an_ephemeral_model_is_mended_once_for_all_that_inline_it(shop, to_dollars):
    inner = "select id, cents / 100.0 as dollars from {{ source('raw', 'subs') }}"
    outer = "select dollars, s.cents from {{ ref('inner') }} i join {{ source('raw', 'subs') }} s using (id)"
    table = '"shop"."raw"."subs"'
    compiled = (
        f"with __dbt__cte__inner as (\nselect id, cents / 100.0 as dollars from {table}\n) "
        f"select dollars, s.cents from __dbt__cte__inner i join {table} s using (id)"
    )
    nodes = {"inner": {"config": {"materialized": "ephemeral"}}, "outer": {"compiled_code": compiled}}
    remedy = simulate(shop(models={"inner": inner, "outer": outer}, nodes=nodes), to_dollars).remedy
    assert remedy.proven
    assert {"+++ b/models/inner.sql", "+++ b/models/outer.sql"} < set(remedy.diff.splitlines())
