"""A Databricks SQL warehouse over DuckDB: Thrift over HTTP with Arrow results, and its token endpoints."""

import uuid
from contextlib import closing
from dataclasses import dataclass

import duckdb
import lz4.frame
import pyarrow as pa
import sqlglot
from databricks.sql.thrift_api.TCLIService import TCLIService
from databricks.sql.thrift_api.TCLIService import ttypes as t
from sqlglot import exp
from thrift.protocol.TBinaryProtocol import TBinaryProtocol
from thrift.transport.TTransport import TMemoryBuffer

from contract_court.engines.sources.databricks import open_warehouse
from tests.support.bigquery_databricks_server import Hangup, Refusal, StandIn, TypeCase, isolated

TOKEN = "dapi-made-up-access-token"
HTTP_PATH = "/sql/1.0/warehouses/0123456789abcdef"
_OK = t.TStatus(t.TStatusCode.SUCCESS_STATUS)
_TYPE_NAMES = {
    "integer": "int",
    "varchar": "string",
    "blob": "binary",
    "timestamp": "timestamp_ntz",
    "timestamp with time zone": "timestamp",
}
_WIDEST = "12345678901234567890.123456789012345678"
_TYPES = {
    "a_tinyint": TypeCase("-128Y", "TINYINT", "-128", "(-128)::TINYINT"),
    "a_smallint": TypeCase("32767S", "SMALLINT", "32767", "32767::SMALLINT"),
    "an_int": TypeCase("7", "INTEGER", "7", "7"),
    "a_bigint": TypeCase("9223372036854775807L", "BIGINT", "9223372036854775807", "9223372036854775807"),
    "a_float": TypeCase("0.1F", "FLOAT", "0.1", "0.1::FLOAT"),
    "a_double": TypeCase("double('NaN')", "DOUBLE", "nan", "'nan'::DOUBLE"),
    "a_decimal": TypeCase(f"{_WIDEST}BD", "DECIMAL(38,18)", _WIDEST, f"'{_WIDEST}'::DECIMAL(38,18)"),
    "a_boolean": TypeCase("true", "BOOLEAN", "true", "TRUE"),
    "a_string": TypeCase("'Zoë 東京'", "VARCHAR", "Zoë 東京", "'Zoë 東京'"),
    "a_binary": TypeCase("X'61FF'", "BLOB", r"a\xFF", r"'a\xFF'::BLOB"),
    "a_date": TypeCase("DATE '2024-02-29'", "DATE", "2024-02-29", "DATE '2024-02-29'"),
    "a_timestamp": TypeCase(
        "TIMESTAMP '2024-02-29 12:00:00.5+02:00'",
        "TIMESTAMP WITH TIME ZONE",
        "2024-02-29 10:00:00.5+00",
        "TIMESTAMPTZ '2024-02-29 12:00:00.5+02'",
    ),
    "a_timestamp_ntz": TypeCase(
        "TIMESTAMP_NTZ '9999-12-31 23:59:59.999999'",
        "TIMESTAMP",
        "9999-12-31 23:59:59.999999",
        "TIMESTAMP '9999-12-31 23:59:59.999999'",
    ),
    "some_months": TypeCase(
        "INTERVAL '-1-2' YEAR TO MONTH", "INTERVAL", "-1 year -2 months", "-14", "interval year to month"
    ),
    "some_seconds": TypeCase(
        "INTERVAL '3 04:05:06.7' DAY TO SECOND",
        "INTERVAL",
        "3 days 04:05:06.7",
        "273906.7",
        "interval day to second",
    ),
    "a_variant": TypeCase(
        """parse_json('{"a":[1,null]}')""", "JSON", '{"a":[1,null]}', """'{"a":[1,null]}'""", "variant"
    ),
    "an_array": TypeCase("array(1, NULL)", "INTEGER[]", "[1, NULL]", "[1, NULL]"),
    "a_map": TypeCase("map('a', 1.5)", "MAP(VARCHAR, DECIMAL(2,1))", "{a=1.5}", "MAP {'a': 1.5}"),
    "a_struct": TypeCase(
        "named_struct('items', array(named_struct('due', DATE '2024-01-02')))",
        "STRUCT(items STRUCT(due DATE)[])",
        "{'items': [{'due': 2024-01-02}]}",
        "{'items': [{'due': DATE '2024-01-02'}]}",
    ),
}
TYPED = {name: case[:3] for name, case in _TYPES.items()}


def stand_in(folder):
    return isolated(DatabricksStandIn, folder)


def execute(output, sql):
    with closing(open_warehouse(output)) as warehouse:
        warehouse.connect()
        warehouse._rows(sql)


@dataclass
class _Operation:
    rows: pa.Table | None = None
    error: str = ""
    downloads: bool = False
    lost_from: float = float("inf")
    sent: int = 0


class DatabricksStandIn(StandIn):
    """A table's `declared` types are what DESCRIBE says. Its `properties` are `create`, `size` and `home`.

    An interval is stored as its months or seconds. With `cloud_fetch`, rows are sent as links to files.
    """

    adapter = "databricks"
    types = _TYPES
    secrets = (TOKEN,)

    def reset(self):
        super().reset()
        self.sessions, self.open_sessions = [], 0
        self.cloud_fetch = False
        self.functions, self.lists_functions, self.has_unity_catalog = {}, True, True
        self._operations, self._files = {}, {}

    @property
    def output(self):
        return {
            "type": "databricks",
            "host": self.url,
            "http_path": HTTP_PATH,
            "token": TOKEN,
            "catalog": self.database,
            "schema": "main",
            "connection_parameters": {
                "_connection_uri": self.url + HTTP_PATH,
                "_retry_stop_after_attempts_count": 2,
                "_retry_delay_min": 0.1,
            },
        }

    def answer(self, request):
        if request.path.startswith("/storage/"):
            if request.path not in self._files:
                raise Hangup
            return 200, self._files[request.path]
        if request.path != HTTP_PATH:
            return self._sign_in(request)
        if request.token != TOKEN or self.refuses_sign_in:
            return 403, b"", ("x-databricks-reason-phrase", f"Invalid access token: {request.token}")
        if self.busy:
            self.busy -= 1
            return 503, b"", ("Retry-After", "0")
        reply = TMemoryBuffer()
        self._hangs_up = False
        TCLIService.Processor(self).process(
            TBinaryProtocol(TMemoryBuffer(request.body)), TBinaryProtocol(reply)
        )
        if self._hangs_up:
            raise Hangup
        return 200, reply.getvalue()

    def _sign_in(self, request):
        match request.path:
            case "/.well-known/databricks-config":
                return 200, {"oidc_endpoint": f"{self.url}/oidc", "workspace_id": "1"}
            case "/oidc/.well-known/oauth-authorization-server":
                ends = {"authorization_endpoint": "authorize", "token_endpoint": "token"}
                return 200, {key: f"{self.url}/oidc/v1/{end}" for key, end in ends.items()}
            case "/aad/auth":
                return 302, b"", ("Location", f"{self.url}/tenant/oauth2/authorize")
            case "/oidc/v1/token" | "/tenant/oauth2/token":
                self.sign_ins.append(request)
                if self.refuses_sign_in:
                    return 401, {
                        "error": "invalid_client",
                        "error_description": "Client authentication failed",
                    }
                return 200, {"access_token": TOKEN, "token_type": "Bearer", "expires_in": 3600}
        return 404, {"error_code": "ENDPOINT_NOT_FOUND", "message": request.path}

    def OpenSession(self, request):
        self.sessions.append(request)
        self.open_sessions += 1
        self._catalog = "hive_metastore"
        return t.TOpenSessionResp(
            status=_OK,
            serverProtocolVersion=t.TProtocolVersion.SPARK_CLI_SERVICE_PROTOCOL_V7,
            sessionHandle=t.TSessionHandle(t.THandleIdentifier(uuid.uuid4().bytes, b"")),
            canUseMultipleCatalogs=True,
        )

    def CloseSession(self, request):
        self.open_sessions -= 1
        return t.TCloseSessionResp(_OK)

    def ExecuteStatement(self, request):
        self.statements.append(request.statement)
        operation = _Operation(downloads=self.cloud_fetch and request.canDownloadResult)
        try:
            operation.rows = self._run(request.statement, operation)
        except (Refusal, duckdb.Error) as error:
            operation.error = str(error)
        guid = uuid.uuid4().bytes
        self._operations[guid] = operation
        handle = t.TOperationHandle(t.THandleIdentifier(guid, b""), t.TOperationType.EXECUTE_STATEMENT, True)
        return t.TExecuteStatementResp(status=_OK, operationHandle=handle)

    def GetOperationStatus(self, request):
        error = self._operations[request.operationHandle.operationId.guid].error
        state = t.TOperationState.ERROR_STATE if error else t.TOperationState.FINISHED_STATE
        return t.TGetOperationStatusResp(status=_OK, operationState=state, displayMessage=error or None)

    def GetResultSetMetadata(self, request):
        operation = self._operations[request.operationHandle.operationId.guid]
        schema, kinds = operation.rows.schema, t.TSparkRowSetType
        return t.TGetResultSetMetadataResp(
            status=_OK,
            schema=t.TTableSchema([_described(field, place) for place, field in enumerate(schema, 1)]),
            resultFormat=kinds.URL_BASED_SET if operation.downloads else kinds.ARROW_BASED_SET,
            lz4Compressed=True,
            arrowSchema=schema.serialize().to_pybytes(),
        )

    def FetchResults(self, request):
        operation = self._operations[request.operationHandle.operationId.guid]
        page = operation.rows.slice(operation.sent, min(self.page_rows, request.maxRows))
        rows = t.TRowSet(startRowOffset=operation.sent, rows=[], arrowBatches=[], resultLinks=[])
        for batch in page.combine_chunks().to_batches() if page.num_rows else ():
            content = batch.serialize().to_pybytes()
            if operation.downloads:
                path = f"/storage/{uuid.uuid4()}"
                if operation.sent < operation.lost_from:
                    self._files[path] = lz4.frame.compress(page.schema.serialize().to_pybytes() + content)
                size = len(page.schema.serialize()) + len(content)
                link = f"{self.url}{path}?sig=made-up-signature"
                rows.resultLinks.append(
                    t.TSparkArrowResultLink(link, 2**40, operation.sent, len(batch), size)
                )
            else:
                rows.arrowBatches.append(t.TSparkArrowBatch(lz4.frame.compress(content), len(batch)))
        self._hangs_up = operation.sent >= operation.lost_from and not operation.downloads
        operation.sent += page.num_rows
        return t.TFetchResultsResp(
            status=_OK,
            hasMoreRows=operation.sent < operation.rows.num_rows,
            results=rows,
            resultSetMetadata=self.GetResultSetMetadata(request),
        )

    def CloseOperation(self, request):
        return t.TCloseOperationResp(_OK)

    def add_function(self, name, body, language="SQL"):
        """`name` has three parts. With no `body`, the principal may not describe it."""
        self.functions[tuple(name.split("."))] = (body, language)

    def _function_names(self, place):
        if not self.lists_functions:
            raise Refusal("[INSUFFICIENT_PERMISSIONS] User does not have USE SCHEMA.")
        if place:
            names = [".".join(name) for name in self.functions if name[:2] == place]
            return pa.table({"function": pa.array(names, pa.string())})
        if not self.has_unity_catalog:
            raise Refusal("[UC_NOT_ENABLED] Unity Catalog is not enabled on this cluster.")
        parts = enumerate(("routine_catalog", "routine_schema", "routine_name"))
        return pa.table({key: pa.array([n[at] for n in self.functions], pa.string()) for at, key in parts})

    def _function_description(self, name):
        body, language = self.functions[name]
        if not body:
            raise Refusal(f"[INSUFFICIENT_PERMISSIONS] User does not have EXECUTE on Routine '{name[2]}'.")
        lines = [f"Function:      {'.'.join(name)}", "Type:          SCALAR"]
        lines += [f"Language:      {language.title()}"] * (language != "SQL")
        return pa.table({"function_desc": [*lines, f"Body:          {body}"]})

    def find(self, name):
        name = tuple(part.lower() for part in name)
        if name not in self.tables:
            raise Refusal(f"[TABLE_OR_VIEW_NOT_FOUND] The table or view {'.'.join(name)} cannot be found.")
        if ".".join(name) in self.denied:
            raise Refusal(
                "[INSUFFICIENT_PERMISSIONS] Insufficient privileges:\n"
                f"User does not have SELECT on Table '{'.'.join(name)}'. SQLSTATE: 42501"
            )
        return self.tables[name]

    def translated(self, sql, home=("", "")):
        tree = sqlglot.parse_one(sql, "databricks")
        if not isinstance(tree, exp.Query):
            raise Refusal("[INSUFFICIENT_PERMISSIONS] The stand-in only reads")
        return self.with_handles(tree.transform(_for_duckdb), home)

    def _run(self, sql, operation):
        command, _, rest = sql.partition(" `")
        name = tuple(f"`{rest}".lower().strip("`").split("`.`"))
        match command:
            case "SELECT current_timezone()":
                return pa.table({"zone": [self.sessions[-1].configuration.get("timezone", "Etc/UTC")]})
            case "USE CATALOG":
                self._catalog = name[0]
                return pa.table({"Result": pa.array([], pa.string())})
            case "SHOW TABLES IN" | "SHOW VIEWS IN":
                return self._listing(name, only_views="VIEWS" in command)
            case "DESCRIBE TABLE" | "DESCRIBE TABLE EXTENDED":
                return self._description(name, is_extended="EXTENDED" in command)
            case "SHOW USER FUNCTIONS IN":
                return self._function_names(name)
            case _ if "system.information_schema.routines" in command:
                return self._function_names(None)
            case "DESCRIBE FUNCTION EXTENDED":
                return self._function_description(name)
            case "DESCRIBE DETAIL":
                stored = self.find(name)
                size = self.duck.sql(f"FROM {stored.handle}").to_arrow_table().nbytes
                return pa.table({"format": ["delta"], "sizeInBytes": [stored.properties.get("size", size)]})
            case "SHOW CREATE TABLE":
                columns = ",".join(f"\n  {c} {type_.upper()}" for c, type_ in self._declared(name).items())
                create = f"CREATE TABLE {'.'.join(name)} ({columns})\nUSING delta"
                return pa.table({"createtab_stmt": [self.find(name).properties.get("create", create)]})
        rows = self.duck.sql(self.translated(sql)[0]).to_arrow_table()
        if "`" in sql.partition(" FROM ")[0]:
            operation.lost_from = self.rows_before_loss(rows.num_rows)
        return rows

    def _listing(self, place, only_views):
        if only_views and place[0] != self._catalog:
            raise Refusal("[CROSS_CATALOG_SCHEMA_REFERENCE_NOT_SUPPORTED] Run 'USE CATALOG' first.")
        if ".".join(place) in self.denied:
            raise Refusal(f"[INSUFFICIENT_PERMISSIONS] User does not have USE SCHEMA on Schema '{place[1]}'.")
        held = {name[2]: stored for name, stored in self.tables.items() if name[:2] == place}
        if not held:
            raise Refusal(f"[SCHEMA_NOT_FOUND] The schema `{place[0]}`.`{place[1]}` cannot be found.")
        names = [name for name, stored in held.items() if stored.view or not only_views]
        columns = [[place[1]] * len(names), names, [False] * len(names)]
        headings = ("namespace", "viewName") if only_views else ("database", "tableName")
        schema = pa.schema([*((heading, pa.string()) for heading in headings), ("isTemporary", pa.bool_())])
        return pa.table(columns, schema=schema)

    def _declared(self, name):
        stored = self.find(name)
        table = self.duck.table(stored.handle)
        return dict(zip(table.columns, map(_type_name, table.types), strict=True)) | stored.declared

    def _description(self, name, is_extended):
        rows = list(self._declared(name).items())
        if is_extended and (stored := self.find(name)).view:
            rows += [
                ("", ""),
                ("# Detailed Table Information", ""),
                ("Type", "VIEW"),
                ("View Text", stored.view),
            ]
            rows += [("View Catalog and Namespace", stored.properties.get("home", ".".join(name[:2])))]
        return pa.Table.from_pylist(
            [{"col_name": key, "data_type": text, "comment": ""} for key, text in rows]
        )


def _for_duckdb(node):
    if isinstance(node, exp.Cast) and isinstance(node.this, exp.Cast) and "INTERVAL" in node.this.to.sql():
        node.set("this", node.this.this)
    return node


def _type_name(type_):
    match type_.id:
        case "list":
            return f"array<{_type_name(type_.children[0][1])}>"
        case "map":
            return f"map<{','.join(_type_name(child) for _, child in type_.children)}>"
        case "struct":
            return f"struct<{','.join(f'{name}:{_type_name(child)}' for name, child in type_.children)}>"
    return _TYPE_NAMES.get(type_.id, str(type_).lower())


def _described(field, place):
    """The connector takes the types from Arrow, all but a decimal's."""
    entry = t.TPrimitiveTypeEntry(t.TTypeId.STRING_TYPE)
    if pa.types.is_decimal(field.type):
        digits = {key: t.TTypeQualifierValue(getattr(field.type, key)) for key in ("precision", "scale")}
        entry = t.TPrimitiveTypeEntry(t.TTypeId.DECIMAL_TYPE, t.TTypeQualifiers(digits))
    return t.TColumnDesc(field.name, t.TTypeDesc([t.TTypeEntry(entry)]), place)
