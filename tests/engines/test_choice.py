import sys

import pytest

from contract_court.engines.choice import choose_engine
from contract_court.errors import CourtError
from contract_court.settings.schema import Settings


@pytest.mark.parametrize(
    ("source", "version", "cause"),
    [
        ("mysql://me:hush@127.0.0.1/app", None, "A mysql:// URL is not a source"),
        ("orders.parquet", None, "One file is not a source"),
        ("warehouse.duckdb", 3, "Only a folder of Delta tables has versions"),
    ],
)
def test_what_is_no_source_is_refused(source, version, cause):
    with pytest.raises(CourtError, match=cause) as raised:
        choose_engine(Settings(source_version=version), source)
    assert "hush" not in str(raised.value)


@pytest.mark.parametrize(
    ("extra", "module", "engine", "source"),
    [
        ("spark", "spark.sandbox", "spark", None),
        ("postgres", "sources.postgres", "duckdb", "postgres://db/app"),
    ],
)
def test_a_missing_extra_is_named(monkeypatch, extra, module, engine, source):
    monkeypatch.setitem(sys.modules, f"contract_court.engines.{module}", None)
    with pytest.raises(CourtError, match=rf'pip install "\.\[{extra}\]"'):
        choose_engine(Settings(engine=engine), source)
