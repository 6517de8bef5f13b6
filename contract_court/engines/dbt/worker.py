"""The dbt process: one `dbt run` that builds whichever models are ordered, each in a fresh database.

The Python of the user's dbt runs this file as a script. That may be Python 3.9 with dbt 1.8 and DuckDB 1.1,
and it has no contract_court to import. Messages are JSON objects, which process.py writes.
"""

from __future__ import annotations

import copy
import gc
import json
import random
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any
from unittest.mock import patch

# Importing dbt and loading a project make millions of objects that stay, so looking for garbage is wasted.
gc.disable()

import duckdb
from dbt import tracking
from dbt.adapters.duckdb.connections import DuckDBConnectionManager
from dbt.adapters.duckdb.environments.local import LocalEnvironment
from dbt.adapters.factory import get_adapter
from dbt.artifacts.resources.types import RunHookType
from dbt.cli.main import dbtRunner
from dbt.contracts.graph.manifest import Manifest
from dbt.flags import get_flags
from dbt.parser.manifest import extended_mashumuro_decoder
from dbt.selected_resources import set_selected_resources
from dbt.task import run
from dbt.task.run import ModelRunner, RunTask
from dbt.task.snapshot import SnapshotRunner
from dbt.version import __version__ as dbt_version

_RUN_ID = "00000000-0000-4000-8000-000000000000"
_READS_FILES = ("external_location", "plugin")
_WRITES_FILES = re.compile(r"\s*(?:copy\s+(?:\(.*\)|\{\{.*?\}\}|\S+)\s+to|export)\b[^;]*;?\s*", re.I | re.S)
# Built in full in an empty database, each of these holds the rows of its query.
_AS_A_TABLE = ("table", "view", "ephemeral", "external", "incremental")


class Environment(LocalEnvironment):
    """Gives dbt the database that is prepared here, in place of the profile's file."""

    cursor_sql = ""

    @classmethod
    def initialize_cursor(cls, creds: Any, cursor: Any, *others: Any, **named: Any) -> Any:
        cursor.execute(cls.cursor_sql)
        return super().initialize_cursor(creds, cursor, *others, **named)


class Builder:
    def __init__(self, task: Any, setup: dict[str, Any]) -> None:
        self._task = task
        self._setup = setup
        self._manifest = task.manifest
        self._adapter: Any = get_adapter(task.config)
        self._optional: list[str] = setup["optional_sql"]
        self._start_hooks = [key for key, node in task.manifest.nodes.items() if "on-run-start" in node.tags]
        Environment.cursor_sql = setup["cursor_sql"]
        # dbt has no option for this.
        if tracking.active_user is not None:
            tracking.active_user.run_started_at = datetime.fromisoformat(setup["instant"])
        self._point_at_the_copies()

    def build(self, order: dict[str, Any]) -> dict[str, str]:
        """The reply: empty, or the model's own `error`, or why it is `unsupported`."""
        nodes = self._manifest.nodes
        if order["model_id"] not in nodes:
            return {"unsupported": "dbt no longer finds this model. Compile the project again."}
        # dbt compiles nodes in place, and would use this model's SQL again for the next pass.
        pristine = {key: nodes[key] for key in (*self._inlined(order["model_id"]), *self._start_hooks)}
        nodes.update(copy.deepcopy(pristine))
        environment: Any = Environment(self._task.config.credentials)
        environment.conn = connection = duckdb.connect(config=self._setup["duckdb_config"])
        DuckDBConnectionManager._ENV = environment
        self._adapter.cache.clear()
        try:
            node = self._as_a_table(nodes[order["model_id"]], order)
            if _is_microbatch(node) and not hasattr(run, "MicrobatchBatchRunner"):
                return {"unsupported": f"dbt {dbt_version} is too old to run its batches here."}
            try:
                self._prepare(connection, order, node.language == "sql")
            except duckdb.Error as error:
                return {"unsupported": f"The DuckDB of your dbt cannot take its inputs: {error}"}
            return self._run(node, environment, order)
        except Exception as error:  # noqa: BLE001  The project's macros can raise anything.
            return {"error": str(error) or repr(error)}
        finally:
            nodes.update(pristine)
            connection.close()

    def _prepare(self, connection: Any, order: dict[str, Any], shut_out_files: bool) -> None:
        connection.execute(self._setup["required_sql"])
        # As in the sandbox, what can't be made shows up as the error of the model that needs it.
        for sql in list(self._optional):
            try:
                connection.execute(sql)
            except duckdb.Error:
                self._optional.remove(sql)
        connection.execute(order["prepare_sql"])
        # DuckDB reads no data frame once files are shut out, which a Python model needs.
        if shut_out_files:
            connection.execute("SET GLOBAL enable_external_access = false")

    def _run(self, node: Any, environment: Any, order: dict[str, Any]) -> dict[str, str]:
        set_selected_resources({node.unique_id})
        object.__setattr__(get_flags(), "FULL_REFRESH", not order["is_stored"])  # type: ignore[no-untyped-call]
        _seed_randomness(node.language == "python")
        if self._start_hooks:
            with self._adapter.connection_named("master"):
                self._task.safe_run_hooks(self._adapter, RunHookType.Start, {})
        if _is_just_its_query(node):
            with self._adapter.connection_named(node.unique_id, node):
                query = self._task.compiler.compile_node(node, self._manifest, {}, write=False).compiled_code
        else:
            for runner in self._runners(node):
                result = runner.safe_run(self._manifest)
                if result.status != "success":
                    return {"error": str(result.message)}
            query = f"FROM {order['built']}"
        environment.handle().cursor().execute(f"CREATE TABLE {order['result']} AS (\n{query}\n)")
        environment.conn.execute(order["finish_sql"])
        return {}

    def _runners(self, node: Any) -> Iterator[Any]:
        """dbt's own, for the whole model or for each batch of its next run."""
        config, adapter = self._task.config, self._adapter
        if not _is_microbatch(node):
            kind = SnapshotRunner if node.resource_type == "snapshot" else ModelRunner
            yield kind(config, adapter, node, 1, 1)
            return
        from dbt.materializations.incremental.microbatch import MicrobatchBuilder

        periods: Any = MicrobatchBuilder(
            node, True, None, None, datetime.fromisoformat(self._setup["instant"])
        )
        end = periods.build_end_time()
        batches = dict(enumerate(periods.build_batches(periods.build_start_time(end), end)))
        for index in batches:
            batch = copy.deepcopy(node)
            batch.config.pre_hook = batch.config.pre_hook if index == 0 else []
            batch.config.post_hook = batch.config.post_hook if index == len(batches) - 1 else []
            yield run.MicrobatchBatchRunner(config, adapter, batch, 1, 1, index, batches, True, True)

    def _inlined(self, key: str) -> set[str]:
        """The node, and the ephemeral models that dbt writes into its SQL."""
        nodes = self._manifest.nodes
        parents = (p for p in nodes[key].depends_on.nodes if p in nodes and nodes[p].is_ephemeral_model)
        return {key}.union(*map(self._inlined, parents))

    def _point_at_the_copies(self) -> None:
        """Name each table as the user's manifest does, and read file sources from their migrated copies."""
        for key, names in self._setup["relations"].items():
            if source := self._manifest.sources.get(key):
                source.database, source.schema, source.identifier = names
                for name in _READS_FILES:
                    source.meta.pop(name, None)
                    source.source_meta.pop(name, None)
                    source.config.extra.pop(name, None)
                    (source.config.get("meta") or {}).pop(name, None)
            elif (node := self._manifest.nodes.get(key)) and not node.is_ephemeral_model:
                node.database, node.schema, node.alias = names
        self._manifest.build_flat_graph()

    def _as_a_table(self, node: Any, order: dict[str, Any]) -> Any:
        """The model, unable to put the sandbox's rows where the real ones go."""
        node.database, node.schema, node.alias = self._setup["relations"][node.unique_id]
        if node.config.materialized in _AS_A_TABLE and not order["is_stored"]:
            node.config.materialized = "table"
        for hooks in (node.config.pre_hook, node.config.post_hook):
            hooks[:] = [
                hook for hook in hooks if order["with_hooks"] and not _WRITES_FILES.fullmatch(hook.sql)
            ]
        return node


def _is_microbatch(node: Any) -> bool:
    config = node.config
    return bool(config.materialized == "incremental" and config.incremental_strategy == "microbatch")


def _is_just_its_query(node: Any) -> bool:
    """Whether dbt's materialization, which takes longer than compiling does, would add nothing."""
    config = node.config
    extras = config.pre_hook or config.post_hook or config.get("sql_header") or config.contract.enforced
    return bool(node.language == "sql" and config.materialized == "table" and not extras) and (
        "sql_header" not in node.raw_code
    )


def _seed_randomness(with_numpy: bool) -> None:
    random.seed(0)
    if with_numpy:
        with suppress(ImportError):
            import numpy

            numpy.random.seed(0)


def _parsed_before(record: str | None) -> Any:
    """What the user's `dbt compile` parsed, if this is the same dbt. Otherwise dbt parses the files."""
    if record is None:
        return None
    try:
        manifest = Manifest.from_msgpack(Path(record).read_bytes(), decoder=extended_mashumuro_decoder)
    except Exception:  # noqa: BLE001  Another version's record can fail in any way.
        return None
    return manifest if manifest.metadata.dbt_version == dbt_version else None


def serve(channel: Connection) -> None:
    setup = json.loads(channel.recv_bytes())

    def reply(message: dict[str, str]) -> None:
        channel.send_bytes(json.dumps(message).encode())

    def take_orders(task: Any) -> None:
        builder = Builder(task, setup)
        gc.freeze()
        gc.enable()
        reply({"dbt": dbt_version, "duckdb": duckdb.__version__})
        while True:
            reply(builder.build(json.loads(channel.recv_bytes())))

    with (
        patch.object(RunTask, "run", take_orders),
        patch("dbt.context.base.get_invocation_id", lambda: _RUN_ID),
    ):
        outcome = dbtRunner(_parsed_before(setup["parse_record"])).invoke(setup["arguments"])
    reply({"unsupported": " ".join(str(outcome.exception).split())})


if __name__ == "__main__":
    # A Python model must not find this folder's modules in place of its own.
    sys.path[:] = [entry for entry in sys.path if Path(entry).resolve() != Path(__file__).resolve().parent]
    serve(Connection(int(sys.argv[1])))
