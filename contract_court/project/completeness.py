"""Whether a manifest holds SQL worth measuring."""

import re
from collections.abc import Sequence

from contract_court.errors import CourtError
from contract_court.project.graph import Model
from contract_court.project.manifest import BUILD, COMPILE, Manifest
from contract_court.project.names import code_only
from contract_court.project.nodes import Node
from contract_court.project.queries import is_microbatch

_NULL_COLUMN = r"cast\(\s*null\s+as\s[^()]*(?:\([^()]*\)\s*)?\)\s+as\s+[^\s,]+\s*"
# What packages fall back on when the table that they look at is missing: nothing but NULLs.
_ONLY_NULLS = re.compile(
    rf"\bselect\s+{_NULL_COLUMN}(?:limit\s+0|(?:,\s*{_NULL_COLUMN})++(?:,[^,]*?)?\b(?:from|limit\s+0))\b",
    re.IGNORECASE,
)
_NO_COLUMNS = re.compile(r"/\*\s*no columns (?:were )?returned", re.IGNORECASE)
_EMPTIED_REF = re.compile(r"\(select \* from \S+ where false limit 0\)")


def check_compiled(manifest: Manifest) -> None:
    """Refuse the manifest of `dbt parse`, of a run with `--select`, and of a run with `--empty`."""
    models = manifest.models
    if not models:
        raise CourtError("The manifest has no models", file=manifest.path, remedy=f"Add a model. {COMPILE}")
    missing = [node for node in models if node.compiled is None and _is_always_compiled(node)]
    if missing and all(node.compiled is None for node in models):
        raise CourtError(
            f"{missing[0].name} has no compiled SQL, nor has any other model: "
            "the last dbt command, such as parse, seed or test, compiled none",
            file=manifest.path,
            remedy=COMPILE,
        )
    missing = [node for node in missing if node.id not in manifest.invocation.unbuilt]
    if missing:
        raise CourtError(
            f"{missing[0].name} has no compiled SQL. The manifest is partial, as after a run with --select: "
            f"it lacks {len(missing)} of {len(models)} models",
            file=manifest.path,
            remedy=COMPILE,
        )
    for node in models:
        sql = node.compiled or ""
        if "where false limit 0" in sql and _EMPTIED_REF.search(sql) and "limit 0" not in node.raw:
            raise _limited(node, "--empty", manifest)
        if " >= '" in sql and "(select * from " in sql and manifest.invocation.row_limit_flag:
            raise _limited(node, manifest.invocation.row_limit_flag, manifest)


def found_nothing(sql: str, raw: str) -> bool:
    """Whether a macro compiled to a placeholder, because the table that it looks at wasn't there."""
    return bool(
        _NO_COLUMNS.search(sql) or (_ONLY_NULLS.search(code_only(sql)) and not _ONLY_NULLS.search(raw))
    )


def check_not_empty(models: Sequence[Model], manifest: Manifest) -> None:
    """Refuse placeholders, unless a real run shows that just some optional tables are absent."""
    looking = [model for model in models if model.introspects != "none"]
    empty = [model for model in looking if found_nothing(model.sql, model.raw_sql)]
    if empty and (len(empty) == len(looking) or manifest.invocation.command not in ("run", "build")):
        raise CourtError(
            f"{empty[0].name} was compiled against an empty database: its macro {empty[0].macro} found no "
            "columns, so a diff would compare nothing",
            file=manifest.path,
            remedy=f"Load the source tables. {BUILD}",
        )


def _is_always_compiled(node: Node) -> bool:
    return node.kind == "model" and node.language == "sql" and not (node.is_ephemeral or is_microbatch(node))


def _limited(node: Node, flag: str, manifest: Manifest) -> CourtError:
    return CourtError(
        f"{node.name} was compiled with {flag}, so it doesn't read all of its rows",
        file=manifest.path,
        remedy=COMPILE,
    )
