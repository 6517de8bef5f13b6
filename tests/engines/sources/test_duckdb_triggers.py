"""A DuckDB source's own triggers, which the sandbox's copies of its tables don't have."""

from tests.support.projects import make_project, simulate

SOURCE = """
create table raw.sales as select 1 as id, 5 as cents, 'n' as note;
create table raw.log as select 1 as id;
create trigger audit after update of note on raw.sales for each statement insert into raw.log values (2);
"""


def test_what_a_fired_trigger_writes_is_a_blind_spot(tmp_path):
    project = make_project(
        tmp_path, SOURCE, {"entries": "select count(*) as n from {{ source('raw', 'log') }}"}
    )

    fired = simulate(project, "update raw.sales set note = 'x'")

    assert [(spot.kind, spot.reports) for spot in fired.blind_spots] == [("trigger", ("entries",))]
    assert simulate(project, "update raw.sales set cents = 6").verdict == "safe"
