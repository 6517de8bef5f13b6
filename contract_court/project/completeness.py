"""Whether a manifest holds SQL worth measuring."""

import re
from collections.abc import Collection, Mapping
from dataclasses import replace

from contract_court.errors import CourtError
from contract_court.project.graph import Model, Project
from contract_court.project.manifest import COMPILE, Manifest
from contract_court.project.nodes import Node
from contract_court.project.queries import is_microbatch
from contract_court.sql.lexer import code_only
from contract_court.sql.relations import Relation

_NULL_COLUMN = r"cast\(\s*null\s+as\s[^()]*(?:\([^()]*\)\s*)?\)\s+as\s+[^\s,]+\s*"
# What packages fall back on when the table that they look at is missing: nothing but NULLs.
_ONLY_NULLS = re.compile(
    rf"\bselect\s+{_NULL_COLUMN}(?:limit\s+0|(?:,\s*{_NULL_COLUMN})++(?:,[^,]*?)?\b(?:from|limit\s+0))\b",
    re.IGNORECASE,
)
_NO_ROWS = re.compile(r"\blimit\s+0\b|\bwhere\s+(?:false\b|1\s*=\s*[02]\b|0\s*=\s*1\b)")
_EMPTY_SELECT = re.compile(r"\bselect\s+from\b")
_NO_COLUMNS = re.compile(r"/\*\s*no columns (?:were )?returned", re.IGNORECASE)
_UNPROVEN = "compiled where"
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


def found_nothing(model: Model) -> bool:
    """Whether a macro compiled to a placeholder, because the table that it looks at wasn't there."""
    if model.introspects == "none" and not ("limit 0" in model.sql and "limit 0" not in model.raw_sql):
        return False
    code = code_only(model.sql).lower()
    if model.inputs and _NO_ROWS.search(code) and not any(table.key[2] in code for table in model.inputs):
        return True
    if model.introspects == "none":
        return False
    only_nulls = _ONLY_NULLS.search(code) and not _ONLY_NULLS.search(model.raw_sql)
    return bool(only_nulls or _EMPTY_SELECT.search(code) or _NO_COLUMNS.search(model.sql))


def with_placeholders_marked(
    models: Mapping[str, Model], manifest: Manifest, is_same_warehouse: bool, with_dbt: bool = False
) -> dict[str, Model]:
    """Refuse placeholders, unless other macros found their tables, or dbt is to compile these again.

    A model that may have seen no table is treated as if it looked at values: any change puts it in doubt.
    `is_same_warehouse` says that the source is the profile's, which dbt compiled against.
    """
    looking = [model for model in models.values() if model.introspects != "none"]
    empty = [model for model in models.values() if found_nothing(model)]
    if not (looking or empty):
        return dict(models)
    stages = {node.stage for node in manifest.models}
    has_run = "run" in stages or manifest.invocation.command in ("run", "build")
    if empty and len(empty) >= len(looking) and not with_dbt:
        raise CourtError(
            f"{empty[0].name} was compiled against an empty database: {empty[0].macro or 'a macro'} found no "
            "columns, so a diff would compare nothing",
            file=manifest.path,
            remedy="Run dbt compile with a target that has the tables, or use --with-dbt.",
        )
    doubts = {
        model.id: doubt for model in looking if (doubt := _may_be_partial(model, manifest, is_same_warehouse))
    }
    doubts |= {
        model.id: f"compiled to a placeholder, because {model.macro} found no table" for model in empty
    }
    doubted = {
        key: replace(
            models[key], introspects="values", asks_only_for_tables=False, notes=(*models[key].notes, note)
        )
        for key, note in doubts.items()
    }
    if not has_run and ("compiled" in stages or manifest.invocation.command == "compile"):
        for model in looking:
            if model.id not in doubts and (tables := _unproven(model, manifest, is_same_warehouse)):
                doubted[model.id] = replace(
                    model,
                    introspects="values",
                    notes=(*model.notes, f"{_UNPROVEN} {tables[0]} may not have existed"),
                    unproven_tables=tuple(tables)
                    if is_same_warehouse and model.introspects == "columns"
                    else (),
                )
    return {**models, **doubted}


def with_found_tables(project: Project, stored: Collection[Relation]) -> Project:
    """Settle `unproven_tables` by the warehouse, which is taken to have what it had when dbt compiled."""

    def settled(model: Model) -> Model:
        if not all(table in stored for table in model.unproven_tables):
            return replace(model, frozen_sql="")
        notes = tuple(note for note in model.notes if not note.startswith(_UNPROVEN))
        return replace(model, introspects="none" if model.by_dbt else "columns", notes=notes)

    found = {model.id: settled(model) for model in project.models.values() if model.unproven_tables}
    return replace(project, models={**project.models, **found}) if found else project


def _may_be_partial(model: Model, manifest: Manifest, is_same_warehouse: bool) -> str:
    """A macro that finds no table may leave out a branch or a list of columns, and say nothing."""
    if model.introspects == "values" or not model.sql:
        return ""
    if model.id in manifest.invocation.unbuilt:
        return f"it failed in dbt's last run, so {model.macro} may have found no table"
    if is_same_warehouse:
        return ""
    code = code_only(model.sql).lower()
    unread = (t for t in model.inputs if not re.search(rf"(?<!\w){re.escape(t.key[2])}(?!\w)", code))
    return next(
        (f"its SQL leaves out {table}, which {model.macro} may not have found" for table in unread), ""
    )


def _unproven(model: Model, manifest: Manifest, is_same_warehouse: bool) -> list[Relation]:
    """The inputs that nothing shows to have been there when dbt only compiled."""

    def was_built(node: Node) -> bool:
        """dbt leaves each statement that it ran in the folder `run`."""
        return (manifest.path.parent / "run" / node.package / node.path).exists()

    if was_built(manifest.nodes[model.id]):
        return []
    return [
        table
        for table in model.inputs
        if not (was_built(manifest.builders[table]) if table in manifest.builders else is_same_warehouse)
    ]


def _is_always_compiled(node: Node) -> bool:
    return node.kind == "model" and node.language == "sql" and not (node.is_ephemeral or is_microbatch(node))


def _limited(node: Node, flag: str, manifest: Manifest) -> CourtError:
    return CourtError(
        f"{node.name} was compiled with {flag}, so it doesn't read all of its rows",
        file=manifest.path,
        remedy=COMPILE,
    )
