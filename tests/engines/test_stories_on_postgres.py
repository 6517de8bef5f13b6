"""Our statuses against those from really applying each migration in Postgres and running real dbt."""

import json
import shutil
from collections import Counter
from urllib.parse import urlsplit

import pytest

from contract_court.reporting.render import render
from tests.support.dbt import dbt
from tests.support.postgres import READER_PASSWORD, new_database
from tests.support.projects import simulate, simulator_for, statuses
from tests.support.stories import STORIES, example_for

pytestmark = pytest.mark.postgres

ENGINES = ("postgres", "duckdb")
# The fix for each rename: the file, the text as it stands, and the text that follows the rename.
PATCHES = {
    "001_amount_in_dollars.sql": ("stg_subscriptions", "amount_cents", "amount"),
    "002_rename_country.sql": ("stg_customers", "country,", "country_code as country,"),
    "mixed_case.sql": ("stg_customers", "country,", '"Country" as country,'),
}
# What only Postgres's own rules decide.
MORE = {
    "integer_division.sql": "update raw.subscriptions set amount_cents = amount_cents / 1000 * 1000;",
    "mixed_case.sql": 'alter table raw.customers rename column country to "Country";',
}


@pytest.fixture(scope="module")
def database():
    with new_database() as database:
        yield database


@pytest.fixture(scope="module")
def project(database, tmp_path_factory):
    url = urlsplit(database.url)
    project = example_for(
        tmp_path_factory.mktemp("postgres") / "example",
        type="postgres",
        host=url.hostname,
        port=url.port,
        user=url.username,
        password=url.password,
        dbname=database.name,
    )
    dbt(project, "build", "--full-refresh")
    database.grant_select("raw")
    for name, sql in MORE.items():
        (project / name).write_text(sql)
    return project


def rows_by_model(database):
    names = database.run("SELECT table_name FROM information_schema.tables WHERE table_schema = 'analytics'")
    return {name: Counter(database.run(f"SELECT * FROM analytics.{name}")) for (name,) in names}


@pytest.fixture(scope="module")
def baseline(project, database):
    return rows_by_model(database)


@pytest.fixture
def really(project, database, baseline, tmp_path):
    """Apply a migration, and give the statuses that dbt gets with the models as they stand and patched."""
    copy = shutil.copytree(project, tmp_path / "copy")

    def build():
        dbt(copy, "build", "--resource-type", "model", "--resource-type", "snapshot", check=False)
        results = json.loads((copy / "target/run_results.json").read_text())["results"]
        assert len(results) == len(baseline)
        built = rows_by_model(database)
        database.run("DROP SCHEMA analytics CASCADE")
        return {
            name: "broken" if name not in built else "unchanged" if built[name] == rows else "changed"
            for name, rows in baseline.items()
        }

    def really(file):
        database.run(file.read_text())
        broken = patched = build()
        if file.name in PATCHES:
            model, old, new = PATCHES[file.name]
            path = copy / f"models/staging/{model}.sql"
            path.write_text(path.read_text().replace(old, new))
            patched = build()
        return {name: (broken[name], patched[name]) for name in baseline}

    tables = [name for (name,) in database.run("SELECT tablename FROM pg_tables WHERE schemaname = 'raw'")]
    # Postgres refuses to retype or drop a column that a view reads, so the models go first.
    database.run("DROP SCHEMA IF EXISTS analytics CASCADE; CREATE SCHEMA kept")
    database.run("".join(f"CREATE TABLE kept.{name} AS TABLE raw.{name};" for name in tables))
    yield really
    database.run("DROP SCHEMA raw CASCADE; ALTER SCHEMA kept RENAME TO raw")
    database.grant_select("raw")


@pytest.mark.parametrize("story", [*(f"migrations/{name}" for name in STORIES), *MORE])
def test_our_statuses_are_those_of_real_postgres_and_dbt(project, database, really, story):
    simulators = [simulator_for(project, source=database.reader_url, engine=engine) for engine in ENGINES]
    ours = [statuses(simulator.measure(simulator.read(project / story))) for simulator in simulators]
    assert ours == [really(project / story)] * len(ENGINES)


@pytest.mark.parametrize(("engine", "translated"), [("postgres", None), ("duckdb", "postgres")])
def test_the_profile_supplies_the_source_and_its_password_stays_out_of_every_result(
    project, database, engine, translated
):
    measurement = simulate(project, "alter table raw.subscriptions drop column seats cascade", engine=engine)
    assert (measurement.verdict.value, measurement.transpiled_from) == ("breaks", translated)
    written = [render(measurement, form) for form in ("text", "json", "markdown", "html")]
    written += [path.read_text("latin-1") for path in (project / ".court").rglob("*") if path.is_file()]
    for password in (urlsplit(database.url).password, READER_PASSWORD):
        assert not any(password in text for text in [*written, repr(measurement)])
