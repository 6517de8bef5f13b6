"""What a superuser's backfill does to go faster: no triggers, no foreign keys, no index upkeep."""

import pytest

from contract_court.errors import MigrationError

pytestmark = pytest.mark.postgres

LINES = """
    create table raw.lines (o int references raw.orders on delete cascade); insert into raw.lines values (1);
"""
OFF, ON = "alter table raw.orders disable trigger all;", "ALTER TABLE ONLY raw.orders\n ENABLE TRIGGER ALL;"
DELETE = "delete from raw.orders where id = 1;"
READY = "update pg_index set indisready = {} where indrelid = 'raw.orders'::regclass;"


@pytest.mark.parametrize(
    ("sql", "verdict"),
    [
        (OFF + DELETE + ON, "safe"),
        (OFF + ON + DELETE, "silent"),
        ("alter table if exists raw.absent disable trigger all;" + DELETE, "silent"),
        (READY.format("false") + "update raw.orders set note = 'b';" + READY.format("true"), "safe"),
    ],
)
def test_a_cascade_fires_only_while_the_triggers_are_on(project, sql, verdict):
    assert project(LINES, report="select count(*) as n from @lines").simulate(sql).verdict == verdict


def test_only_the_databases_own_tables_can_be_switched(project):
    with pytest.raises(MigrationError, match="must be owner of table pg_authid"):
        project().simulate("alter table pg_authid disable trigger all")
