"""The entries of a manifest, with the differences between dbt's versions smoothed out."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, TypeVar

from contract_court.project.names import name_parts, relation_named
from contract_court.sql.relations import Relation

T = TypeVar("T")
_PLACEMENT = ("database", "schema", "alias", "target_database", "target_schema")


class ShapeError(ValueError):
    """A manifest's value has a type that dbt never writes."""


@dataclass(frozen=True, slots=True)
class Constraint:
    """A constraint of an enforced contract. `to` and `to_columns` are a foreign key's target."""

    kind: str
    columns: tuple[str, ...]
    expression: str = ""
    to: str = ""
    to_columns: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Node:
    """A model, snapshot, seed, source, function, test or operation.

    `written` is how compiled SQL spells it. For a source in files that is a path or a function call.
    `described_in` is its schema file, as `package://path`. `stage` is how far dbt's last command took it.
    `arguments` holds a function's names and types, and `returns` its own type.
    `placement` is its database, schema and alias as they are configured, which no target alters.
    """

    id: str
    kind: str
    name: str
    package: str
    path: str
    relation: Relation
    written: str
    is_file: bool
    source_name: str
    language: str
    raw: str
    compiled: str | None
    injected: str
    checksum: str
    described_in: str
    parsed_at: float
    stage: Literal["parsed", "compiled", "run"]
    parents: tuple[str, ...]
    macros: tuple[str, ...]
    materialized: str
    group: str
    meta: Mapping[str, Any]
    config: Mapping[str, Any]
    enforced_types: Mapping[str, str]
    access: str = ""
    constraints: tuple[Constraint, ...] = ()
    arguments: tuple[tuple[str, str], ...] = ()
    returns: str = ""
    test_arguments: Mapping[str, Any] = field(default_factory=dict)
    placement: tuple[object, ...] = ()

    @property
    def is_model(self) -> bool:
        return self.kind in ("model", "snapshot")

    @property
    def is_ephemeral(self) -> bool:
        return self.materialized == "ephemeral"


def read_node(node_id: str, entry: Mapping[str, Any]) -> Node:
    id_parts = node_id.split(".")
    kind = get(entry, "resource_type", str) or id_parts[0]
    name = get(entry, "name", str) or id_parts[-1]
    config = get(entry, "config", dict)
    depends_on = get(entry, "depends_on", dict)
    materialized = get(config, "materialized", str) or ("view" if kind == "model" else kind)
    written = get(entry, "relation_name", str)
    relation = Relation(
        get(entry, "database", str),
        get(entry, "schema", str),
        get(entry, "alias", str) or get(entry, "identifier", str) or name,
    )
    is_file = False
    if materialized == "ephemeral":
        # It has no table, and its name may be that of a real one.
        written = f"__dbt__cte__{relation.name}"
        relation = Relation(relation.database, relation.schema, f"__ephemeral__{'_'.join(id_parts[1:])}")
    elif not written:
        written = relation.sql()
    elif written != f'"{relation.database}"."{relation.schema}"."{relation.name}"':
        parts = name_parts(written)
        is_file = kind == "source" and not parts and (written.startswith("'") or "(" in written)
        if len(parts) > 1:
            relation = relation_named(parts)
    compiled = get(entry, "compiled_code", str)
    return Node(
        id=node_id,
        kind=kind,
        name=name,
        package=get(entry, "package_name", str) or (id_parts[1] if len(id_parts) > 2 else ""),
        path=(get(entry, "original_file_path", str) or get(entry, "path", str)).replace("\\", "/"),
        relation=relation,
        written=written,
        is_file=is_file,
        source_name=get(entry, "source_name", str),
        language=get(entry, "language", str) or "sql",
        raw=get(entry, "raw_code", str),
        compiled=compiled if compiled.strip() else None,
        injected=", ".join(get(cte, "sql", str) for cte in items(entry, "extra_ctes", dict)),
        checksum=get(get(entry, "checksum", dict), "checksum", str),
        described_in=get(entry, "patch_path", str).replace("\\", "/"),
        parsed_at=created if isinstance(created := entry.get("created_at"), float) else 0.0,
        stage="run" if entry.get("build_path") else "compiled" if entry.get("compiled_path") else "parsed",
        parents=items(depends_on, "nodes", str),
        macros=items(depends_on, "macros", str),
        materialized=materialized,
        group=get(entry, "group", str) or get(config, "group", str),
        meta={**get(entry, "source_meta", dict), **meta_of(entry)},
        config=config,
        enforced_types=_enforced_types(entry, config),
        access=get(entry, "access", str) or get(config, "access", str),
        constraints=_constraints(entry) if _is_enforced(entry, config) else (),
        arguments=tuple(
            (get(argument, "name", str), get(argument, "data_type", str))
            for argument in items(entry, "arguments", dict)
        ),
        test_arguments=get(get(entry, "test_metadata", dict), "kwargs", dict),
        placement=tuple(map(get(entry, "unrendered_config", dict).get, _PLACEMENT)),
        returns=get(get(entry, "returns", dict), "data_type", str),
    )


def meta_of(entry: Mapping[str, Any]) -> dict[str, Any]:
    """dbt 1.10 moved `meta` under `config`, and projects use both places."""
    return {**get(entry, "meta", dict), **get(get(entry, "config", dict), "meta", dict)}


def owner_name(owner: object) -> str:
    """An owner as dbt's groups and exposures write one, or as people do in `meta`."""
    if isinstance(owner, Mapping):
        return owner_name(owner.get("name") or owner.get("team") or owner.get("email"))
    if isinstance(owner, list):
        return owner_name(owner[0]) if owner else ""
    return "" if owner is None else str(owner).strip()


def get(entry: Mapping[str, Any], key: str, type_: type[T]) -> T:
    """The value under `key`, or an empty one where it is absent or null."""
    value = entry.get(key)
    if value is None:
        return type_()
    if isinstance(value, type_):
        return value
    raise ShapeError(f"{key} holds a {type(value).__name__}")


def items(entry: Mapping[str, Any], key: str, type_: type[T]) -> tuple[T, ...]:
    values = get(entry, key, list)
    for value in values:
        if not isinstance(value, type_):
            raise ShapeError(f"{key} lists a {type(value).__name__}")
    return tuple(values)


def entries(entry: Mapping[str, Any], key: str) -> dict[str, dict[str, Any]]:
    section = get(entry, key, dict)
    return {name: get(section, name, dict) for name in section}


def _is_enforced(entry: Mapping[str, Any], config: Mapping[str, Any]) -> bool:
    return any(get(place, "contract", dict).get("enforced") for place in (config, entry))


def _constraints(entry: Mapping[str, Any]) -> tuple[Constraint, ...]:
    stated = [(each, items(each, "columns", str)) for each in items(entry, "constraints", dict)]
    for name, column in entries(entry, "columns").items():
        spelt = f'"{name}"' if column.get("quote") else name
        stated += [(each, (spelt,)) for each in items(column, "constraints", dict)]
    return tuple(
        Constraint(
            get(each, "type", str),
            columns,
            get(each, "expression", str),
            get(each, "to", str),
            items(each, "to_columns", str),
        )
        for each, columns in stated
    )


def _enforced_types(entry: Mapping[str, Any], config: Mapping[str, Any]) -> dict[str, str]:
    if _is_enforced(entry, config):
        return {name: get(column, "data_type", str) for name, column in entries(entry, "columns").items()}
    return {}


def hook_texts(node: Node) -> list[str]:
    """The text of an `on-run-*` hook, or of a model's hooks and `sql_header`."""
    if node.kind == "operation":
        return [node.raw if node.compiled is None else node.compiled]
    texts = []
    for key in ("sql_header", "pre-hook", "post-hook", "pre_hook", "post_hook"):
        if value := node.config.get(key):
            hooks = value if isinstance(value, list) else [value]
            texts += [str(hook.get("sql") or "") if isinstance(hook, dict) else str(hook) for hook in hooks]
    return texts
