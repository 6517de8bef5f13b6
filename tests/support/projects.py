"""A small dbt project with its source and compiled manifest, made without running dbt."""

import hashlib
import json
import re
import threading
from dataclasses import replace
from datetime import UTC, datetime
from functools import cache

import duckdb

from contract_court.settings.load import load_settings
from contract_court.simulation.simulator import Simulator
from contract_court.sql.relations import literal

INSTANT = datetime(2026, 3, 4, 5, 6, 7, tzinfo=UTC)
_ATTACHING = threading.Lock()
_CALL = re.compile(r"\{\{\s*(?:ref\('(\w+)'\)|source\('raw',\s*'(\w+)'\))\s*\}\}")


def make_project(root, source_sql, models, *, nodes=None, tests=None, macros=None):
    """`source_sql` fills the schema `raw`. Models use `{{ ref('m') }}` and `{{ source('raw', 't') }}`.

    `nodes` adds manifest fields to a model by name. `tests` maps a name to a query for the offending rows.
    """
    root.mkdir(parents=True, exist_ok=True)
    (root / "dbt_project.yml").write_text("name: shop\nprofile: shop\n")
    (root / "profiles.yml").write_text(
        "shop:\n  target: dev\n  outputs:\n    dev: {type: duckdb, path: shop.duckdb}\n"
    )
    run_sql(root, f"CREATE SCHEMA IF NOT EXISTS raw; {source_sql}")
    compile_models(root, models, nodes=nodes, tests=tests, macros=macros)
    return root


def run_sql(root, sql):
    with _ATTACHING, _duckdb().cursor() as attaching:
        attaching.execute(f"ATTACH {literal(str(root / 'shop.duckdb'))} AS shop")
        try:
            with attaching.cursor() as connection:
                return connection.execute("USE shop").execute(sql).fetchall()
        finally:
            attaching.execute("DETACH shop")


@cache
def _duckdb():
    """To start DuckDB takes six times as long as to attach a file to it."""
    return duckdb.connect()


def compile_models(root, models, *, nodes=None, tests=None, macros=None):
    """Write the models' files and the manifest, in place of any earlier ones."""
    for stale in root.glob("models/*.sql"):
        stale.unlink()
    listed = [_node(root, "model", name, sql) | (nodes or {}).get(name, {}) for name, sql in models.items()]
    listed += [_node(root, "test", name, sql) for name, sql in (tests or {}).items()]
    tables = run_sql(root, "SELECT table_name FROM information_schema.tables WHERE table_schema = 'raw'")
    read = {
        key.rpartition(".")[2] for node in listed for key in node["depends_on"]["nodes"] if ".raw." in key
    }
    manifest = {
        "metadata": {"project_name": "shop", "adapter_type": "duckdb"},
        "nodes": {node["unique_id"]: node for node in listed},
        "sources": {
            f"source.shop.raw.{name}": {
                "name": name,
                "source_name": "raw",
                "database": "shop",
                "schema": "raw",
            }
            for name in sorted(read | {name for (name,) in tables})
        },
        "macros": {
            f"macro.shop.{name}": {"name": name, "macro_sql": sql} for name, sql in (macros or {}).items()
        },
    }
    (root / "target").mkdir(exist_ok=True)
    (root / "target" / "manifest.json").write_text(json.dumps(manifest))


def _node(root, kind, name, sql):
    path = f"{kind}s/{name}.sql"
    (root / path).parent.mkdir(exist_ok=True)
    (root / path).write_bytes(f"{sql}\n".encode())
    parents = [
        f"model.shop.{ref}" if ref else f"source.shop.raw.{table}" for ref, table in _CALL.findall(sql)
    ]
    return {
        "unique_id": f"{kind}.shop.{name}",
        "resource_type": kind,
        "package_name": "shop",
        "name": name,
        "database": "shop",
        "schema": "main",
        "original_file_path": path,
        "checksum": {"name": "sha256", "checksum": hashlib.sha256(sql.strip().encode()).hexdigest()},
        "config": {"materialized": "table" if kind == "model" else "test"},
        "raw_code": sql.strip(),
        "compiled_code": _CALL.sub(
            lambda call: f'"shop"."main"."{call[1]}"' if call[1] else f'"shop"."raw"."{call[2]}"', sql.strip()
        ),
        "depends_on": {"nodes": list(dict.fromkeys(parents)), "macros": []},
    }


def write_migration(root, sql, name="001_change"):
    file = root / "migrations" / f"{name}.sql"
    file.parent.mkdir(exist_ok=True)
    file.write_text(sql)
    return file


def simulator_for(root, **settings):
    return Simulator(replace(load_settings(root), **settings), INSTANT)


def simulate(root, sql, **settings):
    file = write_migration(root, sql)
    simulator = simulator_for(root, **settings)
    return simulator.measure(simulator.read(file))


def statuses(measurement):
    """Each model's name, with its status in the broken and in the patched pass."""
    return {f.name: (f.broken_pass.status.value, f.patched_pass.status.value) for f in measurement.findings}


def finding(measurement, name):
    return next(each for each in measurement.findings if each.name == name)
