"""`migrate_command`, with the real Alembic and the real Django."""

import json
import os
import shlex
import subprocess
import sys
from textwrap import dedent, indent

import pytest

from contract_court import Court
from contract_court.errors import CourtError, MigrationError
from tests.support.projects import statuses

pytestmark = pytest.mark.postgres

PYTHON = shlex.quote(sys.executable)
ALEMBIC = f"{PYTHON} -m alembic upgrade {{change}}"
DJANGO = f"{PYTHON} manage.py migrate {{change}}"
ENV = """
import os
from alembic import context
from sqlalchemy import create_engine

with create_engine({url}).connect() as connection:
    context.configure(connection=connection)
    with context.begin_transaction():
        context.run_migrations()
"""
REVISION = """\
import sqlalchemy as sa
from alembic import op
from sqlalchemy import orm

revision = {revision!r}
down_revision = {parent!r}


@orm.registry().mapped
class Order:
    __table__ = sa.Table(
        "orders", sa.MetaData(), sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("total", sa.Integer), sa.Column("note", sa.Text), schema="raw",
    )


def upgrade():
{body}
"""
IN_ORM = """
session = orm.Session(bind=op.get_bind())
for order in session.query(Order).order_by(Order.id):
    if order.total > 2000:
        {}
session.flush()
"""
TO_DOLLARS = IN_ORM.format("order.total //= 100")
ANNOTATE = IN_ORM.format("order.note = 'large'")
RENAME = """
if op.get_bind().dialect.name == "postgresql":
    op.alter_column("orders", "total", new_column_name="cents", schema="raw")
"""
SETTINGS = """
import os
SECRET_KEY = "test"
INSTALLED_APPS = ["django.contrib.contenttypes", "store"]
DATABASES = {"default": {"ENGINE": "django.db.backends.postgresql", "NAME": os.environ["PGDATABASE"]}}
"""
MANAGE = """
import os
from django.core.management import execute_from_command_line
os.environ["DJANGO_SETTINGS_MODULE"] = "settings"
execute_from_command_line()
"""
OPERATION = """
from django.db import migrations, models
{code}

class Migration(migrations.Migration):
    dependencies = {dependencies}
    operations = [{operation}]
"""
CREATE = """migrations.CreateModel("Sale", [
    ("id", models.AutoField(primary_key=True)), ("total", models.IntegerField())
])"""
DISCOUNT = """
def discount(apps, schema_editor):
    for sale in apps.get_model("store", "Sale").objects.filter(total__gt={}):
        sale.total -= 100
        sale.save()
"""
ADD_FIELD = 'migrations.AddField("sale", "note", models.TextField(null=True))'


def configure(shop, **settings):
    (shop.root / "court.yml").write_text(json.dumps({"scratch_url": shop.scratch, **settings}))


def revision(shop, name, parent, body):
    text = REVISION.format(revision=name, parent=parent, body=indent(dedent(body).strip(), "    "))
    return shop.write(text, f"versions/{name}_step.py")


def measure(shop, file, **settings):
    simulator = shop.simulator(**settings)
    return simulator.measure(simulator.read(file))


def rules(shop, **options):
    answer = Court.open(shop.root).check(**options)
    return {each.change: [v.rule.value for v in each.violations] for each in answer.judgements}


@pytest.fixture
def alembic(project):
    shop = project("create table alembic_version (version_num varchar(32) primary key);")
    shop.database.run("insert into alembic_version values ('a1')")
    (shop.root / "alembic.ini").write_text("[alembic]\nscript_location = migrations\n")
    shop.write(ENV.format(url='os.environ["DATABASE_URL"]'), "env.py")
    revision(shop, "a1", None, "raise SystemExit('it has been applied')")
    configure(shop, migrate_command=ALEMBIC)
    return shop


@pytest.fixture
def django(project):
    from psycopg.conninfo import conninfo_to_dict

    shop = project(revenue="select sum(total) as total from @store_sale")
    (shop.root / "settings.py").write_text(SETTINGS)
    (shop.root / "manage.py").write_text(MANAGE)
    operation(shop, "0001_initial", CREATE, after=None)
    parts = conninfo_to_dict(shop.database.url)
    parts["database"] = parts.pop("dbname")
    real = {f"PG{name.upper()}": value for name, value in parts.items()} | {"PGOPTIONS": "-c search_path=raw"}
    subprocess.run([sys.executable, "manage.py", "migrate", "-v0"], cwd=shop.root, env=real, check=True)
    shop.database.run("insert into raw.store_sale (total) values (1000), (3000)")
    configure(shop, migrate_command=DJANGO)
    return shop


def operation(shop, name, text, code="", after="0001_initial"):
    file = shop.root / "store" / "migrations" / f"{name}.py"
    file.parent.mkdir(parents=True, exist_ok=True)
    (file.parent / "__init__.py").touch()
    file.write_text(
        OPERATION.format(code=code, operation=text, dependencies=[("store", after)] * bool(after))
    )
    return file


def test_a_revision_with_an_if_and_an_orm_query_is_measured_and_the_source_stays(alembic, monkeypatch):
    monkeypatch.setenv("DATABASE_URL", alembic.database.url)
    measurement = measure(alembic, revision(alembic, "b2", "a1", TO_DOLLARS))
    assert measurement.verdict == "silent"
    assert [(e.kind.value, e.subject) for e in measurement.effects] == [("rewritten", "raw.orders.total")]
    assert alembic.database.run("select sum(total), min(version_num) from raw.orders, alembic_version") == [
        (4000, "a1")
    ]


def test_a_rename_in_code_is_followed(alembic):
    measurement = measure(alembic, revision(alembic, "b2", "a1", RENAME))
    assert statuses(measurement) == {"revenue": ("broken", "unchanged")}


def test_a_revision_is_not_blamed_for_the_pending_one_before_it(alembic):
    revision(alembic, "b2", "a1", TO_DOLLARS)
    measurement = measure(alembic, revision(alembic, "c3", "b2", IN_ORM.format("pass")))
    assert (measurement.verdict, measurement.effects) == ("safe", ())
    assert "on top of the pending b2_step" in " ".join(measurement.notes)


def test_a_command_that_applies_everything_says_so(alembic):
    first = revision(alembic, "b2", "a1", ANNOTATE)
    revision(alembic, "c3", "b2", TO_DOLLARS)
    measurement = measure(alembic, first, migrate_command=ALEMBIC.format(change="head"))
    assert measurement.verdict == "silent"
    assert "also applied c3_step" in " ".join(measurement.notes)


def test_code_that_reads_test_rows_may_write_any_of_them(alembic):
    file = revision(alembic, "b2", "a1", ANNOTATE)
    assert measure(alembic, file).verdict == "safe"
    assert [spot.kind for spot in measure(alembic, file, data="fixture").blind_spots] == ["fixture"]


def test_a_failure_has_postgress_message_and_the_line_but_no_row(alembic):
    file = revision(alembic, "b2", "a1", "if op:\n    op.execute('update raw.orders set id = 31337')")
    with pytest.raises(MigrationError, match="duplicate key value violates") as raised:
        measure(alembic, file)
    assert (raised.value.line, "31337" in str(raised.value)) == (19, False)


def test_a_tool_with_the_sources_address_in_its_code_is_refused_there(alembic):
    alembic.write(ENV.format(url=repr(alembic.database.url)), "env.py")
    with pytest.raises(MigrationError, match="another server than the scratch one"):
        measure(alembic, revision(alembic, "b2", "a1", TO_DOLLARS))
    assert alembic.database.run("select sum(total) from raw.orders") == [(4000,)]


def test_no_advance_is_unchecked_and_its_waiver_ends_with_an_edit(alembic):
    configure(alembic, migrate_command=f"{PYTHON} -c pass")
    file = revision(alembic, "b2", "a1", ANNOTATE)
    assert rules(alembic) == {"b2_step": ["unchecked"]}
    Court.open(alembic.root).rule(file, by="Ada", reason="It only writes a note.", waive=True)
    assert rules(alembic) == {"b2_step": []}
    revision(alembic, "b2", "a1", TO_DOLLARS)
    assert rules(alembic) == {"b2_step": ["unchecked"]}


def test_a_contract_on_what_code_deletes_does_not_cover_other_code(alembic):
    delete = IN_ORM.format("session.delete(order)")
    Court.open(alembic.root).negotiate(revision(alembic, "b2", "a1", delete))
    (retire,) = alembic.root.glob("contracts/**/*.retire.sql")
    assert "b2_step itself" in retire.read_text()
    assert "no-contract" not in rules(alembic)["b2_step"]
    revision(alembic, "b2", "a1", delete.replace(">", "<"))
    assert "no-contract" in rules(alembic)["b2_step"]


def test_the_base_branchs_command_runs(alembic):
    for words in ("init -q", "add -A", "-c user.name=t -c user.email=t@example.com commit -qm base"):
        subprocess.run(["git", *words.split()], cwd=alembic.root, check=True)
    revision(alembic, "b2", "a1", TO_DOLLARS)
    configure(alembic, migrate_command=ALEMBIC.replace("upgrade", "stamp"))
    assert rules(alembic, base="HEAD")["b2_step"] == ["no-contract", "silent-change"]


def test_the_command_gets_none_of_the_real_variables(alembic, monkeypatch):
    url = alembic.database.url
    real = {"PGAPPNAME": "live", "DB_PASSWORD": "live", "REPLICA": url, "CONTRACT_COURT_LLM_KEY": "live"}
    for name, value in {**real, "DATABASE_URL": url, "SECRET_KEY": "kept"}.items():
        monkeypatch.setenv(name, value)
    script = "import json, os; json.dump(dict(os.environ), open('seen.json', 'w'))"
    with pytest.raises(MigrationError, match="does not record"):
        measure(alembic, revision(alembic, "b2", "a1", ANNOTATE), migrate_command=f'{PYTHON} -c "{script}"')
    seen = json.loads((alembic.root / "seen.json").read_text())
    assert (real.keys() & seen.keys(), seen["SECRET_KEY"]) == (set(), "kept")
    assert seen["PGDATABASE"].startswith("contract_court_")
    assert seen["PGDATABASE"] in seen["DATABASE_URL"]


def test_a_command_that_hangs_is_ended(alembic):
    command = "sh -c 'echo $$ >pid; exec sleep 60'"
    with pytest.raises(MigrationError, match="ran longer than 2 s"):
        measure(alembic, revision(alembic, "b2", "a1", ANNOTATE), migrate_command=command, query_seconds=2)
    with pytest.raises(ProcessLookupError):
        os.kill(int((alembic.root / "pid").read_text()), 0)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"migrate_command": "./absent upgrade"}, "can't start ./absent"),
        ({"migrate_command": "alembic 'upgrade"}, "can't be split into words"),
        ({"engine": "duckdb"}, "only in a rehearsal on Postgres"),
    ],
)
def test_a_command_that_cannot_run_is_an_error(alembic, settings, message):
    with pytest.raises(CourtError, match=message):
        measure(alembic, revision(alembic, "b2", "a1", ANNOTATE), **settings)


def test_a_copy_outside_the_folder_is_not_taken_for_the_folders_file(alembic):
    copy = alembic.root / "draft.py"
    copy.write_text(revision(alembic, "b2", "a1", TO_DOLLARS).read_text())
    revision(alembic, "b2", "a1", ANNOTATE)
    with pytest.raises(MigrationError, match="not among the migrations"):
        measure(alembic, copy)


def test_djangos_pending_run_python_is_found_and_blocked(django):
    operation(django, "0002_discount", "migrations.RunPython(discount)", DISCOUNT.format(2000))
    assert rules(django) == {"store.0002_discount": ["no-contract", "silent-change"]}
    assert django.database.run("select sum(total) from raw.store_sale") == [(4000,)]


def test_on_an_empty_table_djangos_new_field_is_safe_and_its_run_python_is_not(django):
    django.database.run("truncate raw.store_sale")
    assert measure(django, operation(django, "0002_step", ADD_FIELD)).verdict == "safe"
    file = operation(django, "0002_step", "migrations.RunPython(discount)", DISCOUNT.format(9000))
    assert [spot.kind for spot in measure(django, file).blind_spots] == ["no-rows"]
