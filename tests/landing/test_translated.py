"""Applications that are known only by their landed tables, such as one on MySQL."""

import json

import pytest

from contract_court.contracts.plan.spelling import Spelling
from contract_court.errors import CourtError, MigrationError
from contract_court.simulation.results import Status, Verdict
from tests.support.application import (
    FIVETRAN,
    REVENUE,
    TODAYS_REVENUE,
    blind_spots,
    effects,
    landed_project,
    measure,
    total,
    write,
)
from tests.support.projects import finding, simulator_for, statuses

# Orders 19 and 20 are the tenth that was synced last.
WITHOUT_THE_LATEST = TODAYS_REVENUE - 1900 - 2000
PLAIN = "CREATE TABLE raw.app_orders AS SELECT i::INT id, (i * 100)::INT cents {} FROM range(1, 21) r(i);"
SUM = {"revenue": "select sum(cents) as cents from @app_orders"}


@pytest.fixture
def shop(tmp_path):
    return landed_project(tmp_path, dialect="mysql")


def test_a_kept_column_is_null_in_the_rows_that_are_synced_later(shop):
    found = measure(shop, "ALTER TABLE orders DROP COLUMN cents")
    assert effects(found) == [("dropped", "application.orders.cents")]
    assert found.verdict is Verdict.SILENT
    assert total(found) == (TODAYS_REVENUE, WITHOUT_THE_LATEST)
    assert finding(found, "revenue").causes == ("application.orders.cents",)
    assert found.landing.tables == {"application.orders": "raw.app_orders"}


def test_a_renamed_column_arrives_empty_for_the_rows_that_were_synced_before(shop):
    found = measure(shop, "ALTER TABLE orders CHANGE cents total_cents INT")
    assert total(found) == (TODAYS_REVENUE, WITHOUT_THE_LATEST)
    assert total(found, pass_="patched_pass") == (TODAYS_REVENUE, 1900 + 2000)
    assert not found.remedy.proven


def test_a_backfilled_successor_gets_a_proven_remedy(shop):
    found = measure(
        shop,
        "ALTER TABLE orders ADD amount DECIMAL(12,2); UPDATE orders SET amount = cents / 100;"
        "ALTER TABLE orders DROP COLUMN cents",
    )
    assert total(found) == (TODAYS_REVENUE, 0)
    assert found.remedy.proven
    assert "amount * 100" in found.remedy.diff


def test_a_reader_of_a_kept_column_is_never_safe_though_the_latest_rows_show_nothing(tmp_path):
    models = {"early": "select sum(cents) as cents from @app_orders where id < 5"}
    found = measure(landed_project(tmp_path, models=models), "ALTER TABLE orders DROP COLUMN cents")
    assert found.verdict is Verdict.INCONCLUSIVE
    assert blind_spots(found) == [("loader", "raw.app_orders.cents")]


def test_a_column_that_no_report_reads_goes_quietly_under_the_applications_spelling(shop):
    found = measure(shop, "ALTER TABLE `orders` DROP COLUMN `couponCode`")
    assert effects(found) == [("dropped", "application.orders.couponCode")]
    assert found.verdict is Verdict.SAFE


def test_deleted_rows_are_marked_and_stay(tmp_path):
    models = {"revenue": REVENUE, "ever": "select count(*) as n from @app_orders"}
    found = measure(landed_project(tmp_path, models=models), "DELETE FROM orders WHERE id = 3")
    assert statuses(found) == {"revenue": ("changed", "changed"), "ever": ("unchanged", "unchanged")}
    assert total(found) == (TODAYS_REVENUE, TODAYS_REVENUE - 300)
    assert finding(found, "revenue").causes == ("public.orders",)


def test_inserted_rows_land_as_living(shop):
    found = measure(shop, "INSERT INTO orders (id, status, cents) VALUES (50, 'paid', 7)")
    assert total(found) == (TODAYS_REVENUE, TODAYS_REVENUE + 7)


def test_a_constraint_counts_living_rows_only(shop):
    assert measure(shop, "ALTER TABLE orders MODIFY coupon_code TEXT NOT NULL").verdict is Verdict.SAFE


@pytest.mark.parametrize("sql", ["DROP TABLE orders", "RENAME TABLE orders TO purchases"])
def test_a_table_that_is_no_longer_synced_misses_the_later_rows(shop, sql):
    assert total(measure(shop, sql)) == (TODAYS_REVENUE, WITHOUT_THE_LATEST)


def test_sql_server_goes_through_the_same_map(tmp_path):
    root = landed_project(tmp_path, dialect="tsql")
    found = measure(root, "EXEC sp_rename 'dbo.orders.cents', 'total', 'COLUMN'")
    assert effects(found) == [("renamed", "dbo.orders.cents")]
    assert total(found) == (TODAYS_REVENUE, WITHOUT_THE_LATEST)


def test_tables_that_feed_no_report_never_block(shop):
    found = measure(
        shop,
        """ALTER TABLE sessions ADD FULLTEXT INDEX words (token), ALGORITHM=INPLACE;
        CREATE TABLE devices (id INT, order_id INT, FOREIGN KEY (order_id) REFERENCES orders (id));
        INSERT INTO audit SELECT id FROM orders;
        UPDATE sessions SET token = SHA2(token, 256) WHERE id IN (SELECT id FROM orders);
        DELETE FROM sessions WHERE token IS NULL;
        UPDATE customers SET closed = FROBNICATE(closed);
        DROP TABLE carts;""",
    )
    assert found.verdict is Verdict.SAFE


def test_a_write_that_needs_an_unreplicated_table_is_not_passed(shop):
    with pytest.raises(MigrationError, match="refunds"):
        measure(shop, "UPDATE orders o JOIN refunds r ON r.id = o.id SET o.cents = 0")


def test_a_delete_from_an_unreplicated_table_may_cascade(tmp_path):
    root = landed_project(tmp_path, f"{FIVETRAN} DROP TABLE raw.app_customers", dialect="mysql")
    found = measure(root, "DELETE FROM customers WHERE closed")
    assert blind_spots(found) == [("cascade", "application.orders")]


def test_a_trigger_of_an_applied_migration_is_a_blind_spot(tmp_path):
    root = landed_project(tmp_path, dialect="mysql", applied_through="001_start")
    trigger = "CREATE TRIGGER t AFTER UPDATE ON customers FOR EACH ROW UPDATE orders SET cents = 0"
    write(root, "001_start.sql", trigger)
    assert blind_spots(measure(root, "UPDATE customers SET closed = TRUE")) == [("trigger", "t")]


def test_history_and_columns_are_the_applications(tmp_path):
    history = """CREATE TABLE raw.app_schema_migrations AS
        FROM (VALUES ('001', FALSE), ('002', TRUE)) t (version, _fivetran_deleted)"""
    root = landed_project(tmp_path, FIVETRAN + history, dialect="mysql")
    write(root, "001_retire.sql", "-- migrate:up\nALTER TABLE orders DROP COLUMN coupon_code")
    pending = write(root, "002_undone.sql", "-- migrate:up\nALTER TABLE orders DROP COLUMN cents")
    simulator = simulator_for(root)
    assert list(simulator.history().pending) == [pending]
    names = [column.name for column in simulator.columns("application.orders")]
    assert names == ["id", "customer_id", "status", "cents"]
    assert simulator.probe("application.orders", lambda name: f"SELECT count(*) FROM {name}") == [(20,)]


def test_a_mirror_follows_a_rename_and_loses_a_dropped_column(tmp_path):
    root = landed_project(tmp_path, PLAIN.format(""), SUM, "mirror")
    renamed = measure(root, "ALTER TABLE orders RENAME COLUMN cents TO total")
    assert statuses(renamed) == {"revenue": ("broken", "unchanged")}
    assert renamed.remedy.proven
    assert measure(root, "ALTER TABLE orders DROP COLUMN cents").verdict is Verdict.BREAKS


def test_a_table_without_a_key_is_loaded_anew(tmp_path):
    rows = "CREATE TABLE raw.app_orders AS FROM (VALUES (1, 5), (1, 5), (2, 9)) t (day, cents)"
    root = landed_project(tmp_path, rows, SUM, "mirror")
    assert total(measure(root, "UPDATE orders SET cents = 6 WHERE day = 1")) == (19, 21)


def test_airbyte_keeps_a_columns_type(tmp_path):
    rows = PLAIN.format(", now() AS _airbyte_extracted_at, NULL::VARCHAR AS _ab_cdc_deleted_at")
    root = landed_project(tmp_path, rows.replace("::INT", "::BIGINT"), SUM, "airbyte")
    retyped = measure(root, "ALTER TABLE orders ALTER cents TYPE numeric(20,2)")
    assert blind_spots(retyped) == [("loader", "raw.app_orders.cents")]
    assert total(measure(root, "DELETE FROM orders WHERE id = 1")) == (TODAYS_REVENUE, TODAYS_REVENUE - 100)


def test_dlts_own_record_says_when_it_reloads_and_when_a_load_would_fail(tmp_path):
    columns = {"id": {"nullable": False, "primary_key": True}, "note": {"nullable": False}}
    schema = json.dumps({"tables": {"app_orders": {"write_disposition": "replace", "columns": columns}}})
    record = f"CREATE TABLE raw._dlt_version AS SELECT now() AS inserted_at, '{schema}' AS schema"
    root = landed_project(tmp_path, PLAIN.format(", 'x' AS note, '1.5' AS _dlt_load_id") + record, SUM, "dlt")
    assert total(measure(root, "ALTER TABLE orders DROP cents")) == (TODAYS_REVENUE, 0)
    for sql in ("DROP note", "ADD kind int NOT NULL DEFAULT 1"):
        found = measure(root, f"ALTER TABLE orders {sql}")
        assert finding(found, "revenue").broken_pass.status is Status.UNMEASURED
        assert "NOT NULL" in found.blind_spots[0].reason
    assert measure(root, "ALTER TABLE orders ADD kind int").verdict is Verdict.SAFE


def test_values_cross_as_text_whatever_they_hold(tmp_path):
    models = {"notes": "select max(length(coupon_code)) as cents from @app_orders"}
    odd = "it''s \\ \"é\"; --\n😀"
    found = measure(landed_project(tmp_path, models=models), f"UPDATE orders SET coupon_code = '{odd}'")
    assert total(found, "notes") == (3, len(odd) - 1)


@pytest.mark.parametrize(
    ("tables", "problem"),
    [
        ({"*": "raw.shop_{table}"}, "finds no table in the warehouse"),
        ({"*": "raw.app_orders"}, "would land all of its tables in one"),
        ({"*": "app_{table}"}, "needs schema.table"),
        ({"*": "raw.app_{name}"}, "may only have"),
    ],
)
def test_a_map_that_cannot_be_right_is_an_error(tmp_path, tables, problem):
    with pytest.raises(CourtError, match=problem) as raised:
        measure(landed_project(tmp_path, application={"tables": tables}), "DROP TABLE orders")
    assert not isinstance(raised.value, MigrationError)


def test_without_a_map_the_error_offers_one(shop):
    (shop / "court.yml").unlink()
    with pytest.raises(MigrationError, match=r'loader: fivetran, tables: {"public.\*": "raw.app_{table}"}'):
        measure(shop, "ALTER TABLE sessions ADD COLUMN seen_at timestamptz")


def test_without_a_map_a_bare_name_does_not_fall_to_a_namesake(tmp_path):
    namesake = "CREATE SCHEMA shopify; CREATE TABLE shopify.orders AS SELECT 5 AS n"
    root = landed_project(tmp_path, FIVETRAN + namesake)
    (root / "court.yml").unlink()
    found = measure(root, "UPDATE orders SET n = 0")
    assert blind_spots(found) == [("loader", "raw.app_orders")]
    assert "raw.app_{table}" in found.blind_spots[0].remedy
    assert measure(root, "UPDATE shopify.orders SET n = 0").verdict is Verdict.SAFE


def test_an_application_on_mariadb_is_named_and_planned_as_one_on_mysql(tmp_path):
    root = landed_project(tmp_path, dialect="mariadb")
    found = measure(root, "UPDATE orders SET cents = 0 WHERE status = 'PAID '")
    assert (found.verdict, found.effects[0].subject) == (Verdict.SILENT, "application.orders.cents")
    spelling = Spelling("mariadb")
    assert spelling.table("application.orders") == Spelling("mysql").table("application.orders")
