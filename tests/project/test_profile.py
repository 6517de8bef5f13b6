import json

import pytest

from contract_court.errors import CourtError
from contract_court.project.layout import Layout, read_layout
from contract_court.project.profile import read_profile
from contract_court.settings.schema import Settings

PROFILES = """
shop:
  target: "{{ env_var('SHOP_TARGET', 'dev') }}"
  outputs:
    dev:
      type: duckdb
      path: "data/{{ env_var('SHOP_NAME', 'shop') | lower }}.duckdb"
      settings: {TimeZone: UTC, s3_secret_access_key: "{{ env_var('UNSET') }}"}
      attach: [{path: old.v1.duckdb}, {path: x.db, alias: extra}, {path: "md:x"}, {path: y, type: sqlite}]
    memory: {type: duckdb}
    cloud: {type: snowflake, schema: marts, password: "{{ env_var('UNSET') }}"}
    prod:
      type: postgres
      host: db.example.com
      port: "{{ env_var('SHOP_PORT', 6543) | as_number }}"
      user: reader
      password: "{{ env_var('SHOP_PASSWORD') }}"
      dbname: shop
      sslmode: require
"""


@pytest.fixture
def profile(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    (tmp_path / "profiles.yml").write_text(PROFILES)
    return lambda **settings: read_profile(Layout(tmp_path, "shop", "shop"), Settings(**settings))


def test_a_duckdb_profile_gives_its_file_settings_and_local_attachments(profile, tmp_path, monkeypatch):
    monkeypatch.setenv("SHOP_NAME", "Big")
    found = profile()
    assert found.source == str(tmp_path / "data" / "big.duckdb")
    assert found.settings == {"TimeZone": "UTC"}
    assert found.attachments == {"old": tmp_path / "old.v1.duckdb", "extra": tmp_path / "x.db"}


def test_a_postgres_profile_gives_a_url_that_is_never_printed(profile, monkeypatch):
    monkeypatch.setenv("SHOP_TARGET", "prod")
    monkeypatch.setenv("SHOP_PASSWORD", "p@ss/word")
    assert profile().source == "postgresql://reader:p%40ss%2Fword@db.example.com:6543/shop?sslmode=require"
    assert "word" not in repr(profile())


@pytest.mark.parametrize(
    ("target", "problem"), [("prod", "SHOP_PASSWORD is not set"), ("cloud", "snowflake")]
)
def test_a_profile_that_gives_no_source_says_why_without_failing(profile, target, problem):
    found = profile(target=target)
    assert found.source is None
    assert problem in str(found.problem)
    assert "--source" in str(found.problem)


def test_a_warehouse_profile_gives_a_source_whose_text_has_no_secret(profile, monkeypatch):
    monkeypatch.setenv("UNSET", "hush")
    source = profile(target="cloud").source
    assert (source.adapter, source.output["password"]) == ("snowflake", "hush")
    assert "hush" not in f"{source} {source!r}"


def test_an_in_memory_profile_has_neither_source_nor_problem(profile):
    assert (profile(target="memory").source, profile(target="memory").problem) == (None, None)


def test_a_misspelt_target_gets_a_suggestion(profile):
    with pytest.raises(CourtError, match=r"Did you mean prod\?"):
        profile(target="prd")


def test_the_variable_beats_the_project_which_beats_the_home_folder(profile, tmp_path, monkeypatch):
    for folder, name in (("home/.dbt", "home"), ("named", "named")):
        (tmp_path / folder).mkdir(parents=True)
        (tmp_path / folder / "profiles.yml").write_text(PROFILES.replace("'shop'", repr(name)))
    assert profile().source.endswith("shop.duckdb")
    monkeypatch.setenv("DBT_PROFILES_DIR", "named")
    assert profile().source.endswith("named.duckdb")
    monkeypatch.delenv("DBT_PROFILES_DIR")
    (tmp_path / "profiles.yml").unlink()
    assert profile().source.endswith("home.duckdb")


def test_a_search_path_is_read_as_postgres_reads_it(profile, tmp_path):
    path = """      search_path: '"$user", App,"Mixed, Case", pg_catalog'\n"""
    (tmp_path / "profiles.yml").write_text(PROFILES + path)
    assert profile(target="prod").search_path == ("reader", "app", "Mixed, Case")
    assert profile().search_path == ()


@pytest.mark.parametrize(
    ("version", "exported", "database"),
    [("1.12.0", None, "kept_here"), ("1.12.0", "shell", "shell"), ("1.11.16", None, "shop")],
)
def test_dotenv_counts_where_dbt_loads_it(tmp_path, monkeypatch, version, exported, database):
    root = tmp_path / "analytics"
    (root / "target").mkdir(parents=True)
    (root / "target" / "manifest.json").write_text(json.dumps({"metadata": {"dbt_version": version}}))
    (root / "dbt_project.yml").write_text("name: shop\nprofile: shop")
    (root / "profiles.yml").write_text(PROFILES)
    (tmp_path / ".env").write_text('WHERE=here\nexport SHOP_NAME="kept_${WHERE}" # the database\n')
    if exported:
        monkeypatch.setenv("SHOP_NAME", exported)
    assert read_profile(read_layout(root), Settings()).source == str(root / "data" / f"{database}.duckdb")
