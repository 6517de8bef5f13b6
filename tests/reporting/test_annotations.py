from dataclasses import replace
from pathlib import Path

from contract_court.reporting.annotations import annotations
from tests.support.results import blocked

REPOSITORY = Path("/checkout")


def test_the_migration_and_the_line_that_reads_it_are_marked_from_the_repositorys_root():
    error, warning, notice = annotations(blocked(), REPOSITORY / "dbt", REPOSITORY)
    assert error == (
        "::error file=dbt/migrations/001_dollars.sql,line=1,title=Contract Court%3A too-early"
        "::amount_cents is protected. This clears on 2026-04-20. Wait"
    )
    assert warning.endswith("::Mind the gap")
    assert notice.startswith("::notice file=dbt/models/stg.sql,line=5,")


def test_warn_only_raises_no_error():
    lines = annotations(replace(blocked(), warn_only=True), REPOSITORY, REPOSITORY)
    assert [line.split()[0] for line in lines] == ["::warning", "::warning", "::notice"]


def test_a_name_cannot_add_a_property_or_a_command():
    for line in annotations(blocked(",line=9::x%0A\r\n::error::y"), REPOSITORY, REPOSITORY):
        properties = line.split("::")[1]
        assert len(line.splitlines()) == 1
        assert ",line=9" not in properties
        assert "title=" in properties
        assert "%0A" not in line
