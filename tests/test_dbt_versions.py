"""Real dbt of three releases, each in an environment that has nothing of ours."""

import os
import shutil
import subprocess
import sys
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import pytest

from contract_court.errors import CourtError
from contract_court.migrations.read import change_from_sql
from contract_court.project.load import load_project
from contract_court.settings.schema import Settings
from contract_court.simulation.simulator import Simulator
from tests.support.projects import finding, statuses

pytestmark = pytest.mark.dbt_versions

ENVIRONMENTS = Path(__file__).parents[1] / ".court" / "dbt-versions"
PACKAGES = {
    "1.8": ("dbt-core==1.8.10", "dbt-duckdb==1.8.4", "duckdb==1.1.3"),
    "1.11": ("dbt-core==1.11.16", "dbt-duckdb==1.12.0"),
    # Later releases of the parser download a binary while they build.
    "1.12": ("dbt-core==1.12.0", "dbt-core-experimental-parser==2.0.0a4", "dbt-duckdb==1.12.0"),
}
SOURCE = """
    create schema raw;
    create table raw.sales as from (values (1, 1999), (2, 250)) t(id, cents);
    create table raw.shops as from (values (1, 2), (2, 3)) t(shop, rate);
"""
PROJECT = """
name: shop
profile: shop
on-run-start: ["create or replace macro doubled(x) as x * 2"]
models:
  shop:
    +materialized: table
    +enabled: "{{ env_var('SHOP_ON', 'True') | as_bool }}"
"""
SOURCES = """
sources:
  - name: raw
    meta: {since: 2024-01-31}
    tables:
      - name: sales
        columns:
          - name: id
            tests: [unique]
      - name: shops
models:
  - name: revenue
    columns:
      - name: amount
        tests: [not_null]
"""
FILES = {
    "dbt_project.yml": PROJECT + "vars: {divisor: 100}\n",
    "profiles.yml": "shop: {target: dev, outputs: {dev: {type: duckdb, "
    "path: \"{{ env_var('SHOP_FILE', 'shop') }}.duckdb\"}}}\n",
    "models/sources.yml": SOURCES,
    "models/ledger.sql": "{{ config(materialized='incremental') }} select id, cents "
    "from {{ source('raw', 'sales') }} "
    "{% if is_incremental() %} where id > (select max(id) from {{ this }}) {% endif %}\n",
    "models/revenue.sql": "-- in dollars\nselect sum(cents) / {{ var('divisor') }} as amount, "
    "'{{ env_var('SHOP_REGION', 'all') }}' as region from {{ ref('ledger') }}\n",
    "models/listed.sql": "select {% for c in adapter.get_columns_in_relation(source('raw', 'shops')) "
    "if c.name != 'note' %}{{ c.name }}, {% endfor %} doubled(1) as two from {{ source('raw', 'shops') }}\n",
    "models/pruned.sql": "{{ config(post_hook='delete from {{ this }} where rate > 2') }} "
    "select shop, rate from {{ source('raw', 'shops') }}\n",
    "models/drawn.py": "import random\n\ndef model(dbt, session):\n"
    "    return dbt.source('raw', 'shops').project(f'shop, {random.random()} as draw')\n",
    "models/off.sql": "{{ config(enabled=false) }} select 1 as one\n",
    "snapshots/history.sql": "{% snapshot history %}{{ config(target_schema='main', unique_key='id', "
    "strategy='check', check_cols=['cents']) }} select id, cents from {{ source('raw', 'sales') }}"
    "{% endsnapshot %}\n",
    "seeds/regions.csv": "name,size\nnorth  east,1\n",
    "seeds/large.csv": "id,padding\n" + f"1,{'x' * 1000}\n" * 1100,
    "models/sized.sql": "select count(*) as entries from {{ ref('large') }}\n",
    "tests/positive.sql": "select * from {{ ref('revenue') }} where amount < 0\n",
}
SINCE_1_12 = {
    "dbt_project.yml": PROJECT + "flags: {allow_jinja_file_extensions: true}\n",
    "vars.yml": "vars:\n  divisor: 100\n",
    ".env": "SHOP_FILE=named_in_dotenv\n",
    "models/templated.sql.j2": "select count(*) as sales from {{ source('raw', 'sales') }}\n",
}


def run(*command, cwd=None):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.fixture(scope="module", params=PACKAGES)
def version(request):
    return request.param


@pytest.fixture(scope="module")
def programs(version):
    folder = ENVIRONMENTS / version
    uv = (sys.executable, "-m", "uv", "--quiet")
    run(*uv, "venv", "--allow-existing", "--python", sys.executable, folder)
    run(*uv, "pip", "install", "--compile-bytecode", "--python", folder / "bin/python", *PACKAGES[version])
    return folder / "bin"


@pytest.fixture(scope="module")
def compiled(version, programs, tmp_path_factory):
    """A fresh checkout after a plain `dbt compile`, on a warehouse that production has built."""
    root = tmp_path_factory.mktemp("shop")
    for name, text in (FILES | SINCE_1_12 if version == "1.12" else FILES).items():
        (root / name).parent.mkdir(exist_ok=True)
        (root / name).write_text(text)
    file = "named_in_dotenv.duckdb" if version == "1.12" else "shop.duckdb"
    run(programs / "python", "-c", f"import duckdb; duckdb.connect({file!r}).execute({SOURCE!r})", cwd=root)
    run(programs / "dbt", "build", "--exclude", "large+", cwd=root)
    shutil.rmtree(root / "target")
    run(programs / "dbt", "compile", cwd=root)
    return root


@pytest.fixture
def checkout(compiled, tmp_path):
    """The same files with new times, as another job would have them."""
    return shutil.copytree(compiled, tmp_path / "checkout", copy_function=shutil.copyfile)


def measure(root, sql, **settings):
    settings = replace(Settings(project_dir=root, cache=False), **settings)
    return Simulator(settings, datetime(2026, 6, 1, tzinfo=UTC)).measure(change_from_sql("change", sql))


def contents(root):
    return {file: file.read_bytes() for file in root.rglob("*") if file.is_file()}


def edit(file, old, new):
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


def test_a_plain_compile_gives_verdicts_and_nothing_is_written(checkout):
    before = contents(checkout)
    assert measure(checkout, "alter table raw.sales add column note text").verdict == "safe"
    harmed = measure(checkout, "update raw.sales set cents = cents * 100")
    assert harmed.verdict == "silent"
    assert finding(harmed, "revenue").patched_pass.diff.columns[0].ratio == pytest.approx(100)
    assert contents(checkout) == before


def test_their_own_dbt_builds_what_only_dbt_can(compiled, programs, monkeypatch):
    monkeypatch.setenv("PATH", f"{programs}{os.pathsep}{os.environ['PATH']}")
    before = contents(compiled)
    sql = "alter table raw.shops add column note text; update raw.shops set rate = 1 where shop = 2"
    measurement = measure(compiled, sql, with_dbt=True)
    found = [statuses(measurement)[name][0] for name in ("listed", "pruned", "drawn")]
    assert found == ["changed", "changed", "unchanged"]
    assert not finding(measurement, "listed").broken_pass.diff.added
    assert (finding(measurement, "pruned").rows_before, finding(measurement, "pruned").broken_pass.rows) == (
        1,
        2,
    )
    assert contents(compiled) == before


@pytest.mark.parametrize(
    ("path", "old", "new"),
    [
        ("models/sources.yml", "- name: shops", "- {name: shops, identifier: stores}"),
        ("models/sources.yml", "      - name: shops", "          - name: shops"),
        ("models/revenue.sql", "dollars\n", "dollars "),
        ("models/off.sql", "false", "true"),
        ("seeds/regions.csv", "north  east", "north east"),
        ("snapshots/history.sql", "id, cents", "id, 0 as cents"),
        ("tests/positive.sql", "< 0", "< 100"),
    ],
)
def test_an_edit_makes_it_stale_even_of_white_space_alone(checkout, path, old, new):
    edit(checkout / path, old, new)
    with pytest.raises(CourtError, match=f"stale: {path} has changed"):
        load_project(Settings(project_dir=checkout))


def test_an_edit_to_a_seed_too_large_for_a_digest_counts_against_the_deployed_state(compiled, tmp_path):
    root = shutil.copytree(compiled, tmp_path / "copy")
    sql, state = "alter table raw.sales add column note text", compiled / "target"
    assert measure(root, sql, state=state).verdict == "safe"
    edit(root / "seeds/large.csv", "1,", "2,")
    assert measure(root, sql).verdict == "safe"
    spots = measure(root, sql, state=state).blind_spots
    assert [(spot.kind, spot.reports) for spot in spots] == [("edited-seed", ("sized",))]


@pytest.mark.parametrize(("name", "value"), [("SHOP_REGION", "a-secret"), ("SHOP_ON", "False")])
def test_a_changed_environment_variable_makes_it_stale(checkout, monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    with pytest.raises(CourtError, match=f"stale: the environment variable {name} has changed") as caught:
        load_project(Settings(project_dir=checkout))
    assert "a-secret" not in str(caught.value)


@pytest.mark.parametrize("record", [None, b"\x83\xa5nodes"])
def test_without_the_parse_record_only_files_older_than_the_manifest_pass(compiled, tmp_path, record):
    root = shutil.copytree(compiled, tmp_path / "copy")
    (root / "target/partial_parse.msgpack").unlink()
    if record:
        (root / "target/partial_parse.msgpack").write_bytes(record)
    assert load_project(Settings(project_dir=root)).models
    edit(root / "models/sources.yml", "shops", "stores")
    with pytest.raises(CourtError, match=r"stale: models/sources.yml is newer.*partial_parse.msgpack"):
        load_project(Settings(project_dir=root))


@pytest.mark.parametrize(
    ("path", "text", "message"),
    [
        ("vars.yml", "vars: {divisor: 1}", "vars.yml has changed"),
        ("vars.yml", None, "vars.yml is gone"),
        ("models/templated.sql.j2", "select 1", "models/templated.sql.j2 has changed"),
        ("models/fresh.sql.j2", "select 1", "models/fresh.sql.j2 is new"),
        (".env", "SHOP_REGION=north", "the environment variable SHOP_REGION has changed"),
    ],
)
def test_the_files_of_1_12_count_from_that_release_on(checkout, version, path, text, message):
    if text is None:
        (checkout / path).unlink(missing_ok=True)
    else:
        (checkout / path).write_text(text)
    if version == "1.12":
        with pytest.raises(CourtError, match=f"stale: {message}"):
            load_project(Settings(project_dir=checkout))
    else:
        assert load_project(Settings(project_dir=checkout)).models
