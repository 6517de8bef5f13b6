"""Reading manifest.json, and what run_results.json says of the command that wrote it."""

import gc
import json
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Any

from contract_court import limits
from contract_court.errors import CourtError
from contract_court.files.text import read_text
from contract_court.project.consumers import Consumer, read_consumers
from contract_court.project.nodes import Node, ShapeError, entries, get, items, owner_name, read_node
from contract_court.sql.dialects import ADAPTERS
from contract_court.sql.relations import Relation

COMPILE = "Run: dbt compile"
COMPILE_IN_FULL = "Run: dbt compile --full-refresh"

# Schema 7 (dbt 1.3) is the first with `compiled_code`.
_OLDEST_SCHEMA = 7


@dataclass(frozen=True)
class Macro:
    id: str
    name: str
    package: str
    path: str
    sql: str


@dataclass(frozen=True)
class Invocation:
    """The dbt command that wrote a manifest. `command` is empty where that isn't known."""

    id: str = ""
    command: str = ""
    full_refresh: bool = False
    row_limit_flag: str = ""
    variables: str = "{}"
    unbuilt: frozenset[str] = frozenset()
    arguments: Mapping[str, object] = field(default_factory=dict, compare=False, repr=False)


@dataclass(frozen=True)
class Manifest:
    """`nodes` has sources and functions too, and nothing disabled. `group_owners` is keyed by group name."""

    path: Path
    project: str
    adapter: str
    dialect: str
    dbt_version: str
    invocation_id: str
    started: datetime | None
    nodes: Mapping[str, Node]
    macros: Mapping[str, Macro]
    consumers: tuple[Consumer, ...]
    group_owners: Mapping[str, str]
    disabled_paths: frozenset[str]

    @cached_property
    def models(self) -> list[Node]:
        return [node for node in self.nodes.values() if node.is_model]

    @cached_property
    def builders(self) -> dict[Relation, Node]:
        """The models, snapshots and seeds, by the tables that dbt makes of them."""
        return {node.relation: node for node in self.nodes.values() if node.is_model or node.kind == "seed"}

    @cached_property
    def tables(self) -> dict[Relation, Node]:
        """The sources too."""
        return {node.relation: node for node in self.nodes.values() if node.kind == "source"} | self.builders

    @cached_property
    def sources_by_name(self) -> dict[tuple[str, str], list[Node]]:
        """By the arguments of `source()`. Two packages may declare the same."""
        found: dict[tuple[str, str], list[Node]] = {}
        for node in self.nodes.values():
            if node.source_name:
                found.setdefault((node.source_name, node.name), []).append(node)
        return found

    @cached_property
    def added_macro_names(self) -> frozenset[str]:
        """The names of the macros that are not dbt's own, less any adapter's prefix."""
        return frozenset(m.name.rpartition("__")[2] for m in self.macros.values() if m.package != "dbt")

    def with_inlined(self, node: Node) -> list[Node]:
        """The node, the ephemeral models that dbt writes into its SQL, and the dbt functions it calls."""
        found, waiting = {node.id: node}, [node]
        while waiting:
            for parent in self.parents_of(waiting.pop()):
                if (parent.is_ephemeral or parent.kind == "function") and parent.id not in found:
                    found[parent.id] = parent
                    waiting.append(parent)
        return list(found.values())

    def owner_of(self, party: Node | Consumer) -> str:
        return owner_name(party.meta.get("owner")) or self.group_owners.get(party.group, "")

    def parents_of(self, node: Node) -> list[Node]:
        return [self.nodes[parent] for parent in node.parents if parent in self.nodes]

    @cached_property
    def invocation(self) -> Invocation:
        """Read only when a doubt calls for it: most loads never open the file."""
        found = read_invocation(self.path)
        return found if found.id == self.invocation_id else Invocation()


def read_invocation(manifest: Path) -> Invocation:
    """The last dbt command that left its results beside the manifest."""
    try:
        results = _read_json(manifest.with_name("run_results.json"))
        args = get(results, "args", dict)
        return Invocation(
            id=get(get(results, "metadata", dict), "invocation_id", str),
            command=get(args, "which", str),
            full_refresh=bool(args.get("full_refresh")),
            row_limit_flag=next((f"--{flag}" for flag in ("empty", "sample") if args.get(flag)), ""),
            variables=json.dumps(get(args, "vars", dict)),
            unbuilt=frozenset(
                get(result, "unique_id", str)
                for result in items(results, "results", dict)
                if result.get("status") in ("skipped", "error")
            ),
            arguments=args,
        )
    except (CourtError, ShapeError):
        return Invocation()


def read_manifest(path: Path) -> Manifest:
    if not path.exists():
        raise CourtError("There is no dbt manifest here", file=path, remedy=COMPILE)
    document = _read_json(path)
    if not isinstance(document.get("nodes"), dict) or _schema(document)[0] != "manifest":
        raise CourtError(
            "This is not a dbt manifest", file=path, remedy="Pass the manifest.json in dbt's target folder."
        )
    if _schema(document)[1] < _OLDEST_SCHEMA:
        raise CourtError(
            "This manifest's version of dbt is too old",
            file=path,
            remedy=f"Use dbt 1.7 or later. {COMPILE}",
        )
    try:
        return _manifest(path, document)
    except ShapeError as error:
        raise CourtError(f"The manifest is damaged: {error}", file=path, remedy=COMPILE) from error


def _manifest(path: Path, document: Mapping[str, Any]) -> Manifest:
    metadata = get(document, "metadata", dict)
    adapter = get(metadata, "adapter_type", str) or "duckdb"
    if adapter not in ADAPTERS:
        raise CourtError(
            f"The manifest was compiled for {adapter}, whose SQL cannot be read",
            file=path,
            remedy=f"Compile it for one of: {', '.join(sorted(ADAPTERS))}.",
        )
    project = get(metadata, "project_name", str)
    nodes: dict[str, Node] = {}
    sections = (entries(document, section) for section in ("sources", "nodes", "functions"))
    for node_id, entry in (item for section in sections for item in section.items()):
        try:
            node = read_node(node_id, entry)
        except ShapeError as error:
            raise ShapeError(f"in {node_id}, {error}") from error
        # Another project's public model has no code here: to this project it is a source.
        if (
            node.kind == "model"
            and not (node.raw or node.path or node.compiled)
            and project not in ("", node.package)
        ):
            node = replace(node, kind="source")
        if node.kind == "function":
            node = _with_named_sources(node, entry, nodes)
        if node.config.get("enabled") is not False:
            nodes[node_id] = node
    disabled = get(document, "disabled", dict)
    return Manifest(
        path=path,
        project=project,
        adapter=adapter,
        dialect=ADAPTERS[adapter],
        dbt_version=get(metadata, "dbt_version", str),
        invocation_id=get(metadata, "invocation_id", str),
        started=_started(metadata),
        nodes=nodes,
        macros={key: _macro(key, entry) for key, entry in entries(document, "macros").items()},
        consumers=read_consumers(document),
        group_owners={
            get(group, "name", str): owner_name(group.get("owner"))
            for group in entries(document, "groups").values()
        },
        disabled_paths=frozenset(
            get(entry, "original_file_path", str).replace("\\", "/")
            for key in disabled
            for entry in items(disabled, key, dict)
        ),
    )


def _macro(macro_id: str, entry: Mapping[str, Any]) -> Macro:
    return Macro(
        id=macro_id,
        name=get(entry, "name", str) or macro_id.rpartition(".")[2],
        package=get(entry, "package_name", str) or macro_id.removeprefix("macro.").partition(".")[0],
        path=get(entry, "original_file_path", str).replace("\\", "/"),
        sql=get(entry, "macro_sql", str),
    )


def _with_named_sources(function: Node, entry: Mapping[str, Any], nodes: Mapping[str, Node]) -> Node:
    """dbt leaves a function's sources out of its `depends_on`, and lists them only by name."""
    named = get(entry, "sources", list)
    sources = (key for key, node in nodes.items() if [node.source_name, node.name] in named)
    return replace(function, parents=tuple(dict.fromkeys((*function.parents, *sources))))


def _started(metadata: Mapping[str, Any]) -> datetime | None:
    try:
        moment = datetime.fromisoformat(
            get(metadata, "run_started_at", str) or get(metadata, "generated_at", str)
        )
    except ValueError:
        return None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def _schema(document: Mapping[str, Any]) -> tuple[str, int]:
    """The kind of artifact and its version. One that doesn't say is taken for a current manifest."""
    metadata = document.get("metadata")
    address = metadata.get("dbt_schema_version") if isinstance(metadata, dict) else None
    found = re.search(r"([\w-]+)/v(\d{1,4})\.json$", str(address))
    return (found[1], int(found[2])) if found else ("manifest", _OLDEST_SCHEMA)


def _read_json(path: Path) -> dict[str, Any]:
    try:
        document = json.loads(read_text(path, limits.MANIFEST_BYTES))
    except (ValueError, RecursionError) as error:
        raise CourtError(
            f"The file is not valid JSON, or dbt is still writing it: {getattr(error, 'msg', 'too complex')}",
            file=path,
            line=getattr(error, "lineno", None),
            remedy=COMPILE,
        ) from error
    return document if isinstance(document, dict) else {}


@contextmanager
def collector_paused() -> Iterator[None]:
    """A large manifest is a million objects with no cycle; looking for one doubles the time to read it."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
