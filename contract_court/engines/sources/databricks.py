"""A Databricks SQL warehouse or cluster, read with the maker's SQL connector."""

import logging
import re
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from itertools import takewhile
from typing import Any

import pyarrow
from databricks.sql import exc
from databricks.sql.client import Connection, Cursor
from urllib3.exceptions import HTTPError

from contract_court.engines.sources.databricks_sign_in import SignIn, SignInError
from contract_court.engines.sources.databricks_types import sent, stored_columns
from contract_court.engines.sources.warehouse import (
    READS_NOTHING,
    Fault,
    Output,
    Read,
    StoredColumn,
    StoredFunction,
    StoredRelation,
)
from contract_court.errors import CourtError
from contract_court.sql.relations import Relation, quote

_BATCH_ROWS = 100_000
_BYTES_A_VALUE = 8
_STARTING_SECONDS = 900
# By itself the connector tries for 15 minutes, even to reach a host that doesn't exist.
_DEFAULTS = {"_retry_stop_after_attempts_count": 4, "_socket_timeout": 600}
_FIXED = {
    "enable_telemetry": False,
    "force_enable_telemetry": False,
    "use_kernel": False,
    "use_sea": False,
    **{f"_use_arrow_native_{kind}": True for kind in ("complex_types", "decimals", "timestamps")},
}
_CREDENTIAL = re.compile(r"authorization|token|key|secret|password", re.IGNORECASE)
_ABSENT = re.compile(r"(SCHEMA|CATALOG|TABLE_OR_VIEW)_NOT_FOUND|NO_SUCH_CATALOG")
_DENIED = re.compile(r"INSUFFICIENT_PERMISSIONS|PERMISSION_DENIED|UNAUTHORIZED_ACCESS|User does not have")

# Without a handler, Python prints their warnings, which no one has cleared of secrets.
logging.getLogger("databricks").addHandler(logging.NullHandler())


def open_warehouse(output: Output) -> "Databricks":
    return Databricks(output)


class Databricks:
    grants = "The principal needs USE CATALOG, USE SCHEMA and SELECT, and CAN USE on the SQL warehouse."

    def __init__(self, output: Output) -> None:
        for name in ("host", "http_path"):
            if not output.get(name):
                raise CourtError(
                    f"The Databricks profile has no {name}",
                    remedy="Copy it from the SQL warehouse's connection details.",
                )
        self._output = output
        self._sign_in = SignIn(output)
        self._session = dict(output.get("session_properties") or {})
        named = self._session.pop("databricks.catalog", None)
        self._catalog = str(output.get("catalog") or output.get("database") or named or "hive_metastore")
        given = output.get("connection_parameters") or {}
        self._parameters = {**_DEFAULTS, **{name: _typed(value) for name, value in given.items()}, **_FIXED}
        self._headers = dict(self._parameters.pop("http_headers", None) or {})
        self._sign_in.secrets.update(
            value
            for name, value in (*given.items(), *self._headers.items())
            if _CREDENTIAL.search(name) and isinstance(value, str)
        )
        self.address = f"databricks://{str(output['host']).rpartition('://')[2].rstrip('/')}/{self._catalog}"
        self._connection: Connection | None = None
        self._views: set[Relation] = set()
        self._widths: dict[Relation, int] = {}

    @property
    def secrets(self) -> Collection[str]:
        return self._sign_in.secrets

    def connect(self) -> None:
        deadline = time.monotonic() + _STARTING_SECONDS
        while self._connection is None:
            try:
                self._connection = Connection(
                    self._output["host"],
                    self._output["http_path"],
                    http_headers=list(self._headers.items()),
                    session_configuration=self._session,
                    **{**self._parameters, **self._sign_in.arguments(), "user_agent_entry": "contract-court"},
                )
            except (exc.Error, HTTPError) as error:
                # Compute that was stopped answers so until it has started.
                if _status(error) != 503 or time.monotonic() > deadline:
                    raise
                time.sleep(1)

    def relations(self, database: str, schemas: Collection[str]) -> Sequence[StoredRelation]:
        """information_schema lacks the Hive metastore, and shows a view's query only to its owner."""
        catalog = database or self._catalog
        found = []
        for schema in schemas:
            place = Relation(catalog.lower(), schema.lower(), "")
            try:
                names = {row[1] for row in self._rows(f"SHOW TABLES IN {place.sql('`')}") if not row[2]}
            except exc.ServerOperationError as error:
                if not _ABSENT.search(str(error)):
                    raise
                continue
            views = self._view_names(place)
            for name in sorted(names | views):
                relation = Relation(place.database, place.schema, name)
                if name in views:
                    self._views.add(relation)
                    found.append(StoredRelation(relation, True, partial(self._view, relation)))
                else:
                    found.append(StoredRelation(relation))
        return found

    def _view_names(self, place: Relation) -> set[str]:
        # SHOW VIEWS works only in the session's own catalog.
        self._rows(f"USE CATALOG {quote(place.database, '`')}")
        try:
            return {row[1] for row in self._rows(f"SHOW VIEWS IN {place.sql('`')}") if not row[2]}
        except exc.ServerOperationError as error:
            if "MISSING_CATALOG_ABILITY" not in str(error):
                raise
            return set()

    def _view(self, relation: Relation) -> StoredRelation:
        details = {row[0]: row[1] for row in self._rows(f"DESCRIBE TABLE EXTENDED {relation.sql('`')}")}
        catalog, _, schema = details.get("View Catalog and Namespace", "").replace("`", "").partition(".")
        home = (relation.database if catalog == "spark_catalog" else catalog, schema) if schema else None
        return StoredRelation(relation, is_view=True, definition=details.get("View Text", ""), home=home)

    def functions(self, database: str, schema: str) -> Sequence[StoredFunction]:
        """information_schema lacks the Hive metastore, so the schemas of bare names are asked too."""
        homes = (Relation(database or self._catalog, name, "") for name in (schema, "default"))
        names: set[Relation] = set()
        refusals = []
        listings: list[Callable[[], Iterable[Relation]]] = [self._routines]
        listings += (partial(self._functions_in, home) for home in homes)
        for listing in listings:
            try:
                names.update(listing())
            except exc.ServerOperationError as error:
                if self.fault(error) == "lost":
                    raise
                refusals.append(error)
        if len(refusals) == len(listings):
            raise refusals[0]
        return [
            StoredFunction(name, partial(self._body, name)) for name in sorted(names, key=lambda n: n.key)
        ]

    def _routines(self) -> list[Relation]:
        rows = self._rows(
            "SELECT routine_catalog, routine_schema, routine_name FROM system.information_schema.routines "
            "WHERE routine_catalog <> 'system'"
        )
        return [Relation(*row) for row in rows]

    def _functions_in(self, place: Relation) -> list[Relation]:
        self._rows(f"USE CATALOG {quote(place.database, '`')}")
        rows = self._rows(f"SHOW USER FUNCTIONS IN {place.sql('`')}")
        return [Relation(place.database, place.schema, row[0].rpartition(".")[2].strip("`")) for row in rows]

    def _body(self, function: Relation) -> str:
        """Each row is a line such as `Type: SCALAR`, and the body comes last."""
        text = "\n".join(row[0] for row in self._rows(f"DESCRIBE FUNCTION EXTENDED {function.sql('`')}"))
        heading, _, body = text.partition("\nBody:")
        return READS_NOTHING if re.search(r"(?im)^Language:\s*python\b", heading) else body.strip()

    def columns(self, relation: Relation) -> Sequence[StoredColumn]:
        name = relation.sql("`")
        with self._executed(f"SELECT * FROM {name} LIMIT 0") as cursor:
            schema = cursor.fetchall_arrow().schema
        self._widths[relation] = len(schema)
        # Sections such as the partitioning follow the columns, and have no types of their own.
        described = takewhile(lambda row: row[1], self._rows(f"DESCRIBE TABLE {name}"))
        create = ""
        if relation not in self._views:
            # A shared or a federated table has no such statement.
            with suppress(exc.ServerOperationError):
                create = self._rows(f"SHOW CREATE TABLE {name}")[0][0]
        return stored_columns(schema, {row[0]: row[1] for row in described}, create)

    def size(self, read: Read) -> int | None:
        """Delta's own size is of compressed files, and a view has none, so the count of rows sets a floor."""
        name = read.relation.sql("`")
        size: int = self._rows(f"SELECT count(*) FROM {name}")[0][0] * len(read.columns) * _BYTES_A_VALUE
        if read.relation not in self._views:
            with suppress(exc.ServerOperationError):
                stored = self._rows(f"DESCRIBE DETAIL {name}")[0]["sizeInBytes"] or 0
                size = max(size, stored * len(read.columns) // self._widths[read.relation])
        return size

    def batches(self, read: Read) -> Iterator[pyarrow.Table]:
        sql = f"SELECT {', '.join(map(sent, read.columns))} FROM {read.relation.sql('`')}"
        if read.draw:
            sql += f" WHERE md5(CAST({quote(read.draw.key.name, '`')} AS STRING)) < '{read.draw.below}'"
        with self._executed(sql) as cursor:
            while (batch := cursor.fetchmany_arrow(_BATCH_ROWS)).num_rows:
                yield batch

    def time_zone(self) -> str:
        return str(self._rows("SELECT current_timezone()")[0][0]).removeprefix("Etc/")

    def _rows(self, sql: str) -> list[Any]:
        with self._executed(sql) as cursor:
            return list(cursor.fetchall())

    @contextmanager
    def _executed(self, sql: str) -> Iterator[Cursor]:
        assert self._connection is not None
        cursor = self._connection.cursor()
        try:
            cursor.execute(sql)
            yield cursor
        except (exc.Error, HTTPError, OSError) as error:
            # Large results come from cloud storage, by links whose signature lets anyone download them.
            self._sign_in.secrets.update(re.findall(r"(?<=\?)\S+=\S+", str(error)))
            raise
        finally:
            with suppress(exc.Error, HTTPError, OSError):
                cursor.close()

    def fault(self, error: Exception) -> Fault | None:
        if isinstance(error, SignInError) or _status(error) in (401, 403):
            return "sign-in"
        if isinstance(error, exc.RequestError | exc.DataError | HTTPError | OSError):
            return "other" if _status(error) in (400, 404) else "lost"
        if not isinstance(error, exc.Error):
            return None
        if "Invalid SessionHandle" in str(error):
            return "lost"
        return "denied" if _DENIED.search(str(error)) or _ABSENT.search(str(error)) else "other"

    def close(self) -> None:
        if self._connection:
            with suppress(exc.Error, HTTPError, OSError):
                self._connection.close()
        self._connection = None


def _status(error: Exception) -> int | None:
    """The HTTP status that a request ended with."""
    if retried := re.search(r"too many (\d+) error responses", str(error)):
        return int(retried[1])
    return error.context.get("http-code") if isinstance(error, exc.RequestError) else None


def _typed(value: Any) -> Any:
    """A flag or a number that Jinja left as text. The connector would take `false` for true."""
    if not isinstance(value, str):
        return value
    if re.fullmatch(r"\d+(\.\d+)?", value):
        return float(value) if "." in value else int(value)
    return {"true": True, "false": False}.get(value.lower(), value)
