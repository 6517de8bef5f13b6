import pytest

from contract_court.errors import CourtError, MigrationError
from contract_court.migrations.folder import change_name, discover, find_folder, require_one_folder
from contract_court.migrations.history import read_history
from contract_court.migrations.read import read_change
from tests.support.migrations import write

KNEX = "exports.up = (knex) => knex.schema.dropTable('sales');"
CHANGESET = {"id": "1", "author": "a"}
# A file, its text, its tool's history table, and the row that records it.
FORMS = [
    (
        "log.xml",
        '<databaseChangeLog xmlns="urn:x"><changeSet id="1" author="a"/></databaseChangeLog>',
        "databasechangelog",
        {**CHANGESET, "filename": "db/log.xml"},
    ),
    (
        "log.yaml",
        "databaseChangeLog:\n- logicalFilePath: old\n- changeSet: {id: 1, author: a}",
        "databasechangelog",
        {**CHANGESET, "filename": "old"},
    ),
    (
        "log.json",
        '{"databaseChangeLog": [{"changeSet": {"id": 1, "author": "a"}}]}',
        "databasechangelog",
        {**CHANGESET, "filename": "log.json"},
    ),
    ("20260101_x.rb", "class X < ActiveRecord::Migration[8.0]", "schema_migrations", {"version": "20260101"}),
    ("20260101_x.exs", "use Ecto.Migration", "schema_migrations", {"version": 20260101}),
    ("drop_sales.js", KNEX, "knex_migrations", {"name": "drop_sales.js"}),
    ("1_x.ts", "export async function up() {}", "SequelizeMeta", {"name": "1_x.js"}),
    ("1_x.cjs", KNEX, "pgmigrations", {"name": "1_x"}),
    ("17-X.ts", "async up(runner) {}", "migrations", {"id": 1, "timestamp": 17, "name": "X17"}),
    ("V2__X.java", "", "flyway_schema_history", {"version": "2", "script": "db.migration.V2__X"}),
    ("R__X.java", "", "flyway_schema_history", {"script": "db.migration.R__X", "checksum": None}),
    ("00002_x.go", "goose.AddMigrationContext(up, down)", "goose_db_version", {"version_id": 2}),
    ("2026_01_01_x.php", "", "migrations", {"migration": "2026_01_01_x", "batch": 1}),
    ("20260101_X.cs", "", "__EFMigrationsHistory", {"migrationid": "20260101_X"}),
    ("3_x/up.yaml", "", "schema_migrations", {"version": 3}),
    ("003_x.sql.j2", "", "schema_migrations", {"version": 3}),
]


@pytest.mark.parametrize(("name", "text", "table", "row"), FORMS, ids=[form[0] for form in FORMS])
def test_a_migration_that_is_not_read_is_pending_until_its_table_has_it(tmp_path, name, text, table, row):
    (path,) = write(tmp_path, {name: text})
    assert read_history(discover(tmp_path), None, {table: []}).pending == (path,)
    with pytest.raises(MigrationError, match=r"does not read.*--waive") as raised:
        read_change(path)
    assert raised.value.file == path
    assert list(read_history([path], None, {table: [row]}).applied) == [change_name(path)]
    assert read_history([path], path.name, {}).pending == ()


def test_support_files_are_no_migrations(tmp_path):
    names = [
        "README",
        "001_notes.md",
        "V1__a.sql.conf",
        "1_a.sql.bak",
        "1_a.d.ts",
        "1_a.js.map",
        "1_a_test.go",
    ]
    names += ["1_X.Designer.cs", "meta/0000_snapshot.json", "meta/_journal.json", "atlas.sum", "embed.go"]
    names += ["script.py.mako", "__pycache__/1_a.pyc", "node_modules/x/1.js", "1_rows.csv", "U1__X.java"]
    (tmp_path / "changesets").mkdir()
    master = '<databaseChangeLog><includeAll path="changesets"/></databaseChangeLog>'
    write(
        tmp_path, {**dict.fromkeys(names, ""), "1-master.xml": master, "knexfile.js": "module.exports = {}"}
    )
    assert discover(tmp_path) == []


def test_flyways_java_migrations_are_found_beside_its_sql(tmp_path):
    names = ["resources/db/migration/V1__a.sql", "java/db/migration/V2__B.java"]
    paths = write(tmp_path / "src/main", dict.fromkeys([*names, "resources/db/migration/V3__c.sql"], ""))
    assert discover(find_folder(tmp_path)) == paths
    require_one_folder(tmp_path)


def test_a_second_usual_folder_is_not_passed_over(tmp_path):
    write(tmp_path, {"migrations/1_a.sql": "", "db/migrate/README.md": ""})
    require_one_folder(tmp_path)
    write(tmp_path, {"db/migrate/2_b.rb": ""})
    with pytest.raises(CourtError, match=r"db/migrate: .*left out.*Set `migrations`"):
        require_one_folder(tmp_path)


def django(**lists):
    body = "".join(f"    {name} = {value!r}\n" for name, value in lists.items())
    return (
        f"from django.db import migrations\nclass Migration(migrations.Migration):\n{body}    operations = []"
    )


def test_djangos_apps_are_read_in_the_order_of_their_dependencies(tmp_path):
    files = {
        "users/migrations/0001_initial.py": django(),
        "billing/migrations/0001_initial.py": django(dependencies=[("users", "0001_initial")]),
        "billing/migrations/0001_squashed.py": django(replaces=[("pay", "0001_initial")]),
        "billing/migrations/0002_drop.py": django(dependencies=[("pay", "0001_initial")]),
        "billing/apps.py": "class Config(AppConfig):\n    label = 'pay'\n",
    }
    write(tmp_path, {**files, "manage.py": "", "models/revenue.sql": "", "users/migrations/__init__.py": ""})
    paths = discover(find_folder(tmp_path))
    names = [change_name(path) for path in paths if "squashed" not in path.name]
    assert names == ["users.0001_initial", "pay.0001_initial", "pay.0002_drop"]
    rows = [{"app": "pay", "name": "0001_initial"}, {"app": "auth", "name": "0002_drop"}]
    assert set(read_history(paths, None, {"django_migrations": rows}).applied) == {
        "pay.0001_initial",
        "pay.0001_squashed",
    }
    with pytest.raises(MigrationError, match="sqlmigrate"):
        read_change(paths[0])
