import pytest

from contract_court.engines.sources.postgres_url import PostgresUrl
from contract_court.errors import CourtError


@pytest.mark.parametrize(
    "text",
    [
        "postgresql://me:s%40cret@db:5432/app",
        "postgres://me:s%40cret@db:5432/app?sslmode=require",
        "postgresql+psycopg2://me:s%40cret@db:5432/app",
        "postgresql://me@db:5432/app?password=s%40cret",
    ],
)
def test_the_password_reaches_the_driver_and_nothing_else(text):
    url = PostgresUrl.parse(text)
    assert url.full.startswith("postgresql://me")
    assert "s%40cret" in url.full
    assert url.shown == "postgresql://me@db:5432/app"
    assert "cret" not in repr(url) + url.scrub("bad: s@cret and s%40cret")


@pytest.mark.parametrize("text", ["postgresql://me:s@cret@db/app", "postgresql://me:s/cret@db/app"])
def test_a_password_that_would_be_taken_for_a_host_is_refused_unquoted(text):
    with pytest.raises(CourtError, match="write @ as %40") as raised:
        PostgresUrl.parse(text)
    assert "cret" not in str(raised.value)
