import json
from dataclasses import replace
from importlib.resources import files

import jsonschema
import pytest
import yaml

from contract_court.contracts.format.document import Party
from contract_court.contracts.format.odcs import to_odcs
from contract_court.contracts.format.store import write_version
from contract_court.errors import CourtError
from contract_court.simulation.results import Effect, EffectKind
from tests.support.cases import DROP, contract, court_on, day

SCHEMA = json.loads(files("open_data_contract_standard").joinpath("schema.json").read_text())
OTHERS = [
    contract([replace(DROP, column="note")], (), name="note"),
    contract([replace(DROP, column="tags", old_type="STRUCT(a INTEGER)[]")], (), name="tags"),
    contract([Effect(EffectKind.TABLE_DROPPED, "raw.seats")], (), name="seats"),
    contract([Effect(EffectKind.ROWS_REMOVED, "raw.users")], (), name="users"),
    contract(name="unsigned", reports=(Party("mrr", "finance", 1, 1, approval="human"),)),
]


@pytest.mark.parametrize("contracts", [[contract()], *([each] for each in OTHERS), [contract(), *OTHERS]])
def test_an_export_follows_the_standard_with_real_dates_and_references(contracts):
    document = yaml.safe_load(to_odcs(contracts, "shop"))
    jsonschema.validate(document, SCHEMA)
    deprecated = {table["name"] for table in document["schema"] if table.get("deprecated")}
    for table in document["schema"]:
        deprecated |= {
            f"{table['name']}.{c['name']}" for c in table.get("properties", ()) if c.get("deprecated")
        }
    ends = {each["element"]: each["value"] for each in document.get("slaProperties", ())}
    assert ends == ({} if contracts == OTHERS[-1:] else dict.fromkeys(deprecated, str(day(35))))


def test_the_export_names_the_successor_and_refuses_an_edited_contract(tmp_path):
    with pytest.raises(CourtError, match="no contract"):
        court_on(tmp_path).export()
    path = write_version(tmp_path / "contracts", contract(), {}).path
    document = yaml.safe_load(court_on(tmp_path).export("cents"))
    old, new = document["schema"][0]["properties"]
    assert (document["apiVersion"], document["status"]) == ("v3.2.0", "active")
    assert (old["name"], old["deprecated"], new["name"], new["logicalType"]) == (
        "cents",
        True,
        "amount",
        "number",
    )
    path.write_text(path.read_text().replace("billing", "nobody"))
    with pytest.raises(CourtError, match="was edited"):
        court_on(tmp_path).export()
