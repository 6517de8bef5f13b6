"""An incremental model's or a snapshot's configuration as its step, by the rules of dbt's adapters."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, get_args

from contract_court.project.macros import Macros
from contract_court.project.manifest import Manifest
from contract_court.project.nodes import Node
from contract_court.project.queries import is_microbatch
from contract_court.project.recompiling import Recompiler
from contract_court.project.steps import (
    IncrementalStep,
    Microbatch,
    NextRunStep,
    Period,
    SnapshotStep,
    Strategy,
    UnknownStep,
)

_WITH_DBT = "Run again with --with-dbt."
_DEFAULT_STRATEGIES = {
    **dict.fromkeys(("duckdb", "postgres", "redshift"), "delete+insert"),
    **dict.fromkeys(("snowflake", "bigquery", "databricks"), "merge"),
    **dict.fromkeys(("spark", "trino"), "append"),
}
# What each adapter does with one batch. `append` here follows the removal of the batch's period.
_MICROBATCH_STRATEGIES = {
    **dict.fromkeys(("duckdb", "snowflake", "redshift", "databricks"), "append"),
    **dict.fromkeys(("spark", "bigquery"), "insert_overwrite"),
    "postgres": "merge",
}
# Options of single adapters that write clauses of their own.
_OWN_CLAUSES = re.compile(
    r"merge_(clauses|on_using_columns|(update|insert)_condition|update_set_expressions|with_schema_evolution)"
    r"|(not_)?matched(_by_source)?_(condition|action)|skip_(not_)?matched_step|(target|source)_alias"
    r"|partitions|overwrite_columns|use_replace_on_for_insert_overwrite"
)
_STORAGE_OPTIONS = (
    *("materialized", "incremental_strategy", "unique_key", "on_schema_change", "partition_by"),
    *("predicates", "incremental_predicates", "merge_update_columns", "merge_exclude_columns"),
    *("strategy", "check_cols", "updated_at", "hard_deletes", "invalidate_hard_deletes"),
)
_STRATEGY_MACROS = re.compile(
    r"(\w+__)?(get_incremental_\w+_sql|get_(\w+_)?merge_sql|snapshot_\w+_(sql|strategy|table))"
    r"|materialization_(incremental|snapshot)_\w+"
)


def step_of(node: Node, full_sql: str, recompiler: Recompiler) -> NextRunStep | None:
    """None for a model that dbt rebuilds on every run. `full_sql` builds it from nothing."""
    step = _step(node, full_sql, recompiler)
    if isinstance(step, UnknownStep):
        return replace(step, storage=storage_of(node, recompiler.macros))
    return step


def storage_of(node: Node, macros: Macros) -> tuple[str, ...]:
    """The options that decide how the node's rows are stored, then the macros of its own that do."""
    options = [
        f"{key}={value}"
        for key, value in sorted(node.config.items())
        if value and (key in _STORAGE_OPTIONS or _OWN_CLAUSES.fullmatch(key))
    ]
    strategy = node.config.get("incremental_strategy") or node.config.get("strategy")
    named = (f"get_incremental_{strategy}_sql", f"snapshot_{strategy}_strategy")
    own = sorted(macros.by_package.get(node.package, {}).items())
    deciding = [macro.sql for name, macro in own if name.endswith(named) or _overrides(name, node)]
    return *options, *(text for sql in deciding for text in macros.texts(sql))


def _step(node: Node, full_sql: str, recompiler: Recompiler) -> NextRunStep | None:
    is_incremental = node.materialized == "incremental" and node.config.get("full_refresh") is not True
    if not (is_incremental or node.kind == "snapshot"):
        return None
    if node.language != "sql" or not full_sql:
        return UnknownStep("Only dbt can tell which rows it selects.", _WITH_DBT)
    for name in recompiler.macros.by_package.get(node.package, ()):
        if _overrides(name, node):
            return UnknownStep(f"The project's macro {name} decides how it is stored.", _WITH_DBT)
    return (
        _incremental(node, full_sql, recompiler) if is_incremental else _snapshot(node, recompiler.manifest)
    )


def _overrides(macro: str, node: Node) -> bool:
    """A macro for a strategy of the project's own matters only to the models that name it."""
    if not _STRATEGY_MACROS.fullmatch(macro) or ("snapshot" in macro) != (node.kind == "snapshot"):
        return False
    named = re.search(r"get_incremental_(\w+)_sql|snapshot_(\w+)_strategy", macro)
    built_in = ("default", "append", "delete_insert", "merge", "insert_overwrite", "timestamp", "check")
    return named is None or (named[1] or named[2]) in built_in


def _incremental(node: Node, full_sql: str, recompiler: Recompiler) -> NextRunStep:
    manifest = recompiler.manifest
    config, adapter = node.config, manifest.dialect
    name = str(config.get("incremental_strategy") or "default")
    strategies = {
        "default": _DEFAULT_STRATEGIES.get(adapter),
        "microbatch": _MICROBATCH_STRATEGIES.get(adapter),
    }
    strategy: Any = strategies.get(name, name)
    if strategy not in get_args(Strategy):
        return UnknownStep(f"Its incremental strategy, {name}, is not one that is known here.", _WITH_DBT)
    if option := next((key for key, value in config.items() if value and _OWN_CLAUSES.fullmatch(key)), None):
        return UnknownStep(f"Its option {option} writes a merge of its own.", _WITH_DBT)
    keys = _partitions(config, adapter) if strategy == "insert_overwrite" else _keys(config)
    if keys is None or (is_microbatch(node) and config.get("batch_size") not in get_args(Period)):
        return UnknownStep("Its partitions or batches are of a kind that is not known here.", _WITH_DBT)
    sql = _new_rows(node, full_sql, manifest, recompiler.macros) or recompiler.incremental_sql(node, full_sql)
    if sql is None:
        remedy = "Run `dbt compile` against a warehouse that has its table, or run again with --with-dbt."
        return UnknownStep("The manifest doesn't hold the SQL of its incremental run.", remedy)
    return IncrementalStep(
        sql,
        strategy,
        keys,
        predicates=_listed(config.get("predicates") or config.get("incremental_predicates")),
        update_columns=_listed(config.get("merge_update_columns")),
        exclude_columns=_listed(config.get("merge_exclude_columns")),
        on_schema_change=str(config.get("on_schema_change") or "ignore"),
        microbatch=_microbatch(node, manifest, strategy) if is_microbatch(node) else None,
    )


def _new_rows(node: Node, full_sql: str, manifest: Manifest, macros: Macros) -> str | None:
    gated = macros.gated(node.raw)
    if not gated:
        return full_sql
    if node.compiled and node.written in node.compiled and node.written not in full_sql:
        return node.compiled
    from contract_court.project.full_refresh import recovered

    own_macros = {name: definitions for name, definitions in gated.items() if definitions}
    return recovered(node, manifest.parents_of(node), own_macros, incremental=True)


def _microbatch(node: Node, manifest: Manifest, strategy: str) -> Microbatch:
    unfiltered = re.findall(r"""['"]([\w.]+)['"]\s*\)\s*\.render\(\)""", node.raw)
    return Microbatch(
        str(node.config.get("event_time")),
        node.config["batch_size"],
        int(node.config.get("lookback", 1)),
        {
            parent.relation: str(parent.config["event_time"])
            for parent in manifest.parents_of(node)
            if parent.config.get("event_time") and parent.name not in unfiltered
        },
        replaces_period=strategy == "append",
        trims_batch=manifest.dialect == "duckdb",
    )


def _snapshot(node: Node, manifest: Manifest) -> NextRunStep:
    from contract_court.project.full_refresh import without_compiling

    config = node.config
    strategy, checked = config.get("strategy"), config.get("check_cols")
    if strategy not in ("timestamp", "check"):
        return UnknownStep(f"Its snapshot strategy, {strategy}, is not one that is known here.", _WITH_DBT)
    names = config.get("snapshot_meta_column_names")
    return SnapshotStep(
        node.compiled or without_compiling(node, manifest.parents_of(node)) or "",
        _keys(config),
        str(config.get("updated_at") or ""),
        None if strategy == "timestamp" else () if checked == "all" else _listed(checked),
        str(
            config.get("hard_deletes")
            or ("invalidate" if config.get("invalidate_hard_deletes") else "ignore")
        ),
        str(config.get("dbt_valid_to_current") or ""),
        {usual: str(name) for usual, name in names.items() if name} if isinstance(names, dict) else {},
    )


def _keys(config: Mapping[str, Any]) -> tuple[str, ...]:
    """A key may be a list, one expression, or names with commas between them."""
    keys = _listed(config.get("unique_key"))
    if len(keys) == 1 and not re.search(r"[(']", keys[0]):
        return tuple(key.strip() for key in keys[0].split(","))
    return keys


def _partitions(config: Mapping[str, Any], adapter: str) -> tuple[str, ...] | None:
    """No partitions means that the whole table is replaced. None means that they can't be told."""
    partition = config.get("partition_by")
    if not isinstance(partition, dict):
        return () if adapter == "snowflake" else _listed(partition)
    kind, period = str(partition.get("data_type", "date")).lower(), str(partition.get("granularity", "day"))
    if kind not in ("date", "datetime", "timestamp") or partition.get("time_ingestion_partitioning"):
        return None
    return (f"{kind}_trunc({partition.get('field')}, {period})",)


def _listed(value: object) -> tuple[str, ...]:
    return tuple(map(str, value)) if isinstance(value, list) else (str(value),) if value else ()
