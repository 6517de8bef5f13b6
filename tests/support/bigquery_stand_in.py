"""BigQuery's REST API, version 2, over DuckDB: the calls that reading takes, and Google's token endpoints."""

import base64
import json
import re
from contextlib import closing
from datetime import UTC, datetime, timedelta

import duckdb
import sqlglot
from sqlglot import exp

from contract_court.engines.sources.bigquery import open_warehouse
from tests.support.bigquery_databricks_server import Hangup, Refusal, StandIn, Stored, TypeCase, isolated

TOKEN = "ya29.made-up-access-token"
_SCALARS = {
    **dict.fromkeys(("tinyint", "smallint", "integer", "bigint", "hugeint"), "INTEGER"),
    **dict.fromkeys(("float", "double"), "FLOAT"),
    "boolean": "BOOLEAN",
    "decimal": "NUMERIC",
    "varchar": "STRING",
    "blob": "BYTES",
    "date": "DATE",
    "time": "TIME",
    "timestamp": "DATETIME",
    "timestamp with time zone": "TIMESTAMP",
}
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_BIG = "12345678901234567890.123456789012345678"
_TYPES = {
    "an_int": TypeCase("9223372036854775807", "BIGINT", "9223372036854775807", "9223372036854775807"),
    "a_float": TypeCase("0.1", "DOUBLE", "0.1", "0.1::DOUBLE"),
    "an_infinity": TypeCase("CAST('-inf' AS FLOAT64)", "DOUBLE", "-inf", "'-inf'::DOUBLE"),
    "a_numeric": TypeCase(
        "NUMERIC '1.000000001'", "DECIMAL(38,9)", "1.000000001", "'1.000000001'", {"type": "NUMERIC"}
    ),
    "a_bignumeric": TypeCase(
        f"BIGNUMERIC '{_BIG}'", "DECIMAL(38,18)", _BIG, f"'{_BIG}'", {"type": "BIGNUMERIC"}
    ),
    "a_bool": TypeCase("TRUE", "BOOLEAN", "true", "TRUE"),
    "a_string": TypeCase("'Zoë 東京'", "VARCHAR", "Zoë 東京", "'Zoë 東京'"),
    "some_bytes": TypeCase(r"b'a\xff'", "BLOB", r"a\xFF", r"'a\xFF'::BLOB"),
    "a_date": TypeCase("DATE '0001-01-01'", "DATE", "0001-01-01", "DATE '0001-01-01'"),
    "a_time": TypeCase("TIME '01:02:03.000004'", "TIME", "01:02:03.000004", "TIME '01:02:03.000004'"),
    "a_datetime": TypeCase(
        "DATETIME '9999-12-31 23:59:59.999999'",
        "TIMESTAMP",
        "9999-12-31 23:59:59.999999",
        "TIMESTAMP '9999-12-31 23:59:59.999999'",
    ),
    "a_timestamp": TypeCase(
        "TIMESTAMP '2024-02-29 12:00:00.5+02'",
        "TIMESTAMP WITH TIME ZONE",
        "2024-02-29 10:00:00.5+00",
        "TIMESTAMPTZ '2024-02-29 12:00:00.5+02'",
    ),
    "an_interval": TypeCase(
        "INTERVAL '-1-2 3 -4:5:6.7' YEAR TO SECOND",
        "INTERVAL",
        "-1 year -2 months 3 days -04:05:06.7",
        "'-1-2 3 -4:5:6.700'",
        {"type": "INTERVAL"},
    ),
    "a_json": TypeCase("""JSON '{"a":[1,null]}'""", "JSON", '{"a":[1,null]}', """'{"a":[1,null]}'::JSON"""),
    "a_geography": TypeCase(
        "ST_GEOGPOINT(1, 2)", "VARCHAR", "POINT(1 2)", "'POINT(1 2)'", {"type": "GEOGRAPHY"}
    ),
    "a_range": TypeCase(
        "RANGE(DATE '2024-01-01', NULL)",
        "VARCHAR",
        "[2024-01-01, UNBOUNDED)",
        "'[2024-01-01, UNBOUNDED)'",
        {"type": "RANGE", "rangeElementType": {"type": "DATE"}},
    ),
    # BigQuery stores no NULL array, so the arrays stand in a struct.
    "a_struct": TypeCase(
        "STRUCT([1, 2] AS ids, [STRUCT(DATE '2024-01-02' AS due, JSON '1' AS extra)] AS items)",
        "STRUCT(ids BIGINT[], items STRUCT(due DATE, extra JSON)[])",
        "{'ids': [1, 2], 'items': [{'due': 2024-01-02, 'extra': 1}]}",
        "{'ids': [1, 2], 'items': [{'due': DATE '2024-01-02', 'extra': '1'::JSON}]}",
    ),
}
TYPED = {name: case[:3] for name, case in _TYPES.items()}


def stand_in(folder):
    return isolated(BigQueryStandIn, folder)


def execute(output, sql):
    with closing(open_warehouse(output)) as warehouse:
        warehouse.connect()
        warehouse._client.query(sql).result()


class BigQueryStandIn(StandIn):
    """A table's `declared` types are fields of its schema, and its `properties` those of the resource.

    BIGNUMERIC, INTERVAL, RANGE and GEOGRAPHY are stored as the text that the API sends.
    """

    adapter = "bigquery"
    types = _TYPES
    secrets = (TOKEN, "1//made-up-refresh-token", "GOCSPX-made-up-client-secret")

    def reset(self):
        super().reset()
        self.jobs = {}

    @property
    def output(self):
        return {
            "type": "bigquery",
            "method": "oauth-secrets",
            "refresh_token": self.secrets[1],
            "client_id": "made-up-client",
            "client_secret": self.secrets[2],
            "token_uri": f"{self.url}/token",
            "project": self.database,
            "dataset": "main",
            "api_endpoint": self.url,
            "job_retry_deadline_seconds": 1,
        }

    def answer(self, request):
        if not request.path.startswith("/bigquery/v2/"):
            return self._sign_in(request)
        try:
            if request.token != TOKEN:
                raise Refusal(401, "authError", f"Request had invalid credentials: {request.token}")
            if self.busy:
                self.busy -= 1
                raise Refusal(503, "backendError", "The service is currently unavailable.")
            return 200, self._route(request, request.path.split("/")[4:])
        except Refusal as refusal:
            code, reason, message = refusal.args
            errors = [{"reason": reason, "message": message}]
            return code, {"error": {"code": code, "message": message, "errors": errors}}

    def _sign_in(self, request):
        self.sign_ins.append(request)
        if self.refuses_sign_in:
            revoked = f"Token has been expired or revoked: {request.form.get('refresh_token')}"
            return 400, {"error": "invalid_grant", "error_description": revoked}
        if request.path.endswith(":generateAccessToken"):
            return 200, {"accessToken": TOKEN, "expireTime": "2999-01-01T00:00:00Z"}
        token = "made-up-entra-token" if request.path == "/entra" else TOKEN
        return 200, {"access_token": token, "expires_in": 3600, "token_type": "Bearer"}

    def _route(self, request, path):
        match request.method, *path:
            case "GET", project, "datasets", dataset, "tables":
                if f"{project}.{dataset}" in self.denied:
                    raise Refusal(403, "accessDenied", "Permission bigquery.tables.list denied on dataset")
                found = [self._listed(name) for name in self.tables if name[:2] == (project, dataset)]
                if not found:
                    raise Refusal(404, "notFound", f"Not found: Dataset {project}:{dataset}")
                return self._page("tables", found, request)
            case "GET", project, "datasets", dataset, "tables", table:
                return self._resource((project, dataset, table))
            case "POST", _, "jobs":
                return self._insert(json.loads(request.body))
            case "GET", _, "jobs", job_id:
                return self.jobs[job_id][0]
            case "GET", _, "queries", job_id:
                job, fields, rows, _ = self.jobs[job_id]
                about = {
                    "jobReference": job["jobReference"],
                    "jobComplete": True,
                    "totalRows": str(len(rows)),
                }
                return {
                    **about,
                    "schema": {"fields": fields},
                    **self._page("rows", rows, request, "pageToken"),
                }
            case "GET", _, "datasets", "_results", "tables", job_id, "data":
                *_, rows, lost_from = self.jobs[job_id]
                if int(request.query.get("pageToken", 0)) >= lost_from:
                    raise Hangup
                return {"totalRows": str(len(rows)), **self._page("rows", rows, request, "pageToken")}
        raise Refusal(404, "notFound", f"The stand-in has no {request.method} {request.path}")

    def _page(self, key, items, request, token="nextPageToken"):
        start = int(request.query.get("pageToken", 0))
        end = start + min(self.page_rows, int(request.query.get("maxResults", self.page_rows)))
        page = {key: items[start:end]} if items[start:end] else {}
        return page | ({token: str(end)} if end < len(items) else {})

    def find(self, name):
        if name[2].endswith("*"):
            return self._wildcard(name)
        shown = "{}:{}.{}".format(*name)
        if name not in self.tables:
            raise Refusal(404, "notFound", f"Not found: Table {shown}")
        if ".".join(name) in self.denied:
            raise Refusal(403, "accessDenied", f"Access Denied: Table {shown}: User does not have permission")
        return self.tables[name]

    def _wildcard(self, name):
        prefix = name[2].removesuffix("*")
        shards = [
            f"SELECT *, '{table.removeprefix(prefix)}' AS _TABLE_SUFFIX FROM {stored.handle}"
            for (*dataset, table), stored in self.tables.items()
            if tuple(dataset) == name[:2] and table.startswith(prefix)
        ]
        self.duck.execute(f"CREATE OR REPLACE VIEW shards AS {' UNION ALL BY NAME '.join(shards)}")
        return Stored("shards")

    def _listed(self, name):
        stored = self.tables[name]
        return {
            "tableReference": dict(zip(("projectId", "datasetId", "tableId"), name, strict=True)),
            "type": stored.properties.get("type", "VIEW" if stored.view else "TABLE"),
        }

    def _resource(self, name):
        stored = self.find(name)
        resource = {
            **self._listed(name),
            "schema": {"fields": self._fields(f"FROM {stored.handle}", stored.declared)},
        }
        if not stored.view:
            [[rows]] = self.duck.execute(f"SELECT count(*) FROM {stored.handle}").fetchall()
            resource |= {"numRows": str(rows), "numBytes": str(self._bytes(f"FROM {stored.handle}"))}
        elif resource["type"] == "MATERIALIZED_VIEW":
            resource["materializedView"] = {"query": stored.view}
        else:
            resource["view"] = {"query": stored.view, "useLegacySql": False}
        return resource | stored.properties

    def _bytes(self, sql):
        return self.duck.sql(sql).to_arrow_table().nbytes

    def _fields(self, sql, declared):
        result = self.duck.sql(sql)
        return [
            _field(name, type_) | declared.get(name, {})
            for name, type_ in zip(result.columns, result.types, strict=True)
        ]

    def translated(self, sql, home=("", "")):
        return self.with_handles(sqlglot.parse_one(sql, "bigquery").transform(_for_duckdb), home)

    def _insert(self, job):
        configuration = job["configuration"]
        query = configuration["query"]
        self.statements.append(query["query"])
        tree = sqlglot.parse_one(query["query"], "bigquery")
        if not isinstance(tree, exp.Query) or "destinationTable" in query:
            raise Refusal(403, "accessDenied", "Access Denied: The stand-in only reads")
        sql, read = self.translated(query["query"])
        declared = {name: field for stored in read for name, field in stored.declared.items()}
        for stored in read:
            _require_partition_filter(stored, tree)
        try:
            fields = self._fields(
                sql, {s.alias_or_name: declared.get(s.unalias().name, {}) for s in tree.selects}
            )
            scanned = self._bytes(re.sub(r" WHERE .*", "", sql))
            table = self.duck.sql(sql).to_arrow_table()
        except duckdb.Error as error:
            raise Refusal(400, "invalidQuery", str(error)) from error
        job |= {"status": {"state": "DONE"}, "statistics": {"query": {"totalBytesProcessed": str(scanned)}}}
        if configuration.get("dryRun"):
            return job
        if scanned > int(query.get("maximumBytesBilled") or scanned):
            message = f"Query exceeded limit for bytes billed: {query['maximumBytesBilled']}."
            failure = {"reason": "bytesBilledLimitExceeded", "message": message}
            job["status"] |= {"errorResult": failure, "errors": [failure]}
        project, job_id = job["jobReference"]["projectId"], job["jobReference"]["jobId"]
        query["destinationTable"] = {"projectId": project, "datasetId": "_results", "tableId": job_id}
        rows = [_record(row) for row in table.to_pylist()]
        self.jobs[job_id] = job, fields, rows, self.rows_before_loss(len(rows))
        return job


def _require_partition_filter(stored, tree):
    if stored.properties.get("requirePartitionFilter"):
        partitioning = stored.properties.get("timePartitioning") or stored.properties["rangePartitioning"]
        column = partitioning.get("field", "_PARTITIONTIME")
        if not any(
            found.name == column and found.find_ancestor(exp.Where) for found in tree.find_all(exp.Column)
        ):
            message = f"Cannot query over table without a filter over column(s) '{column}'"
            raise Refusal(400, "invalidQuery", message)


def _for_duckdb(node):
    if isinstance(node, exp.Column) and node.name == "_PARTITIONTIME":
        return exp.CurrentDate()
    return node


def _field(name, type_):
    if type_.id == "list":
        return _field(name, type_.children[0][1]) | {"mode": "REPEATED"}
    field = {"name": name, "mode": "NULLABLE"}
    if type_.id == "struct":
        return field | {"type": "RECORD", "fields": [_field(*child) for child in type_.children]}
    if type_.id == "decimal":
        field |= {key: str(value) for key, value in type_.children}
    return field | {"type": "JSON" if str(type_) == "JSON" else _SCALARS[type_.id]}


def _record(row):
    return {"f": [{"v": _cell(value)} for value in row.values()]}


def _cell(value):
    match value:
        case None:
            return None
        case dict():
            return _record(value)
        case list():
            return [{"v": _cell(item)} for item in value]
        case bool():
            return str(value).lower()
        case bytes():
            return base64.b64encode(value).decode()
        case datetime() if value.tzinfo:
            return str((value - _EPOCH) // timedelta(microseconds=1))
        case float():
            return json.dumps(value)
    return value.isoformat() if hasattr(value, "isoformat") else str(value)
