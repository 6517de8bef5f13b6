"""What `migrate_command` is given, and what is known of code without running it."""

import pytest

from contract_court.errors import MigrationError
from contract_court.migrations.change import MigrateCommand
from contract_court.migrations.command import command_words, may_write_rows, tables_named_in
from tests.support.projects import make_project, simulator_for

DJANGO = "from django.db import migrations\nclass Migration(migrations.Migration):\n    operations = {}\n"


def write(root, name, text):
    (root / name).parent.mkdir(parents=True, exist_ok=True)
    (root / name).write_text(text)
    return root / name


@pytest.mark.parametrize(
    ("name", "text", "command", "words"),
    [
        ("versions/add.py", "revision = 'ab 12'", "alembic upgrade {change}", ["upgrade", "ab 12"]),
        ("shop/migrations/0002_x.py", DJANGO.format([]), "m migrate {change}", ["migrate", "shop", "0002_x"]),
        ("V2_1__Fill.java", "", "flyway -target={change} 'a b'", ["-target=2.1", "a b"]),
        ("20240101_x.js", "exports.up = 1", "knex migrate:up {change}", ["migrate:up", "20240101_x.js"]),
    ],
)
def test_the_placeholder_is_what_the_tool_calls_the_file(tmp_path, name, text, command, words):
    assert command_words(MigrateCommand(command, tmp_path), write(tmp_path, name, text))[1:] == words


@pytest.mark.parametrize(
    ("operations", "writes"),
    [
        ("[migrations.AddField('a', 'b', None), migrations.AddIndex('a', None)]", False),
        ("[migrations.AlterField('a', 'b', None)]", True),
        ("[migrations.RunSQL('delete from a')]", True),
        ("[ours.AddField('a', 'b', None)]", True),
        ("[]\n    operations += STEPS", True),
        ("[*STEPS]", True),
        ("[]\n    def apply(self): pass", True),
    ],
)
def test_only_djangos_own_schema_operations_are_known_to_write_no_rows(tmp_path, operations, writes):
    assert may_write_rows(write(tmp_path, "shop/migrations/0002_x.py", DJANGO.format(operations))) is writes


def test_a_models_name_stands_for_its_table(tmp_path):
    file = write(tmp_path, "x.py", "for line in OrderLine.all(): line.category.address_set.delete()")
    meant = {"order_lines", "shop_orderline", "categories", "addresses"}
    assert tables_named_in(file, [*meant, "orders", "shop_refund"]) == meant


def test_without_postgres_code_is_never_taken_for_an_empty_migration(tmp_path):
    root = make_project(tmp_path, "create table raw.t (n int)", {"m": "from {{ source('raw', 't') }}"})
    simulator = simulator_for(root, migrate_command="python manage.py migrate")
    change = simulator.read(write(root, "shop/migrations/0002_x.py", DJANGO.format("[STEP]")))
    with pytest.raises(MigrationError, match="only in a rehearsal on Postgres"):
        simulator.measure(change)
