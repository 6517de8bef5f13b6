import pytest

from tests.support.cases import court_on, rules
from tests.support.postgres import new_database
from tests.support.postgres_projects import make_postgres_project
from tests.web.support import BY, SETTINGS, app_on, words

pytestmark = pytest.mark.postgres

SOURCE = """
    create table raw.orders (id int primary key, total int, note text);
    insert into raw.orders values (1, 100, 'a'), (2, 300, 'b');
    create function raw.halve() returns trigger language plpgsql
        as 'begin new.total = new.total / 2; return new; end';
    create trigger halve before update on raw.orders for each row execute function raw.halve();
"""


def test_a_case_is_rehearsed_on_postgres_decided_and_measured_again_on_new_data(tmp_path):
    with new_database() as database:
        models = {"revenue": "select sum(total) as total from @orders"}
        nodes = {"revenue": {"meta": {"owner": "finance"}}}
        project = make_postgres_project(tmp_path, database, None, SOURCE, models, nodes=nodes)
        project.write("update raw.orders set note = upper(note)")
        (tmp_path / "court.yml").write_text(SETTINGS)
        with app_on(tmp_path) as visitors:
            visitor = visitors()
            assert "falls from 400 to 200" in words(visitor.open("/"))
            shown = visitor.act("record")

            database.run("insert into raw.orders values (3, 600, 'c')")
            assert "falls from 1,000 to 500" in words(visitor.act("/measure-again", path="/"))
            assert "has changed since" in words(visitor.send(shown, "sign", "finance", **BY), "[role=alert]")
            assert "Your acceptance" in words(visitor.act("accept", "finance", **BY))
            tried = visitor.open("/try?table=raw.orders&column=total&kind=drop")
            assert "fails to build" in words(tried, "h1")
        assert rules(court_on(tmp_path).check()) == {"too-early"}
        assert database.run("select sum(total) from raw.orders") == [(1000,)]
