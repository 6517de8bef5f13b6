import pytest

from tests.support.postgres import new_database
from tests.support.postgres_projects import make_postgres_project, scratch_url

ORDERS = """
    create table raw.orders (id int primary key, total int, note text);
    insert into raw.orders values (1, 1000, 'a'), (2, 3000, null);
"""


@pytest.fixture(scope="session")
def scratch():
    with scratch_url() as url:
        yield url


@pytest.fixture
def project(tmp_path, scratch):
    """Makes a project whose source has `raw.orders`, and whatever the SQL adds."""
    with new_database() as database:

        def make(source_sql="", **models):
            models = models or {"revenue": "select sum(total) as total from @orders"}
            return make_postgres_project(tmp_path / "shop", database, scratch, ORDERS + source_sql, models)

        yield make
