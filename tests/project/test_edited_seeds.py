import hashlib
import json
import shutil

import pytest

from tests.support.projects import make_project, simulate, statuses

CSV = "id,rate\n1,2\n"
MODELS = {
    "rated": "select sum(rate) as rate from {{ source('raw', 'rates') }}",
    "aside": "select n from {{ source('raw', 't') }}",
}


def compile_seed(root, text, checksum=None, **config):
    (root / "rates.csv").write_bytes(text.encode())
    file = root / "target/manifest.json"
    document = json.loads(file.read_text())
    document["nodes"]["seed.shop.rates"] = {
        "database": "shop",
        "schema": "raw",
        "original_file_path": "rates.csv",
        "checksum": {"checksum": checksum or hashlib.sha256(text.strip().encode()).hexdigest()},
        "config": config,
    }
    file.write_text(json.dumps(document))


@pytest.mark.parametrize(
    ("deployed", "current", "is_hidden"),
    [
        ({}, {}, False),
        ({}, {"text": CSV.replace("\n", "\r\n")}, False),
        ({}, {"text": CSV + "2,200\n"}, True),
        ({}, {"column_types": {"rate": "text"}}, True),
        ({"checksum": "rates.csv"}, {"checksum": "rates.csv"}, True),
    ],
)
def test_the_readers_of_a_seed_that_may_differ_from_the_deployed_one_are_unmeasured(
    tmp_path, deployed, current, is_hidden
):
    source = "create table raw.rates as select 1 id, 2 rate; create table raw.t as select 1 n"
    root = make_project(tmp_path / "shop", source, MODELS)
    compile_seed(root, CSV, **deployed)
    shutil.copytree(root / "target", tmp_path / "deployed")
    compile_seed(root, **{"text": CSV, **current})
    measurement = simulate(root, "alter table raw.t add column note text", state=tmp_path / "deployed")
    assert measurement.verdict == ("inconclusive" if is_hidden else "safe")
    assert [(spot.kind, spot.reports) for spot in measurement.blind_spots] == [
        ("edited-seed", ("rated",))
    ] * is_hidden
    assert statuses(measurement)["aside"] == ("unchanged", "unchanged")
