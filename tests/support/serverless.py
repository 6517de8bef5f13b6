"""A gateway on loopback before the real Spark Connect, which refuses what Databricks serverless refuses.

The settings and the caching calls are those of Databricks' "Serverless compute limitations" and "Set Spark
configuration properties". The routing header and the error on views are as its users report them.
"""

import json
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import grpc
from google.protobuf.any_pb2 import Any
from google.rpc import code_pb2, error_details_pb2, status_pb2
from grpc_status import rpc_status
from pyspark.sql.connect import proto

from tests.support.services import service_url

SETTABLE = {
    "spark.databricks.execution.timeout",
    "spark.sql.ansi.enabled",
    "spark.sql.files.maxPartitionBytes",
    "spark.sql.legacy.timeParserPolicy",
    "spark.sql.session.timeZone",
    "spark.sql.shuffle.partitions",
}
_SERVICE = proto.DESCRIPTOR.pool.FindServiceByName("spark.connect.SparkConnectService")
_CACHING_SQL = r"(UN)?CACHE |REFRESH |CLEAR CACHE"
_CACHING_CALLS = re.compile(
    r"checkpoint_command|persist \{|cache_table|clear_cache|refresh_table|is_global: true"
)


class Refused(Exception):
    pass


class Gateway(grpc.GenericRpcHandler):
    """Each new session starts with the `preset` settings. Statements that match `denied` are refused too."""

    def __init__(self, cluster, settable=SETTABLE, preset=None, denied=None):
        self.cluster, self.settable, self.preset, self.denied = cluster, settable, preset or {}, denied
        self.catalogs = {}

    def service(self, details):
        method = _SERVICE.methods_by_name[details.method.rpartition("/")[2]]
        if method.client_streaming:
            forward = self.cluster.stream_unary(details.method)
            return grpc.stream_unary_rpc_method_handler(lambda requests, _: forward(requests))
        parse = getattr(proto, method.input_type.name).FromString

        def one(request, context):
            with self.answering(parse(request), context):
                return self.cluster.unary_unary(details.method)(request)

        def many(request, context):
            with self.answering(parse(request), context):
                yield from self.cluster.unary_stream(details.method)(request)

        if method.server_streaming:
            return grpc.unary_stream_rpc_method_handler(many)
        return grpc.unary_unary_rpc_method_handler(one)

    @contextmanager
    def answering(self, request, context):
        if "x-databricks-session-id" not in dict(context.invocation_metadata()):
            context.abort(grpc.StatusCode.INVALID_ARGUMENT, "Invalid compute mode headers.")
        try:
            self.start_session(request)
            self.check(request)
            yield
        except Refused as refusal:
            classes, detail = json.dumps(["org.apache.spark.sql.AnalysisException"]), Any()
            detail.Pack(error_details_pb2.ErrorInfo(metadata={"classes": classes}))
            status = status_pb2.Status(code=code_pb2.INTERNAL, message=str(refusal), details=[detail])
            context.abort_with_status(rpc_status.to_status(status))
        except grpc.RpcError as error:
            context.set_trailing_metadata(error.trailing_metadata())
            context.abort(error.code(), error.details())

    def start_session(self, request):
        if request.session_id not in self.catalogs:
            self.catalogs[request.session_id] = self.preset.get("spark.sql.defaultCatalog", "spark_catalog")
            first = proto.ConfigRequest(session_id=request.session_id, user_context=request.user_context)
            first.operation.set.SetInParent()
            first.operation.set.pairs.extend(proto.KeyValue(key=k, value=v) for k, v in self.preset.items())
            self.cluster.unary_unary(f"/{_SERVICE.full_name}/Config")(first.SerializeToString())

    def check(self, request):
        if isinstance(request, proto.ConfigRequest):
            for pair in request.operation.set.pairs:
                if pair.key not in self.settable:
                    raise Refused(f"[CONFIG_NOT_AVAILABLE] {pair.key} is not available. SQLSTATE: 42K0I")
            return
        is_plan = isinstance(request, proto.ExecutePlanRequest)
        sql, text = request.plan.command.sql_command.input.sql.query if is_plan else "", str(request)
        if _CACHING_CALLS.search(text) or re.match(_CACHING_SQL, sql) or 'paths: "file:' in text:
            raise Refused("[NOT_SUPPORTED_WITH_SERVERLESS] Not on serverless compute. SQLSTATE: 0A000")
        if self.denied and re.match(self.denied, sql):
            raise Refused("[INSUFFICIENT_PRIVILEGES] The user may not do that. SQLSTATE: 42501")
        if switch := re.match(r"SET CATALOG `(\w+)`", sql):
            self.catalogs[request.session_id] = switch[1]
        listing = re.match(r"SHOW VIEWS IN `(\w+)`\.", sql)
        if listing and listing[1] != self.catalogs[request.session_id]:
            raise Refused("[CROSS_CATALOG_SCHEMA_REFERENCE_NOT_SUPPORTED] Use the catalog. SQLSTATE: 0A000")


@contextmanager
def serverless(**rules):
    """Gives the gateway's address."""
    with grpc.insecure_channel(service_url("spark").removeprefix("sc://")) as cluster:
        server = grpc.server(ThreadPoolExecutor(32), [Gateway(cluster, **rules)])
        port = server.add_insecure_port("127.0.0.1:0")
        server.start()
        try:
            yield f"sc://127.0.0.1:{port}"
        finally:
            server.stop(0).wait()
