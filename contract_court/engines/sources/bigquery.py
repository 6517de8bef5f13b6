"""BigQuery, read with Google's client: its API for names and types, and one query job for each table."""

import re
from collections.abc import Collection, Iterator, Sequence
from functools import partial

import pyarrow
import requests
from google.api_core import exceptions as api_errors
from google.api_core.client_options import ClientOptions
from google.auth import exceptions as auth_errors
from google.auth.transport.requests import Request
from google.cloud import bigquery

from contract_court.engines.sources.bigquery_sign_in import SignIn
from contract_court.engines.sources.bigquery_types import as_fetched, stored_column
from contract_court.engines.sources.warehouse import Fault, Output, Read, StoredColumn, StoredRelation
from contract_court.errors import CourtError
from contract_court.sql.relations import Relation

_RETRY_SECONDS = 20
_REQUEST_SECONDS = 120
_JOB_SECONDS = 3600
_PASSING = {"backendError", "internalError", "jobBackendError", "jobInternalError"}
_SUFFIX = "_TABLE_SUFFIX"


def open_warehouse(output: Output) -> "BigQuery":
    return BigQuery(output)


class BigQuery:
    grants = (
        "The account needs BigQuery Data Viewer on the dataset, "
        "and BigQuery Job User on the project that runs the queries."
    )

    def __init__(self, output: Output) -> None:
        self._output = output
        self._sign_in = SignIn(output)
        self._project = str(output.get("project") or output.get("database") or "")
        self.address = f"bigquery://{self._project}"
        self._retry = bigquery.DEFAULT_RETRY.with_timeout(
            _number(output, "job_retry_deadline_seconds") or _RETRY_SECONDS
        )
        self._job_seconds = (
            _number(output, "job_execution_timeout_seconds", "timeout_seconds") or _JOB_SECONDS
        )
        self._most_bytes = _number(output, "maximum_bytes_billed")
        self._connected: bigquery.Client | None = None
        self._tables: dict[tuple[str, ...], bigquery.Table] = {}
        self._listed: dict[tuple[str, ...], Relation] = {}
        self._newest_shards: dict[tuple[str, ...], Relation] = {}

    @property
    def secrets(self) -> Collection[str]:
        return self._sign_in.secrets

    @property
    def _client(self) -> bigquery.Client:
        assert self._connected is not None
        return self._connected

    def connect(self) -> None:
        output = self._output
        credentials = self._sign_in.credentials()
        if not credentials.valid:
            credentials.refresh(Request())
        # With no project, the client asks the environment for one, as dbt does.
        self._connected = bigquery.Client(
            output.get("execution_project") or self._project or None,
            credentials,
            location=output.get("location") or None,
            client_options=ClientOptions(
                api_endpoint=output.get("api_endpoint") or None,
                quota_project_id=output.get("quota_project") or None,
            ),
        )

    def relations(self, database: str, schemas: Collection[str]) -> Sequence[StoredRelation]:
        found: list[StoredRelation] = []
        for schema in schemas:
            dataset = bigquery.DatasetReference(database or self._client.project, schema)
            try:
                listed = list(
                    self._client.list_tables(
                        dataset, page_size=1000, retry=self._retry, timeout=_REQUEST_SECONDS
                    )
                )
            except api_errors.NotFound:
                continue
            for item in listed:
                relation = Relation(dataset.project, item.dataset_id, item.table_id)
                if "VIEW" in (item.table_type or ""):
                    found.append(StoredRelation(relation, True, partial(self._view, relation)))
                else:
                    found.append(StoredRelation(relation))
                    self._listed[relation.parts] = relation
        return found

    def _view(self, relation: Relation) -> StoredRelation:
        view = self._table(relation)
        query = None if view.view_use_legacy_sql else view.view_query or view.mview_query
        return StoredRelation(relation, is_view=True, definition=query or "")

    def wildcard(self, pattern: Relation) -> StoredRelation | None:
        """BigQuery gives a wildcard the columns of its newest table, taken here to be the last by name."""
        prefix = pattern.name.removesuffix("*")
        beside = (table for table in self._listed.values() if table.key[:2] == pattern.key[:2])
        shards = sorted((t for t in beside if t.name.startswith(prefix)), key=lambda t: t.name, reverse=True)
        if not shards:
            return None
        self._newest_shards[pattern.parts] = shards[0]
        selects = [
            f"SELECT *, {shard.name.removeprefix(prefix)!r} AS {_SUFFIX} FROM {_quoted(*shard.parts)}"
            for shard in shards
        ]
        return StoredRelation(pattern, is_view=True, definition=_union(selects))

    def _table(self, relation: Relation) -> bigquery.Table:
        relation = self._newest_shards.get(relation.parts, relation)
        if relation.parts not in self._tables:
            reference = bigquery.DatasetReference(relation.database, relation.schema).table(relation.name)
            table = self._client.get_table(reference, retry=self._retry, timeout=_REQUEST_SECONDS)
            self._tables[relation.parts] = table
        return self._tables[relation.parts]

    def columns(self, relation: Relation) -> Sequence[StoredColumn]:
        columns = [stored_column(field) for field in self._table(relation).schema]
        if relation.parts in self._newest_shards:
            columns.append(StoredColumn(_SUFFIX, "VARCHAR", "STRING"))
        return columns

    def size(self, read: Read) -> int | None:
        """A dry run is free. It gives no size for an external table, or one with row-level security."""
        scanned = self._job(read, dry_run=True).total_bytes_processed
        size: int | None = scanned or self._table(read.relation).num_bytes
        return size

    def batches(self, read: Read) -> Iterator[pyarrow.RecordBatch]:
        job = self._job(read)
        try:
            schema = job.result(retry=self._retry, job_retry=None, timeout=self._job_seconds).schema
        except TimeoutError:
            raise CourtError(
                f"{read.relation} was not read within {self._job_seconds} seconds",
                file=self.address,
                remedy="Raise job_execution_timeout_seconds in the profile.",
            ) from None
        fields = [as_fetched(field) for field in schema]
        rows = self._client.list_rows(job.destination, fields, retry=self._retry, timeout=_REQUEST_SECONDS)
        yield from rows.to_arrow_iterable()

    def _job(self, read: Read, dry_run: bool = False) -> bigquery.QueryJob:
        config = bigquery.QueryJobConfig(dry_run=dry_run, labels={"application": "contract-court"})
        # A cached result would be said to have no size.
        config.use_query_cache = not dry_run
        config.job_timeout_ms = self._job_seconds * 1000
        if self._most_bytes:
            config.maximum_bytes_billed = self._most_bytes
        if str(self._output.get("priority")).lower() == "batch":
            config.priority = bigquery.QueryPriority.BATCH
        if reservation := self._output.get("reservation"):
            config.reservation = reservation
        sql = self._select(read)
        return self._client.query(sql, config, retry=self._retry, job_retry=None, timeout=_REQUEST_SECONDS)

    def _select(self, read: Read) -> str:
        # Without aliases, a result couldn't hold _TABLE_SUFFIX, and a column that is named like its table
        # would stand for the whole row.
        names = ", ".join(f"{_quoted(column.name)} AS c{place}" for place, column in enumerate(read.columns))
        conditions = []
        if partition := _required_filter(self._table(read.relation)):
            conditions.append(f"({_quoted(partition)} IS NULL OR {_quoted(partition)} IS NOT NULL)")
        if read.draw:
            conditions.append(f"TO_HEX(MD5({_text(read.draw.key)})) < '{read.draw.below}'")
        where = f" WHERE {' AND '.join(conditions)}" if conditions else ""
        return f"SELECT {names} FROM {_quoted(*read.relation.parts)} AS court_source{where}"

    def fault(self, error: Exception) -> Fault | None:
        match error:
            case api_errors.RetryError() | auth_errors.TransportError() | requests.RequestException():
                return "lost"
            # The client gives status 500 to any failed job whose reason it doesn't know.
            case api_errors.ServerError() if _reasons(error) & _PASSING or not error.errors:
                return "lost"
            case auth_errors.GoogleAuthError() | api_errors.Unauthorized():
                return "sign-in"
            case api_errors.NotFound():
                return "denied"
            case api_errors.Forbidden() if "accessDenied" in _reasons(error):
                return "denied"
        return "other" if isinstance(error, api_errors.GoogleAPIError) else None

    def close(self) -> None:
        if self._connected:
            self._connected.close()
        self._connected = None


def _number(output: Output, *names: str) -> int:
    name = next((name for name in names if output.get(name)), "")
    try:
        return int(output[name]) if name else 0
    except (TypeError, ValueError):
        raise CourtError(f"The BigQuery profile's {name} is not a whole number", remedy="Mend it.") from None


def _reasons(error: api_errors.GoogleAPICallError) -> set[str]:
    return {detail.get("reason") for detail in error.errors}


def _quoted(*parts: str) -> str:
    """BigQuery escapes with a backslash, where others double the quote."""
    return ".".join("`{}`".format(re.sub(r"[`\\]", r"\\\g<0>", part)) for part in parts)


def _union(selects: Sequence[str]) -> str:
    """In halves, since a chain of years of shards would be too deep to parse.

    It only ever runs in the sandbox, where a union by name gives NULL for the columns that a shard lacks.
    """
    if len(selects) == 1:
        return selects[0]
    half = len(selects) // 2
    return f"({_union(selects[:half])}) UNION ALL BY NAME ({_union(selects[half:])})"


def _text(key: StoredColumn) -> str:
    has_no_cast = key.declared.startswith(("ARRAY", "STRUCT", "JSON", "GEOGRAPHY", "BYTES"))
    return f"TO_JSON_STRING({_quoted(key.name)})" if has_no_cast else f"CAST({_quoted(key.name)} AS STRING)"


def _required_filter(table: bigquery.Table) -> str | None:
    """The column that a query must filter on. dbt-bigquery meets the demand with the same condition."""
    resource = table.to_api_repr()
    folders = resource.get("externalDataConfiguration", {}).get("hivePartitioningOptions", {})
    if folders.get("requirePartitionFilter"):
        return next(iter(folders.get("fields", ())), None)
    partitioning = resource.get("timePartitioning") or resource.get("rangePartitioning") or {}
    is_required = resource.get("requirePartitionFilter") or partitioning.get("requirePartitionFilter")
    return partitioning.get("field", "_PARTITIONTIME") if is_required else None
