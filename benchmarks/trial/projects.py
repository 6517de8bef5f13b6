"""Draws the dbt models and tests on one application. All their names hold the application's schema."""

import json
from dataclasses import dataclass, field, replace
from random import Random
from typing import Any

from benchmarks.trial.applications import Application
from benchmarks.trial.reports import Input, draw_join, draw_query, where
from benchmarks.trial.tables import Column, Table


@dataclass
class Models:
    """`files` go by their path in the project. `reports` gives the tables behind each report.

    `stored` names the incremental models and snapshots.
    """

    files: dict[str, str] = field(default_factory=dict)
    reports: dict[str, set[Table]] = field(default_factory=dict)
    stored: list[str] = field(default_factory=list)

    @property
    def snapshots(self) -> list[str]:
        return [name for name in self.stored if f"snapshots/{name}.sql" in self.files]


def draw_models(chance: Random, application: Application) -> Models:
    return _Author(chance, application).write()


class _Author:
    def __init__(self, chance: Random, application: Application) -> None:
        self._chance, self._application = chance, application
        self._models = Models()
        self._inputs: dict[Table, Input] = {}
        self._sources: list[dict[str, Any]] = []
        self._described: list[dict[str, Any]] = []

    def write(self) -> Models:
        chance, app = self._chance, self._application
        if chance.random() < 0.7:
            rows = self._input(chance.choice((app.fact, app.fact, app.fact, app.party)))
            stored = self._snapshot(rows) if chance.random() < 0.35 else self._incremental(rows)
            self._report(draw_query(chance, stored, app.has_function), stored)
        if chance.random() < 0.6:
            child, parent, key = chance.choice(
                (
                    (app.fact, app.party, "party_id"),
                    (app.line, app.fact, "fact_id"),
                    (app.line, app.item, "item_id"),
                )
            )
            inputs = self._input(child), self._input(parent)
            self._report(draw_join(chance, *inputs, key), *inputs)
        for _ in range(max(1, 2 - len(self._models.reports))):
            rows = self._input(chance.choice((app.fact, app.line, app.party, app.log, *app.views * 3)))
            self._report(draw_query(chance, rows, app.has_function), rows)
        described = {"sources": [{"name": app.schema, "tables": self._sources}], "models": self._described}
        self._models.files[f"models/{app.schema}.yml"] = json.dumps(described, indent=1)
        return self._models

    def _model(self, folder: str, name: str, sql: str, **config: object) -> None:
        self._models.files[f"models/{folder}/{name}.sql"] = f"{_config(config)}\n{sql}\n"

    def _report(self, sql: str, *inputs: Input) -> None:
        name = f"rpt_{self._application.schema}_{len(self._models.reports)}"
        self._model("marts", name, sql, materialized=self._table_or_view())
        self._models.reports[name] = {each.table for each in inputs}

    def _table_or_view(self) -> str:
        # Postgres refuses to drop or retype a column under a view, which leaves less to judge.
        views = 0.25 if self._application.engine == "postgres" else 0.5
        return "view" if self._chance.random() < views else "table"

    def _input(self, table: Table) -> Input:
        """The source itself, or its staging model."""
        if table not in self._inputs:
            source = Input(f"source('{table.schema}', '{table.name}')", table.columns, table)
            is_staged = self._chance.random() < 0.6
            self._sources.append(
                {"name": table.name, "columns": self._tests(source, 0.15 if is_staged else 0.4)}
            )
            self._inputs[table] = self._staging(source) if is_staged else source
        return self._inputs[table]

    def _staging(self, source: Input) -> Input:
        chance, name = self._chance, f"stg_{source.table.schema}_{source.table.name}"
        columns, listed = list(source.columns), "*"
        if chance.random() < 0.6:
            needed = ("id", "status", "region", "tier", "action", "amount", "price", "cost")
            kept = [
                column
                for column in columns
                if column.name in needed
                or column.kind in ("parent", "created", "updated")
                or chance.random() < 0.6
            ]
            staged = [self._staged(column) for column in kept]
            columns, listed = [column for column, _ in staged], ",\n  ".join(sql for _, sql in staged)
        sql = f"select\n  {listed}\nfrom {source}{where(chance, source, 0.2)}"
        if chance.random() < 0.3:
            sql = f"with source as (select * from {source})\n{sql.replace(str(source), 'source')}"
        kind = "ephemeral" if chance.random() < 0.2 else self._table_or_view()
        self._model("staging", name, sql, materialized=kind)
        rows = Input(f"ref('{name}')", tuple(columns), source.table, kind == "ephemeral")
        self._described.append({"name": name, "columns": self._tests(rows, 0.5)})
        return rows

    def _staged(self, column: Column) -> tuple[Column, str]:
        """The column as a staging model gives it, and the SQL for that."""
        new = replace(column, name=column.named("{}_value"))
        forms = {
            "amount": (f"cast({column.name} as numeric(14,2))", f"coalesce({column.name}, 0)", column.name),
            "label": (f"cast({column.name} as text)", column.name),
            "text": (f"nullif(trim({column.name}), '')", column.name),
            "email": (f"lower({column.name})",),
        }
        if column.kind not in forms or self._chance.random() < 0.6:
            return column, column.name
        return new, f"{self._chance.choice(forms[column.kind])} as {new.name}"

    def _tests(self, rows: Input, share: float) -> list[dict[str, Any]]:
        """Tests that pass today, as the `columns` of a source or a model. A singular one is a file."""
        chance = self._chance
        if chance.random() >= share:
            return []
        tests: list[tuple[Column, str, dict[str, Any]]] = []
        for column in rows.columns:
            if column.kind in ("key", "email"):
                tests.append((column, "unique", {}))
            if column.kind in ("parent", "amount", "updated") and not column.has_nulls:
                tests.append((column, "not_null", {}))
            if column.kind == "label":
                tests += [(column, "accepted_values", {"arguments": {"values": column.labels}})] * 2
            if column.kind == "amount":
                tests.append((column, "positive", {}))
            for table, parent in self._inputs.items():
                if table.name == column.target and parent.call.startswith("source"):
                    tests += [
                        (column, "relationships", {"arguments": {"to": parent.call, "field": "id"}})
                    ] * 2
        column, test, options = chance.choice(tests)
        if test == "positive":
            name = f"positive_{rows.table.schema}_{len(self._models.files)}_{rows.table.name}"
            self._models.files[f"tests/{name}.sql"] = f"select id from {rows} where {column.name} < 0\n"
            return []
        config = {"severity": "warn" if chance.random() < 0.15 else "error"}
        entry = {"name": column.name.strip('"'), "quote": column.name.startswith('"')}
        return [{**entry, "data_tests": [{test: {**options, "config": config}}]}]

    def _carried(self, rows: Input) -> tuple[tuple[Column, ...], str]:
        """The columns that a stored table takes, and their list. Postgres can't compare `json`."""
        plain = [column for column in rows.columns if column.type != "json"]
        if len(plain) == len(rows.columns) and self._chance.random() < 0.5:
            return rows.columns, "*"
        always = ("key", "label", "created", "updated", "amount")
        columns = tuple(column for column in plain if column.kind in always or self._chance.random() < 0.4)
        return columns, ", ".join(column.name for column in columns)

    def _incremental(self, rows: Input) -> Input:
        chance, app = self._chance, self._application
        columns, listed = self._carried(rows)
        config: dict[str, object] = dict(
            chance.choice(
                (
                    {},
                    {"incremental_strategy": "append"},
                    {"unique_key": "id"},
                    {"unique_key": "id", "incremental_strategy": "delete+insert"},
                    {"unique_key": ["id", "created_at"], "incremental_strategy": "delete+insert"},
                    {"unique_key": "id", "incremental_strategy": "merge"},
                    {
                        "unique_key": "id",
                        "incremental_strategy": "merge",
                        "merge_update_columns": ["updated_at"],
                    },
                )
            )
        )
        filters = [
            f"{name} > (select max({name}) from {{{{ this }}}})" for name in ("updated_at", "created_at")
        ]
        filters += [filters[0], "id not in (select id from {{ this }})"]
        if "unique_key" in config:
            filters += ["updated_at >= (select max(updated_at) - interval '10 days' from {{ this }})", "true"]
        sql = f"select {listed}\nfrom {rows}\n"
        sql += f"{{% if is_incremental() %}}\nwhere {chance.choice(filters)}\n{{% endif %}}"
        policy = chance.choice(("ignore", "ignore", "fail", "append_new_columns", "sync_all_columns"))
        folder, prefix = chance.choice((("intermediate", "int"), ("intermediate", "int"), ("marts", "fct")))
        name = f"{prefix}_{app.schema}_{rows.table.name}"
        self._model(folder, name, sql, materialized="incremental", on_schema_change=policy, **config)
        self._models.stored.append(name)
        if folder == "marts":
            self._models.reports[name] = {rows.table}
        return Input(f"ref('{name}')", columns, rows.table)

    def _snapshot(self, rows: Input) -> Input:
        chance, schema = self._chance, self._application.schema
        name, (columns, listed) = f"int_{schema}_history", self._carried(rows)
        checked = [column.name for column in columns if column.kind in ("label", "amount")]
        config: dict[str, object] = {"unique_key": "id"}
        config |= chance.choice(
            (
                {"strategy": "timestamp", "updated_at": "updated_at"},
                {"strategy": "timestamp", "updated_at": "updated_at"},
                {"strategy": "check", "check_cols": "all"},
                {"strategy": "check", "check_cols": checked},
            )
        )
        config["hard_deletes"] = chance.choice(("ignore", "ignore", "invalidate", "new_record"))
        self._models.files[f"snapshots/{name}.sql"] = (
            f"{{% snapshot {name} %}}\n{_config(config)}\nselect {listed} from {rows}\n{{% endsnapshot %}}\n"
        )
        self._models.stored.append(name)
        history = Input(f"ref('{name}')", columns, rows.table)
        if chance.random() < 0.5:
            return history
        current = f"int_{schema}_current"
        sql = f"select {', '.join(c.name for c in columns)} from {history} where dbt_valid_to is null"
        self._model("intermediate", current, sql, materialized="ephemeral")
        return Input(f"ref('{current}')", columns, rows.table, is_ephemeral=True)


def _config(config: dict[str, object]) -> str:
    return f"{{{{ config({', '.join(f'{name}={value!r}' for name, value in config.items())}) }}}}"
