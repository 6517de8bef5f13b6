"""Manifests written by hand, for tests of the loader that need no dbt run."""

import json

from contract_court.project.load import load_project
from contract_court.settings.schema import Settings

ORDERS = '"db"."raw"."orders"'
SOURCE = "source.shop.raw.orders"


def model(name, sql=f"select * from {ORDERS}", parents=(SOURCE,), **fields):
    """A parent without a dot is a model's name."""
    return {
        "unique_id": f"model.shop.{name}",
        "name": name,
        "database": "db",
        "schema": "main",
        "original_file_path": f"models/{name}.sql",
        "compiled_code": sql,
        "depends_on": {"nodes": [key if "." in key else f"model.shop.{key}" for key in parents]},
        **fields,
    }


def manifest(*nodes, macros=None, metadata=None, source=None, **sections):
    """`macros` maps a signature such as `twice(x)` to its body."""
    orders = {"name": "orders", "source_name": "raw", "database": "db", "schema": "raw", **(source or {})}
    return {
        "metadata": {"project_name": "shop", "invocation_id": "run-0001", **(metadata or {})},
        "nodes": {node["unique_id"]: node for node in nodes},
        "sources": {SOURCE: orders},
        "macros": {
            f"macro.shop.{signature.partition('(')[0]}": {
                "macro_sql": f"{{% macro {signature} %}}{body}{{% endmacro %}}"
            }
            for signature, body in (macros or {}).items()
        },
        **sections,
    }


def write(folder, document, results=(), **args):
    """`args` and `results` go into run_results.json."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "manifest.json").write_text(json.dumps(document))
    run = {"metadata": {"invocation_id": "run-0001"}, "args": args, "results": list(results)}
    (folder / "run_results.json").write_text(json.dumps(run))
    return folder / "manifest.json"


def load(root, document, settings=None, **args):
    write(root / "target", document, **args)
    return load_project(Settings(project_dir=root, **(settings or {})))


def named(project):
    return {each.name: each for each in project.models.values()}
