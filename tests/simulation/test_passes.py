import pytest

from contract_court.simulation import pipeline
from tests.support.projects import finding, run_sql, simulate, simulator_for, statuses, write_migration

SAME, BROKEN, CHANGED, UNMEASURED = (
    ("unchanged",) * 2,
    ("broken",) * 2,
    ("changed",) * 2,
    ("unmeasured",) * 2,
)
SUBS = "{{ source('raw', 'subs') }}"


def test_a_rename_with_a_rescale_breaks_and_then_lies(shop, to_dollars):
    measured = simulate(shop(), to_dollars)
    assert measured.verdict == "silent"
    assert statuses(measured) == {
        "stg_subs": ("broken", "changed"),
        "revenue": ("broken", "changed"),
        "plans": ("broken", "unchanged"),
        "stg_pays": SAME,
        "paid": SAME,
    }
    revenue = finding(measured, "revenue")
    (total,) = revenue.patched_pass.diff.columns
    assert (total.before, total.ratio, total.factor) == (pytest.approx(49.99), 0.01, 0.01)
    assert (revenue.rows_before, revenue.patched_pass.rows) == (2, 2)
    assert (revenue.broken_pass.upstream, finding(measured, "stg_subs").broken_pass.upstream) == (
        "stg_subs",
        None,
    )
    assert revenue.causes == ("raw.subs.cents",)
    assert [(r.file, r.line) for r in revenue.references] == [("models/stg_subs.sql", 1)]


@pytest.mark.parametrize(
    ("sql", "verdict", "revenue"),
    [
        ("ALTER TABLE raw.subs RENAME cents TO z", "breaks", ("broken", "unchanged")),
        ("ALTER TABLE raw.subs RENAME TO subscriptions", "breaks", ("broken", "unchanged")),
        ("ALTER TABLE raw.subs DROP cents", "breaks", BROKEN),
        ("DROP TABLE raw.subs", "breaks", BROKEN),
        ("ALTER TABLE raw.subs DROP note", "safe", SAME),
        ("ALTER TABLE raw.subs ADD run INT", "safe", SAME),
        ("ALTER TABLE raw.subs ALTER cents TYPE BIGINT", "safe", SAME),
        ("UPDATE raw.subs SET cents = cents", "safe", SAME),
        ("UPDATE raw.subs SET cents = cents + 1 WHERE id = 3", "silent", CHANGED),
        ("DELETE FROM raw.subs WHERE id = 1", "silent", CHANGED),
        ("INSERT INTO raw.subs VALUES (4, 'b', 1, NULL)", "silent", CHANGED),
    ],
)
def test_each_kind_of_change_gets_its_verdict(shop, sql, verdict, revenue):
    root = shop()
    source = (root / "shop.duckdb").read_bytes()
    measured = simulate(root, sql)
    assert (measured.verdict, statuses(measured)["revenue"]) == (verdict, revenue)
    assert (root / "shop.duckdb").read_bytes() == source


def test_two_columns_that_swap_names_change_reports_until_patched(shop):
    swap = "".join(
        f"ALTER TABLE raw.subs RENAME {a} TO {b};" for a, b in [("id", "x"), ("cents", "id"), ("x", "cents")]
    )
    assert statuses(simulate(shop(), swap))["revenue"] == ("changed", "unchanged")


def test_a_change_of_letter_case_is_a_rename_in_postgres_only(shop):
    root, recase = shop(), 'ALTER TABLE raw.subs RENAME COLUMN plan TO "Plan"'
    assert simulate(root, recase).verdict == "safe"
    manifest = root / "target" / "manifest.json"
    manifest.write_text(manifest.read_text().replace('"duckdb"', '"postgres"'))
    assert statuses(simulate(root, recase, source=str(root / "shop.duckdb")))["plans"] == (
        "broken",
        "unchanged",
    )


def test_a_number_that_becomes_text_is_a_change_with_a_remedy(shop):
    measured = simulate(
        shop(models={"ids": f"select id from {SUBS}"}), "ALTER TABLE raw.subs ALTER id TYPE TEXT"
    )
    assert (statuses(measured)["ids"], statuses(measured)["revenue"]) == (CHANGED, SAME)
    assert [(effect.kind, effect.lossless) for effect in measured.effects] == [("retyped", True)]
    assert "+select cast(id as INTEGER) as id" in measured.remedy.diff


def test_a_generated_column_moves_with_the_one_beneath_it(shop):
    source = "CREATE TABLE raw.fees (net INT, gross INT AS (net * 2)); INSERT INTO raw.fees VALUES (5);"
    root = shop(source, {"fees": "select gross from {{ source('raw', 'fees') }}"})
    assert statuses(simulate(root, "UPDATE raw.fees SET net = 6"))["fees"] == CHANGED
    assert simulate(root, "ALTER TABLE raw.fees RENAME net TO base").verdict == "safe"


def test_an_added_column_that_makes_a_name_ambiguous_breaks(shop):
    join = f"select plan from {SUBS} s join {{{{ source('raw', 'pays') }}}} p on p.sub_id = s.id"
    assert (
        statuses(simulate(shop(models={"joined": join}), "ALTER TABLE raw.pays ADD plan TEXT"))["joined"]
        == BROKEN
    )


def test_a_star_shows_the_new_name_and_its_reader_follows(shop):
    models = {
        "wide": f"select * from {SUBS}",
        "shown": "select * from {{ ref('wide') }}",
        "summed": "select sum(cents) as total from {{ ref('wide') }}",
    }
    found = statuses(simulate(shop(models=models), "ALTER TABLE raw.subs RENAME cents TO z"))
    assert (found["shown"], found["summed"]) == (CHANGED, ("broken", "unchanged"))


def test_a_model_whose_columns_are_untouched_is_not_built(shop):
    root = shop()
    simulator = simulator_for(root)
    with simulator.start(simulator.read(write_migration(root, "UPDATE raw.subs SET cents = 0"))) as run:
        assert set(pipeline.baseline(run).rows) == {"stg_subs", "revenue", "plans"}
        assert pipeline.broken_pass(run).built == 2


def test_a_view_in_the_source_passes_the_change_on(shop):
    views = (
        "CREATE VIEW raw.inner_v AS SELECT cents FROM subs; CREATE VIEW raw.v (c) AS FROM shop.raw.inner_v;"
    )
    root = shop(views, {"viewed": "select sum(c) as total from {{ source('raw', 'v') }}"})
    assert statuses(simulate(root, "UPDATE raw.subs SET cents = 0"))["viewed"] == CHANGED
    assert statuses(simulate(root, "UPDATE raw.subs SET note = ''"))["viewed"] == SAME


def test_a_source_view_that_cannot_be_replayed_is_unmeasured_where_reached(shop):
    view = (
        "CREATE VIEW raw.v AS SELECT cents FROM query_table('raw.' || 'x') UNION ALL SELECT cents FROM subs;"
    )
    root = shop(
        "CREATE TABLE raw.x AS SELECT 1 cents;" + view,
        {"viewed": "select sum(cents) t from {{ source('raw', 'v') }}"},
    )
    assert statuses(simulate(root, "UPDATE raw.subs SET cents = 0"))["viewed"] == UNMEASURED
    assert simulate(root, "ALTER TABLE raw.pays ADD z INT").verdict == "safe"


def test_a_model_that_already_fails_is_unmeasured_only_where_reached(shop):
    root = shop(models={"failing": f"select note::int as n from {SUBS}"})
    assert simulate(root, "ALTER TABLE raw.pays ADD z INT").verdict == "safe"
    assert simulate(root, "ALTER TABLE raw.subs ADD z INT").verdict == "safe"
    measured = simulate(root, "UPDATE raw.subs SET note = '1'")
    assert measured.verdict == "inconclusive"
    assert "already fails" in finding(measured, "failing").broken_pass.reason


def test_a_python_model_is_unmeasured_where_reached_and_no_obstacle_elsewhere(shop):
    models = {
        "scored": "{{ source('raw', 'pays') }}",
        "both": "select dollars * score as x from {{ ref('stg_subs') }}, {{ ref('scored') }}",
    }
    root = shop(
        "CREATE TABLE main.scored AS SELECT 2 score;", models, nodes={"scored": {"language": "python"}}
    )
    assert statuses(simulate(root, "UPDATE raw.subs SET cents = 0"))["both"] == CHANGED
    reached = simulate(root, "UPDATE raw.pays SET id = id + 1")
    assert (reached.verdict, finding(reached, "both").broken_pass.upstream) == ("inconclusive", "scored")


@pytest.mark.parametrize(
    ("macro", "sql", "expected"),
    [
        ("adapter.get_columns_in_relation(r)", "ALTER TABLE raw.subs ADD z INT", UNMEASURED),
        ("adapter.get_columns_in_relation(r)", "ALTER TABLE raw.subs RENAME id TO z", UNMEASURED),
        ("adapter.get_columns_in_relation(r)", "UPDATE raw.subs SET note = ''", SAME),
        ("adapter.get_columns_in_relation(r)", "UPDATE raw.subs SET id = 0", CHANGED),
        ("run_query('select note from ' ~ r)", "UPDATE raw.subs SET note = ''", UNMEASURED),
    ],
)
def test_frozen_sql_is_never_called_unchanged_when_it_could_compile_differently(shop, macro, sql, expected):
    depends_on = {"nodes": ["source.shop.raw.subs"], "macros": ["macro.shop.look"]}
    root = shop(
        models={"frozen": f"select id from {SUBS}", "above": "select sum(id) n from {{ ref('frozen') }}"},
        nodes={"frozen": {"depends_on": depends_on}},
        macros={"look": f"{{% macro look(r) %}}{{{{ {macro} }}}}{{% endmacro %}}"},
    )
    assert statuses(simulate(root, sql))["above"] == expected


def test_an_empty_table_proves_nothing_about_values(shop):
    root = shop("DELETE FROM raw.subs;")
    assert simulate(root, "UPDATE raw.subs SET cents = cents / 100").verdict == "inconclusive"
    assert (
        simulate(root, "ALTER TABLE raw.subs ALTER cents TYPE DOUBLE USING cents / 100").verdict
        == "inconclusive"
    )
    assert simulate(root, "ALTER TABLE raw.subs ADD z INT").verdict == "safe"


def test_an_empty_report_that_only_filters_on_the_changed_values_is_unchanged(shop):
    root = shop(models={"none": f"select id from {SUBS} where cents < 0"})
    assert statuses(simulate(root, "UPDATE raw.subs SET cents = cents * 2"))["none"] == SAME


def test_clocks_dice_and_ties_raise_no_alarm_and_hide_nothing(shop):
    jittery = f"select now() t, random() r, uuid() u, row_number() over (order by plan) n, cents from {SUBS}"
    root = shop(models={"jittery": jittery})
    assert simulate(root, "ALTER TABLE raw.subs ALTER cents TYPE BIGINT").verdict == "safe"
    assert (
        simulate(root, "CREATE OR REPLACE TABLE raw.subs AS FROM raw.subs ORDER BY id DESC").verdict == "safe"
    )
    moved = finding(simulate(root, "UPDATE raw.subs SET cents = cents + 1"), "jittery").broken_pass.diff
    assert [column.name for column in moved.columns] == ["cents"]


def test_a_tie_that_only_a_new_row_order_tips_is_not_called_a_change(shop):
    first = f"select * from {SUBS} qualify row_number() over (order by plan) = 1"
    rebuild = "CREATE OR REPLACE TABLE raw.subs AS SELECT *, 1 AS z FROM raw.subs ORDER BY id DESC"
    outcome = finding(simulate(shop(models={"first": first}), rebuild), "first").broken_pass
    assert (outcome.status, "order of rows" in outcome.reason) == ("unmeasured", True)


def test_a_type_that_changes_a_sort_order_is_a_change(shop):
    root = shop(models={"cheapest": f"select id from {SUBS} order by cents limit 1"})
    assert statuses(simulate(root, "ALTER TABLE raw.subs ALTER cents TYPE VARCHAR"))["cheapest"] == CHANGED


def test_a_query_past_its_time_is_unmeasured(shop):
    slow = f"select sum(hash(r, id)) as n from {SUBS}, range(100000000000) t(r) where note = 'go'"
    measured = simulate(shop(models={"slow": slow}), "UPDATE raw.subs SET note = 'go'", query_seconds=1)
    assert (measured.verdict, statuses(measured)["slow"]) == ("inconclusive", UNMEASURED)


def test_an_enforced_dbt_contract_breaks_on_a_new_type(shop):
    enforced = {
        "config": {"materialized": "table", "contract": {"enforced": True}},
        "contract": {"enforced": True},
        "columns": {"cents": {"name": "cents", "data_type": "integer"}},
    }
    root = shop(models={"typed": f"select cents from {SUBS}"}, nodes={"typed": enforced})
    assert statuses(simulate(root, "ALTER TABLE raw.subs ALTER cents TYPE BIGINT"))["typed"] == BROKEN


def test_the_projects_tests_run_in_each_pass(shop, to_dollars):
    tests = {
        "positive": "select * from {{ ref('stg_subs') }} where dollars <= 0",
        "at_least_one": "select * from {{ ref('revenue') }} where total < 1",
        "has_note": f"select * from {SUBS} where note is null",
        "has_cents": f"select * from {SUBS} where cents is null",
        "elsewhere": "select * from {{ ref('paid') }} where total < 0",
    }
    runs = simulate(shop(tests=tests), to_dollars).tests
    patched, broken = runs["patched_pass"], runs["broken_pass"]
    assert (patched.total, patched.passed, patched.failed) == (5, 2, ("at_least_one",))
    assert patched.already_failing == ("has_note",)
    assert (set(broken.blocked), broken.failed) == ({"positive", "at_least_one"}, ("has_cents",))


def test_a_newly_allowed_value_is_tried_as_a_what_if(shop):
    root = shop()
    run_sql(root, "ALTER TABLE raw.subs ALTER plan TYPE ENUM('a', 'b')")
    measured = simulate(root, "ALTER TABLE raw.subs ALTER plan TYPE ENUM('a', 'b', 'c')", what_if_share=0.3)
    (what_if,) = measured.what_ifs
    assert measured.verdict == "safe"
    assert (what_if.subject, what_if.value, what_if.rows) == ("raw.subs.plan", "c", 1)
    assert {name: outcome.rows for name, outcome in what_if.outcomes.items()} == {"plans": 3, "revenue": 3}


def test_a_sample_keeps_joined_rows_together(shop):
    source = """
        CREATE TABLE raw.users AS SELECT range AS id, 5 AS n FROM range(2000);
        CREATE TABLE raw.visits AS SELECT range id, (range % 2000)::INT user_id FROM range(6000);"""
    join = "select n from {{ source('raw', 'users') }} u join {{ source('raw', 'visits') }} on user_id = u.id"
    measured = simulate(shop(source, {"joined": join}), "UPDATE raw.users SET n = 6", sample=0.1)
    users = measured.tables[0].rows
    assert (measured.sample, measured.verdict) == (0.1, "silent")
    assert 100 < users < 300
    assert finding(measured, "joined").rows_before == 3 * users
