"""Databases of a test's own on the server that `.ci/postgres start` runs."""

import secrets
from contextlib import closing, contextmanager
from dataclasses import dataclass
from urllib.parse import urlsplit

from tests.support.services import service_url

READER_PASSWORD = "only-select@1"


@dataclass(frozen=True)
class Database:
    name: str

    @property
    def url(self):
        return urlsplit(service_url("postgres"))._replace(path=f"/{self.name}").geturl()

    @property
    def reader_url(self):
        """For a role that has nothing but what `grant_select` gave it."""
        password = READER_PASSWORD.replace("@", "%40")
        return f"postgresql://{self.name}_reader:{password}@{self.url.partition('@')[2]}"

    def run(self, sql):
        import psycopg2

        with closing(psycopg2.connect(self.url)) as connection:
            connection.autocommit = True
            cursor = connection.cursor()
            cursor.execute(sql)
            return cursor.fetchall() if cursor.description else None

    def grant_select(self, schema):
        role = f"{self.name}_reader"
        self.run(
            f"GRANT USAGE ON SCHEMA {schema} TO {role};"
            f"GRANT SELECT ON ALL TABLES IN SCHEMA {schema} TO {role}"
        )


@contextmanager
def new_database():
    server, name = Database("postgres"), f"test_{secrets.token_hex(4)}"
    server.run(f"CREATE DATABASE {name}")
    server.run(f"REVOKE TEMPORARY ON DATABASE {name} FROM PUBLIC")
    server.run(f"CREATE ROLE {name}_reader LOGIN PASSWORD '{READER_PASSWORD}'")
    try:
        yield Database(name)
    finally:
        server.run(f"DROP DATABASE {name} WITH (FORCE)")
        server.run(f"DROP ROLE {name}_reader")
