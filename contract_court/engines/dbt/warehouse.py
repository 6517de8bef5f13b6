"""The database that dbt gets in place of its target: a profile, and the SQL that fills it for each model."""

import re
from pathlib import Path

import duckdb

from contract_court.engines.dbt.messages import RESULT, Order, Setup
from contract_court.engines.duck.clock import stopped_clock
from contract_court.sql.relations import Relation, literal, quote

_INPUT = "contract_court_input"
_OUTPUT = "contract_court_output"


def profile_output(setup: Setup, folder: Path) -> dict[str, object]:
    """The target of a dbt profile. Its file is never opened, and gives `target.database` its name."""
    return {
        "type": "duckdb",
        "path": str(folder / f"{setup.database}.duckdb"),
        "schema": setup.schema,
        "threads": 1,
        "keep_open": True,
        "settings": dict(setup.settings),
    }


def database_sql(setup: Setup, folder: Path) -> dict[str, object]:
    """What the worker needs to make a blank database in memory."""
    relations = (*setup.relations.values(), *setup.shells)
    databases = {name.lower(): name for name in (*(r.database for r in relations), setup.database) if name}
    attached = "".join(f"ATTACH IF NOT EXISTS ':memory:' AS {quote(name)};" for name in databases.values())
    use = f"USE {quote(setup.database)}.main;"
    shells = (
        _create(relation, f"({', '.join(f'{quote(column.name)} {column.type}' for column in columns)})")
        for relation, columns in setup.shells.items()
    )
    return {
        "duckdb_config": {
            "threads": 1,
            "autoinstall_known_extensions": False,
            "temp_directory": str(folder / "spill"),
        },
        "required_sql": attached + use + stopped_clock(setup.instant),
        "optional_sql": [*shells, *setup.preamble],
        "cursor_sql": f"{use} SELECT setseed(0.5)",
    }


def order_sql(setup: Setup, order: Order) -> dict[str, object]:
    """What the worker runs before and after it builds the model, and where the rows go."""
    built = setup.relations[order.model_id]
    steps = [
        f"ATTACH {literal(file)} AS {_INPUT} (READ_ONLY);"
        f"{_create(relation, f'AS FROM {_INPUT}.main.{RESULT}')} DETACH {_INPUT};"
        for relation, file in order.inputs.items()
    ]
    steps += [f"DROP TABLE IF EXISTS {relation.sql()};" for relation in setup.shells.keys() & order.absent]
    return {
        "prepare_sql": f"{''.join(steps)}{_schema_of(built)} ATTACH {literal(order.file)} AS {_OUTPUT}",
        "built": built.sql(),
        "is_stored": built in order.inputs,
        "result": f"{_OUTPUT}.main.{RESULT}",
        "finish_sql": f"CHECKPOINT {_OUTPUT}",
    }


def make_readable(file: Path, version: str) -> None:
    """Write one of our files again in the format of an older DuckDB, which can't open it as it is."""
    theirs, ours = ([int(part) for part in re.findall(r"\d+", v)[:2]] for v in (version, duckdb.__version__))
    if theirs >= ours:
        return
    older = file.with_suffix(".older")
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as connection:
        connection.execute(
            f"ATTACH {literal(file)} AS {_INPUT} (READ_ONLY);"
            f"ATTACH {literal(older)} AS {_OUTPUT} (STORAGE_VERSION 'v{theirs[0]}.{theirs[1]}.0');"
            f"CREATE TABLE {_OUTPUT}.main.{RESULT} AS FROM {_INPUT}.main.{RESULT}; CHECKPOINT {_OUTPUT}"
        )
    older.replace(file)


def _schema_of(relation: Relation) -> str:
    return f"CREATE SCHEMA IF NOT EXISTS {quote(relation.database)}.{quote(relation.schema)};"


def _create(relation: Relation, definition: str) -> str:
    return f"{_schema_of(relation)}CREATE OR REPLACE TABLE {relation.sql()} {definition};"
