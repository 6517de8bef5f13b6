"""fakesnow's server on loopback, behind a front that pages results and fails as Snowflake does.

fakesnow and dbt-snowflake need other releases of sqlglot and the connector than ours, so they have an
environment of their own.
"""

import base64
import gzip
import json
import os
import re
import socket
import subprocess
import sys
import threading
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs

import pytest
from filelock import FileLock

from contract_court.sql.relations import literal
from tests.support.warehouses import SqlTables

ENVIRONMENT = Path(__file__).parents[2] / ".court" / "fakesnow"
PACKAGES = (
    "fakesnow[server]==0.12.1",
    "dbt-core==1.11.16",
    "dbt-snowflake==1.12.4",
    "duckdb==2.0.1",
    "snowflake-connector-python==4.8.1",
    "sqlglot==30.22.0",
)
PAGE_ROWS = 10_000
PASSWORD = "made-up/pass word"
ACCESS_TOKEN = "made-up-access-token"
REFRESH_TOKEN = "made-up-refresh-token"
# Each column's value in Snowflake's SQL, its type in DuckDB, and its text there.
TYPED = {
    "whole": ("CAST(-7 AS INT)", "BIGINT", "-7"),
    "huge": (f"CAST({'9' * 30} AS NUMBER(30, 0))", "DECIMAL(30,0)", "9" * 30),
    "exact": ("CAST('1234567890123456.78' AS NUMBER(18, 2))", "DECIMAL(18,2)", "1234567890123456.78"),
    "inexact": ("CAST(0.1 AS FLOAT)", "DOUBLE", "0.1"),
    "words": ("CAST('Zoë 😀' AS VARCHAR(20))", "VARCHAR", "Zoë 😀"),
    "bytes": ("TO_BINARY('00FF', 'HEX')", "BLOB", r"\x00\xFF"),
    "flag": ("TRUE", "BOOLEAN", "true"),
    "dated": ("CAST('0001-02-03' AS DATE)", "DATE", "0001-02-03"),
    "clock": ("CAST('23:59:58.123456' AS TIME)", "TIME", "23:59:58.123456"),
    "far": ("CAST('9999-12-31 23:59:59.5' AS TIMESTAMP_NTZ)", "TIMESTAMP", "9999-12-31 23:59:59.5"),
    "zoned": (
        "CAST('2024-03-01 12:00:00+02:00' AS TIMESTAMP_TZ)",
        "TIMESTAMP WITH TIME ZONE",
        "2024-03-01 10:00:00+00",
    ),
    "local_zoned": (
        "CAST('2024-03-01 12:00:00+02:00' AS TIMESTAMP_LTZ)",
        "TIMESTAMP WITH TIME ZONE",
        "2024-03-01 10:00:00+00",
    ),
    "document": ("""PARSE_JSON('{"a": [1, "b c"]}')""", "JSON", '{"a":[1,"b c"]}'),
    "mapping": ("OBJECT_CONSTRUCT('k', 1)", "JSON", '{"k":1}'),
}


def execute(output, sql):
    from contract_court.engines.sources.snowflake import open_warehouse

    with closing(open_warehouse(output)) as warehouse:
        warehouse.connect()
        return warehouse._rows(sql)


def programs():
    ENVIRONMENT.parent.mkdir(exist_ok=True)
    uv, python = (sys.executable, "-m", "uv", "--quiet"), ENVIRONMENT / "bin/python"
    with FileLock(f"{ENVIRONMENT}.lock"):
        subprocess.run([*uv, "venv", "--allow-existing", "--python", sys.executable, ENVIRONMENT], check=True)
        subprocess.run([*uv, "pip", "install", "--python", python, *PACKAGES], check=True)
    return ENVIRONMENT / "bin"


@contextmanager
def stand_in(folder):
    with pytest.MonkeyPatch.context() as patch, socket.create_server(("127.0.0.1", 0)) as listener:
        # Both releases of the connector heed this. Over plain HTTP neither checks a certificate, and
        # their telemetry goes only to the account's own host.
        patch.setenv("SNOWFLAKE_DISABLE_PLATFORM_DETECTION", "true")
        patch.setenv("SNOWFLAKE_HOME", str(folder))
        patch.setenv("SF_TEMPORARY_CREDENTIAL_CACHE_DIR", str(folder))
        patch.setenv("NO_PROXY", "127.0.0.1")
        patch.setenv("no_proxy", "127.0.0.1")
        command = [
            programs() / "python",
            "-m",
            "uvicorn",
            "fakesnow.server:app",
            "--fd",
            str(listener.fileno()),
        ]
        with (folder / "fakesnow.log").open("w") as log:
            server = subprocess.Popen(
                command, pass_fds=[listener.fileno()], stdout=log, stderr=log, env={**os.environ, "TZ": "UTC"}
            )
        front = StandIn(listener.getsockname()[1], folder)
        listener.close()
        threading.Thread(target=front.serve_forever, daemon=True).start()
        try:
            yield front
        finally:
            front.shutdown()
            front.server_close()
            server.terminate()
            server.wait()


class StandIn(SqlTables, ThreadingHTTPServer):
    adapter, database, schema = "snowflake", "shop", "suite"
    secrets = (PASSWORD,)
    types = TYPED

    def __init__(self, fakesnow_port, folder):
        ThreadingHTTPServer.__init__(self, ("127.0.0.1", 0), _Front)
        self.fakesnow_port, self.folder = fakesnow_port, folder
        self.output = {
            "type": "snowflake",
            "account": "made_up",
            "user": "reader",
            "password": PASSWORD,
            "database": self.database,
            "schema": self.schema,
            "warehouse": "small",
            "host": "127.0.0.1",
            "port": self.server_port,
            "protocol": "http",
            "insecure_mode": True,
        }
        self.statements, self.logins, self.pages = [], [], []
        self.pages_served = self.losses = 0
        self.denied = None
        self.refuses_sign_in = self.is_cut_off = False
        # A query that answers in place of one that fakesnow can't, by how that one starts.
        self.rewrites = {}
        self.functions, self.lists_functions = {}, True

    def add_function(self, name, body, language="SQL"):
        """`name` has three parts. With no `body`, it is secure. fakesnow keeps no catalog of functions."""
        self.functions.setdefault(tuple(name.upper().split(".")), []).append((language, body))

    def about_functions(self, sql):
        """A query for what Snowflake's catalog would answer, if this asks about functions."""
        if sql == "SHOW USER FUNCTIONS IN ACCOUNT":
            return _rows_query(("catalog_name", "schema_name", "name"), self.functions)
        if asked := re.search(r'"(\w+)".information_schema.functions .*?\'(\w+)\'.*?\'(\w+)\'', sql):
            return _rows_query(("function_language", "function_definition"), self.functions[asked.groups()])
        return None

    def run(self, sql):
        return execute(self.output, sql)

    def fill(self, table, result):
        """fakesnow takes minutes over a long INSERT, but hands what it doesn't know to its DuckDB."""
        result.write_parquet(str(self.folder / "rows.parquet"))
        self.run(f"INSERT INTO {table} SELECT * FROM read_parquet('{self.folder / 'rows.parquet'}')")

    @contextmanager
    def _with(self, **values):
        before = {name: getattr(self, name) for name in values}
        vars(self).update(values)
        try:
            yield
        finally:
            vars(self).update(before)

    def denying(self, name):
        return self._with(denied=name.upper())

    def losing(self, times):
        return self._with(losses=times, is_cut_off=False)

    def refusing_sign_in(self):
        return self._with(refuses_sign_in=True)

    def rewriting(self, rewrites):
        return self._with(rewrites=rewrites)


class _Front(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        page = self.server.pages[int(self.path.partition("?")[0].rpartition("/")[2])]
        self.server.pages_served += 1
        self._send(page, cut=self.server.is_cut_off)

    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.headers.get("Content-Encoding") == "gzip":
            body = gzip.decompress(body)
        if self.path.startswith("/oauth/token-request"):
            is_known = parse_qs(body.decode())["refresh_token"] == [REFRESH_TOKEN]
            is_known &= self.headers["Authorization"] == f"Basic {base64.b64encode(b'id:hush').decode()}"
            answer = {"access_token": ACCESS_TOKEN} if is_known else {"error": "invalid_grant"}
            self._send(json.dumps(answer).encode(), 200 if is_known else 400)
        elif self.path.startswith("/session/v1/login-request"):
            self._send(json.dumps(self._login(json.loads(body))).encode())
        elif self.path.startswith("/queries/v1/query-request"):
            self._send(json.dumps(self._query(json.loads(body))).encode())
        else:
            self._send(b'{"success": true, "data": null}')

    def _login(self, request):
        self.server.logins.append(request["data"])
        if self.server.refuses_sign_in:
            return _failure("390100", f"Incorrect username or password was specified: {PASSWORD}", "08001")
        answer = self._forward(request)
        # The connector's present release insists on what fakesnow leaves out.
        answer["data"] |= {"masterToken": "made-up-master-token", "sessionId": len(self.server.logins)}
        return answer

    def _query(self, request):
        server, sql = self.server, request["sqlText"]
        server.statements.append(sql)
        if server.denied and f'."{server.denied}"' in sql:
            message = f"SQL compilation error:\nObject '{server.denied}' does not exist or not authorized."
            return _failure("002003", message, "42S02")
        if sql.startswith("SHOW USER FUNCTIONS") and not server.lists_functions:
            return _failure("003001", "SQL access control error: Insufficient privileges", "42501")
        sql = server.about_functions(sql) or sql
        sql = next((new for start, new in server.rewrites.items() if sql.startswith(start)), sql)
        answer = self._forward({**request, "sqlText": sql})
        if not answer["success"] and answer["data"] is None:
            return _failure("000603", answer["message"], "XX000")
        if answer["success"] and answer["data"].get("rowsetBase64"):
            self._page(answer["data"])
        if answer["data"].get("chunks"):
            server.is_cut_off = server.losses > 0
            server.losses -= server.is_cut_off
        return answer

    def _page(self, data):
        """The first rows come with the answer, and the rest from signed addresses."""
        import pyarrow

        table = pyarrow.ipc.open_stream(base64.b64decode(data["rowsetBase64"])).read_all()
        # fakesnow marks a NULL timestamp in its parts, where Arrow wants it on the whole.
        for place, field in enumerate(table.schema):
            if pyarrow.types.is_struct(field.type):
                parts = table.column(place).combine_chunks().flatten()
                whole = pyarrow.StructArray.from_arrays(
                    [part.fill_null(0) for part in parts], fields=list(field.type), mask=parts[0].is_null()
                )
                table = table.set_column(place, field, whole)
        data["chunks"], data["chunkHeaders"] = [], {"x-made-up-key": "key"}
        for start in range(0, len(table), PAGE_ROWS):
            sink, rows = pyarrow.BufferOutputStream(), table.slice(start, PAGE_ROWS)
            with pyarrow.ipc.new_stream(sink, table.schema) as writer:
                writer.write_table(rows)
            page = sink.getvalue().to_pybytes()
            if not start:
                data["rowsetBase64"] = base64.b64encode(page).decode()
                continue
            url = f"http://127.0.0.1:{self.server.server_port}/pages/{len(self.server.pages)}?signature=hush"
            sizes = {"uncompressedSize": len(page), "compressedSize": len(page)}
            data["chunks"].append({"url": url, "rowCount": len(rows), **sizes})
            self.server.pages.append(page)

    def _forward(self, request):
        with closing(HTTPConnection("127.0.0.1", self.server.fakesnow_port, timeout=300)) as connection:
            headers = {"Authorization": self.headers.get("Authorization", "")}
            connection.request("POST", self.path, json.dumps(request), headers)
            return json.load(connection.getresponse())

    def _send(self, body, status=200, cut=False):
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[: len(body) // 2] if cut else body)


def _rows_query(names, rows):
    def select(row):
        values = ("NULL::VARCHAR" if value is None else literal(value) for value in row)
        return "SELECT " + ", ".join(f"{value} AS {name}" for value, name in zip(values, names, strict=True))

    return " UNION ALL ".join(map(select, rows)) or f"{select([None] * len(names))} WHERE FALSE"


def _failure(code, message, state):
    return {
        "success": False,
        "code": code,
        "message": message,
        "data": {"errorCode": code, "sqlState": state},
    }
