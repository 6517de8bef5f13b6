"""The dbt process: parse the project against a generated profile, then build the models that are ordered."""

import copy
import json
import re
import sys
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any
from unittest.mock import patch

from dbt import tracking
from dbt.adapters.duckdb.connections import DuckDBConnectionManager
from dbt.cli.main import dbtRunner, dbtRunnerResult

from contract_court.engines.dbt import plugin
from contract_court.engines.dbt.messages import Order, Setup, failure_of
from contract_court.engines.dbt.warehouse import Warehouse
from contract_court.engines.protocol import Failure

_PROFILE = "contract_court"
_RUN_ID = "00000000-0000-4000-8000-000000000000"
_READS_FILES = ("external_location", "plugin")
_WRITES_FILES = re.compile(r"\s*(?:copy\s+(?:\(.*\)|\{\{.*?\}\}|\S+)\s+to|export)\b[^;]*;?\s*", re.I | re.S)


class Builder:
    def __init__(self, setup: Setup, folder: Path) -> None:
        self._setup = setup
        self._folder = folder
        self._warehouse = Warehouse(setup, folder)
        self._manifest: Any = None

    def parse(self) -> Failure | None:
        outputs = {self._setup.target: self._warehouse.output(plugin.__name__)}
        (self._folder / "profiles.yml").write_text(json.dumps({_PROFILE: {"outputs": outputs}}))
        outcome = self._invoke("parse")
        if not outcome.success:
            return Failure("unsupported", " ".join(str(outcome.exception).split()))
        self._manifest = outcome.result
        self._point_at_the_copies()
        return None

    def build(self, order: Order) -> Failure | None:
        nodes = self._manifest.nodes
        if order.model_id not in nodes:
            return Failure("unsupported", "dbt no longer finds this model. Compile the project again.")
        # dbt compiles nodes in place, and would use this model's SQL again for the next pass.
        pristine = {
            key: copy.deepcopy(node)
            for key, node in nodes.items()
            if key == order.model_id or node.is_ephemeral_model or node.resource_type == "operation"
        }
        node = self._as_a_table(nodes[order.model_id], order.with_hooks)
        plugin.Plugin.shuts_out_files = node.language == "sql"
        command = ["snapshot"] if node.resource_type == "snapshot" else ["run", "--full-refresh"]
        self._warehouse.stock(order)
        try:
            outcome = self._invoke(*command, "--select", f"tag:{_PROFILE}")
        finally:
            nodes.update(pristine)
            DuckDBConnectionManager.close_all_connections()  # type: ignore[no-untyped-call]
        results = getattr(outcome.result, "results", ())
        result = next((result for result in results if result.node.unique_id == order.model_id), None)
        if result is None or result.status == "skipped":
            return Failure("unsupported", f"dbt did not get as far as this model: {outcome.exception or ''}")
        if result.status != "success":
            return failure_of(str(result.message))
        self._warehouse.collect(order)
        return None

    def _point_at_the_copies(self) -> None:
        """Name each table as the user's manifest does, and read file sources from their migrated copies."""
        for key, relation in self._setup.relations.items():
            if source := self._manifest.sources.get(key):
                source.database, source.schema = relation.database, relation.schema
                source.identifier = relation.name
                for name in _READS_FILES:
                    source.meta.pop(name, None)
                    source.config.extra.pop(name, None)
                    source.config.meta.pop(name, None)
            elif (node := self._manifest.nodes.get(key)) and not node.is_ephemeral_model:
                node.database, node.schema, node.alias = relation.database, relation.schema, relation.name
        # What runs at the end would see one model alone, and tests only slow down each of dbt's starts.
        for key, node in list(self._manifest.nodes.items()):
            if "on-run-end" in node.tags or node.resource_type == "test":
                del self._manifest.nodes[key]

    def _as_a_table(self, node: Any, with_hooks: bool) -> Any:
        """The model, tagged for selection, and unable to put the sandbox's rows where the real ones go."""
        relation = self._setup.relations[node.unique_id]
        node.database, node.schema, node.alias = relation.database, relation.schema, relation.name
        node.tags = [*node.tags, _PROFILE]
        if node.config.materialized in ("ephemeral", "view", "external"):
            node.config.materialized = "table"
        for hooks in (node.config.pre_hook, node.config.post_hook):
            hooks[:] = [hook for hook in hooks if with_hooks and not _WRITES_FILES.fullmatch(hook.sql)]
        return node

    def _invoke(self, *arguments: str) -> dbtRunnerResult:
        options = {
            "project-dir": self._setup.root,
            "profiles-dir": self._folder,
            "profile": _PROFILE,
            "target": self._setup.target,
            "target-path": self._folder / "target",
            "log-path": self._folder / "logs",
            "log-level": "none",
            "log-level-file": "none",
            "vars": self._setup.variables,
        }
        switches = ("--no-send-anonymous-usage-stats", "--no-write-json", "--no-partial-parse")
        command = [*arguments, *switches, *(f"--{name}={value}" for name, value in options.items())]
        with patch("dbt.context.base.get_invocation_id", return_value=_RUN_ID):
            return dbtRunner(self._manifest, callbacks=[self._hold_the_clock]).invoke(command)

    def _hold_the_clock(self, _event: object) -> None:
        """dbt sets `run_started_at` anew for each command, and has no option for it."""
        if tracking.active_user is not None:
            tracking.active_user.run_started_at = self._setup.instant


def serve(channel: Connection, folder: Path) -> None:
    builder = Builder(channel.recv(), folder)
    channel.send(builder.parse())
    while True:
        channel.send(builder.build(channel.recv()))


if __name__ == "__main__":
    serve(Connection(int(sys.argv[1])), Path(sys.argv[2]))
