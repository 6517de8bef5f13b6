"""What the stand-ins for BigQuery and Databricks share: tables in DuckDB, and an HTTP server on loopback."""

import json
import os
import socket
import threading
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import parse_qsl, unquote, urlsplit

import duckdb
import pytest
from sqlglot import exp

from contract_court.engines.sources.warehouse import Read


class Refusal(Exception):
    """An error that the service reports."""


class Hangup(Exception):
    """The connection ends with no answer."""


@dataclass
class Request:
    method: str
    path: str
    query: dict
    headers: object
    body: bytes

    @property
    def token(self):
        return self.headers.get("Authorization", "").removeprefix("Bearer ")

    @property
    def form(self):
        return dict(parse_qsl(self.body.decode()))


class TypeCase(NamedTuple):
    """A value in the service's SQL, as the reader should give it, and as the stand-in stores it."""

    native: str
    type: str
    text: str
    stored: str
    declared: object = None


@dataclass
class Stored:
    """`declared` holds the service's own type for each column whose DuckDB type doesn't tell it."""

    handle: str
    view: str = ""
    declared: dict = field(default_factory=dict)
    properties: dict = field(default_factory=dict)


class StandIn:
    """Tests set `denied`, `page_rows` and `busy`, and read `statements`, `requests` and `sign_ins`."""

    database = "shop"
    schema = "suite"

    def __init__(self):
        self.duck = duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False})
        self.duck.execute("SET TimeZone = 'UTC'")
        self.tables = {}
        self._lock = threading.Lock()
        self.reset()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.stand_in = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def reset(self):
        self.statements, self.requests, self.sign_ins = [], [], []
        self.denied = set()
        self.page_rows = 10_000
        self.busy = self._losses = 0
        self.refuses_sign_in = False

    def close(self):
        self._server.shutdown()
        self._server.server_close()
        self.duck.close()

    def add_table(self, name, select, declared=None, **properties):
        """`name` has three parts, and `select` is in DuckDB's dialect."""
        parts = tuple(name.split("."))
        handle = self.tables[parts].handle if parts in self.tables else f"t{len(self.tables)}"
        self.duck.execute(f"CREATE OR REPLACE TABLE {handle} AS {select}")
        self.tables[parts] = Stored(handle, "", declared or {}, properties)

    def add_view(self, name, query, **properties):
        """`query` is in the service's dialect. The rows are those of this moment."""
        parts = tuple(name.split("."))
        home = tuple(properties["home"].split(".")) if "home" in properties else parts[:2]
        self.add_table(name, self.translated(query, home)[0], **properties)
        self.tables[parts].view = query

    def with_handles(self, tree, home):
        """The query in DuckDB's dialect, and the tables that it reads."""
        read = []
        for table in list(tree.find_all(exp.Table)):
            parts = tuple(part.name for part in table.parts)
            read.append(self.find((*home[: 3 - len(parts)], *parts)))
            table.replace(exp.to_table(read[-1].handle).as_(table.alias_or_name, quoted=True))
        return tree.sql("duckdb", identify=True), read

    def create(self, name, select):
        self.add_table(f"{self.database}.{self.schema}.{name}", select)

    def create_view(self, name, table):
        self.add_view(f"{self.database}.{self.schema}.{name}", f"select id from {self.schema}.{table}")

    def typed(self):
        values = ", ".join(f"{case.stored} AS {name}" for name, case in self.types.items())
        select = f"SELECT {values} UNION ALL SELECT {', '.join('NULL' for _ in self.types)}"
        declared = {name: case.declared for name, case in self.types.items() if case.declared}
        self.add_table(f"{self.database}.{self.schema}.typed", select, declared)
        return {name: (case.type, case.text) for name, case in self.types.items()}

    @contextmanager
    def _setting(self, name, value):
        before = getattr(self, name)
        setattr(self, name, value)
        try:
            yield
        finally:
            setattr(self, name, before)

    def denying(self, name):
        return self._setting("denied", {f"{self.database}.{self.schema}.{name}"})

    def losing(self, times):
        return self._setting("_losses", times)

    def refusing_sign_in(self):
        return self._setting("refuses_sign_in", True)

    def rows_before_loss(self, rows):
        """How many of a new result's rows can be had, however often the rest are asked for."""
        if not self._losses:
            return rows + 1
        self._losses -= 1
        return self.page_rows if rows > self.page_rows else 0

    def serve(self, request):
        with self._lock:
            self.requests.append(request)
            return self.answer(request)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        url = urlsplit(self.path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = Request(self.command, unquote(url.path), dict(parse_qsl(url.query)), self.headers, body)
        try:
            status, content, *headers = self.server.stand_in.serve(request)
        except Hangup:
            self.close_connection = True
            return
        is_thrift = isinstance(content, bytes)
        content = content if is_thrift else json.dumps(content).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/x-thrift" if is_thrift else "application/json")
        self.send_header("Content-Length", str(len(content)))
        for header in headers:
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(content)

    do_POST = do_GET

    def log_message(self, *_):
        pass


def isolate(monkeypatch, home):
    """Hide the developer's own cloud credentials, and fail a test before it can look up another host."""
    for name in list(os.environ):
        if name.startswith(("GOOGLE_", "CLOUDSDK_", "BIGQUERY_", "DATABRICKS_", "ARM_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("NO_GCE_CHECK", "true")
    monkeypatch.setenv("no_proxy", "*")
    look_up = socket.getaddrinfo

    def only_loopback(host, *rest, **named):
        if host not in ("127.0.0.1", "localhost"):
            pytest.fail(f"{host} is not the stand-in")
        return look_up(host, *rest, **named)

    monkeypatch.setattr(socket, "getaddrinfo", only_loopback)


@contextmanager
def isolated(server, home):
    with pytest.MonkeyPatch.context() as patch:
        isolate(patch, home)
        with closing(server()) as running:
            yield running


def rows_of(warehouse, relation, *names):
    """The table's rows as the connector brings them: these columns, or all."""
    columns = [column for column in warehouse.columns(relation) if not names or column.name in names]
    batches = warehouse.batches(Read(relation, columns))
    return [tuple(row.values()) for batch in batches for row in batch.to_pylist()]
