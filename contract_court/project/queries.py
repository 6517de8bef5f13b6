"""The one query that builds each model in full, or the reason why there is none."""

import re
from dataclasses import dataclass

from contract_court.project.macros import Macros
from contract_court.project.manifest import COMPILE, COMPILE_IN_FULL, Manifest
from contract_court.project.nodes import Node
from contract_court.sql.dialects import traits

REBUILT = "incremental, so the broken and patched passes show it rebuilt in full"
FIRST_SNAPSHOT = "a snapshot, so the broken and patched passes show a first one of today's rows"

_GATE = re.compile(r"\b(?:is_incremental|should_full_refresh)\s*\(")
_SELF_READING_BRANCH = re.compile(
    r"\{%-?\s*if\s+is_incremental\(\)\s*-?%\}(?:(?!\{%).)*?\{\{-?\s*this\s*-?\}\}", re.DOTALL
)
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
        return Query(_first_snapshot(node, sql, manifest.dialect), note=FIRST_SNAPSHOT)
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
    """Compiled after a build, it selects only new rows, and may do so without reading itself."""
    gated = macros.gated(node.raw)
    forced = node.config.get("full_refresh")
    if not gated or (manifest.invocation.full_refresh if forced is None else forced):
        return Query(sql, note=REBUILT)

    from contract_court.project.full_refresh import recovered

    own_macros = {name: definitions for name, definitions in gated.items() if definitions}
    full = recovered(node, manifest.parents_of(node), own_macros)
    if full is not None:
        return Query(full, note=REBUILT)
    texts = [node.raw, *(text for definitions in own_macros.values() for text in definitions)]
    if node.written not in sql and all(_would_read_itself(text) for text in texts if _GATE.search(text)):
        return Query(sql, note=REBUILT)
    remedy = COMPILE_IN_FULL if forced is None else "Use --with-dbt."
    return Query(
        sql, obstacle=f"Its SQL may be that of an incremental run, which adds only new rows. {remedy}"
    )


def _would_read_itself(jinja: str) -> bool:
    """Whether every incremental branch prints the model's own name into the SQL."""
    return len(_GATE.findall(jinja)) == len(_SELF_READING_BRANCH.findall(jinja))


def _first_snapshot(node: Node, sql: str, dialect: str) -> str:
    """The table that a first `dbt snapshot` makes.

    Where dbt would stamp rows with the clock they get the epoch, so that a reader's join on the period
    of validity finds them and has something to compare.
    """
    config = node.config
    stamp = str(config.get("updated_at") or "cast('1970-01-01 00:00:00' as timestamp)")
    keys = config.get("unique_key") or []
    text = "string" if traits(dialect).name_quote == "`" else "varchar"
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
