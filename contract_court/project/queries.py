"""The one query that builds each model in full, or the reason why there is none."""

import re
from dataclasses import dataclass

from contract_court.project.macros import Macros
from contract_court.project.manifest import BUILD, COMPILE, Manifest
from contract_court.project.nodes import Node

REBUILT = "incremental, rebuilt in full"
FIRST_SNAPSHOT = "a snapshot, rebuilt from today's rows without its history"

_GATE = re.compile(r"\b(?:is_incremental|should_full_refresh)\s*\(")
_PRINTS_THIS = re.compile(r"\{\{-?\s*this\s*-?\}\}")
_BATCH_FILTER = re.compile(
    r"\(select \* from (\S+) where \S+ >= '[^']+' and \S+ < '[^']+'\)(?: _dbt_et_filter_subq_\w+)?"
)
_PLAIN_MATERIALIZATIONS = frozenset(
    ("table", "view", "ephemeral", "external", "materialized_view", "dynamic_table", "streaming_table")
)


@dataclass(frozen=True)
class Query:
    sql: str = ""
    obstacle: str = ""
    note: str = ""


def query_of(node: Node, manifest: Manifest, macros: Macros) -> Query:
    if node.language != "sql":
        return Query(obstacle="It is a Python model, which only dbt can run. Use --with-dbt.")
    sql = node.compiled if node.compiled is not None else _uncompiled(node, manifest)
    if sql is None:
        if node.id in manifest.invocation.unbuilt:
            return Query(obstacle=f"dbt's last run failed before it compiled this model. {COMPILE}")
        return Query(obstacle=f"It has no compiled SQL. {COMPILE}")
    if node.kind == "snapshot":
        return Query(_first_snapshot(node, sql), note=FIRST_SNAPSHOT)
    if is_microbatch(node):
        return Query(_BATCH_FILTER.sub(r"\1", sql), note=f"{REBUILT} as one batch")
    if node.materialized == "incremental":
        return _incremental(node, sql, manifest, macros)
    if node.materialized in _PLAIN_MATERIALIZATIONS:
        return Query(sql)
    return Query(sql, note=f"materialized as {node.materialized}, rebuilt as a plain table")


def is_microbatch(node: Node) -> bool:
    return node.materialized == "incremental" and node.config.get("incremental_strategy") == "microbatch"


def _uncompiled(node: Node, manifest: Manifest) -> str | None:
    """A complete `dbt run` leaves snapshots and microbatch models without SQL; most need no compiler."""
    if not node.raw:
        return None
    from contract_court.project.full_refresh import without_compiling

    return without_compiling(node, manifest.parents_of(node))


def _incremental(node: Node, sql: str, manifest: Manifest, macros: Macros) -> Query:
    gated = [text for text in macros.texts(node.raw) if _GATE.search(text)]
    forced = node.config.get("full_refresh")
    if not gated or (manifest.invocation.full_refresh if forced is None else forced):
        return Query(sql, note=REBUILT)
    full: str | None = sql
    if node.raw in gated:
        from contract_court.project.full_refresh import recovered

        full = recovered(node, manifest.parents_of(node))
        if full is not None:
            gated.remove(node.raw)
    # What the template doesn't settle is settled by its not reading itself, if it would have done so.
    full = sql if full is None else full
    if node.written not in full and all(_would_read_itself(text) for text in gated):
        return Query(full, note=REBUILT)
    if not gated:
        return Query(full, note=REBUILT)
    remedy = BUILD if forced is None else "Use --with-dbt."
    return Query(
        sql, obstacle=f"It may be compiled for an incremental run, which builds only new rows. {remedy}"
    )


def _would_read_itself(jinja: str) -> bool:
    return bool(_PRINTS_THIS.search(jinja)) and not re.search(r"\{%-?\s*(?:set\s+\w+\s*-?%|call\b)", jinja)


def _first_snapshot(node: Node, sql: str) -> str:
    """The table that a first `dbt snapshot` makes.

    Where dbt would stamp rows with the clock they get the epoch, so that a reader's join on the period
    of validity finds them and has something to compare.
    """
    config = node.config
    stamp = str(config.get("updated_at") or "cast('1970-01-01 00:00:00' as timestamp)")
    keys = config.get("unique_key") or []
    text = "string" if node.written.startswith("`") else "varchar"
    identity = " || '|' || ".join(
        f"coalesce(cast({part} as {text}), '')"
        for part in (*(keys if isinstance(keys, list) else [keys]), stamp)
    )
    still_valid = f"nullif({stamp}, {stamp})"
    if until := config.get("dbt_valid_to_current"):
        still_valid = f"coalesce({still_valid}, {until})"
    columns = {
        "dbt_scd_id": f"md5({identity})",
        "dbt_updated_at": stamp,
        "dbt_valid_from": stamp,
        "dbt_valid_to": still_valid,
    }
    if config.get("hard_deletes") == "new_record":
        columns["dbt_is_deleted"] = "'False'"
    renamed = config.get("snapshot_meta_column_names")
    names = renamed if isinstance(renamed, dict) else {}
    added = ", ".join(f"{value} as {names.get(name) or name}" for name, value in columns.items())
    return f"select *, {added} from ({sql}\n) as snapshot_query"
