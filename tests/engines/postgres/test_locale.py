"""A scratch server that has only a stand-in for the source's locale."""

import pytest

pytestmark = pytest.mark.postgres


@pytest.mark.parametrize(
    ("collate", "hidden"), [("sw_KE.UTF-8", [("collation", ("first",))]), ("C.none", [])]
)
def test_a_report_that_sorts_changed_text_needs_the_sources_locale(project, monkeypatch, collate, hidden):
    from contract_court.engines.postgres.source import Locale, PostgresSource

    monkeypatch.setattr(PostgresSource, "locale", lambda _: Locale("UTF8", collate, collate))
    shop = project(
        "update raw.orders set note = 'b' where id = 2",
        first="select min(note) as note from @orders",
        noted="select count(note) as n from @orders",
    )
    found = shop.simulate("update raw.orders set note = 'c' where id = 2")
    assert [(spot.kind.value, spot.reports) for spot in found.blind_spots] == hidden
