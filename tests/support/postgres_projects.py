"""A small dbt-postgres project on a database of its own, made without running dbt."""

import json
import re
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from tests.support.postgres import Database
from tests.support.projects import make_project, simulator_for


@contextmanager
def scratch_url():
    """A second server, as `--scratch-url` takes it. Sharing one spares each test the start of its own."""
    from psycopg.conninfo import conninfo_to_dict

    from contract_court.engines.postgres.private_server import private_server

    with private_server(15) as conninfo:
        yield "postgresql://{user}:{password}@/unused?host={host}&port={port}".format(
            **conninfo_to_dict(conninfo)
        )


@dataclass(frozen=True)
class PostgresProject:
    root: Path
    database: Database
    scratch: str | None

    def simulator(self, **settings):
        return simulator_for(self.root, **{"scratch_url": self.scratch, **settings})

    def write(self, sql, name="001_change.sql"):
        file = self.root / "migrations" / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(sql)
        return file

    def simulate(self, sql, name="001_change.sql", **settings):
        simulator = self.simulator(**settings)
        return simulator.measure(simulator.read(self.write(sql, name)))


def make_postgres_project(root, database, scratch, source_sql, models, **more):
    """`source_sql` fills the schema `raw`. In a model, `@t` stands for the source `raw.t`."""
    database.run(f"CREATE SCHEMA raw; {source_sql}")
    models = {name: re.sub(r"@(\w+)", r"{{ source('raw', '\1') }}", sql) for name, sql in models.items()}
    make_project(root, "", models, **more)
    url = urlsplit(database.url)
    target = {"type": "postgres", "host": url.hostname, "port": url.port, "user": url.username}
    target |= {"password": url.password, "dbname": database.name, "schema": "main"}
    (root / "profiles.yml").write_text(json.dumps({"shop": {"target": "dev", "outputs": {"dev": target}}}))
    file = root / "target" / "manifest.json"
    text = file.read_text().replace('"duckdb"', '"postgres"').replace('\\"shop\\"', f'\\"{database.name}\\"')
    file.write_text(text.replace('"database": "shop"', f'"database": "{database.name}"'))
    return PostgresProject(root, database, scratch)
