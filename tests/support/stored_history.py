"""Real dbt's second build as the oracle for the next run, on DuckDB or on Postgres.

Each case has a source table, a model or a snapshot on it, and a report, all in one dbt project.
"""

import json
import random
import subprocess
import sys
from collections import Counter
from dataclasses import dataclass
from itertools import cycle, product
from pathlib import Path

from contract_court.migrations.read import change_from_sql
from contract_court.settings.load import load_settings
from contract_court.simulation.simulator import Simulator

NEWER = "{% if is_incremental() %} where updated_at > (select max(created_at) from {{ this }}) {% endif %}"
INCREMENTAL = {
    "append": "incremental_strategy='append'",
    "delete_insert": "unique_key='id'",
    "two_keys": "incremental_strategy='delete+insert', unique_key=['id', 'shop'], "
    "incremental_predicates=['shop > 0']",
    "merge": "incremental_strategy='merge', unique_key='id'",
    "merge_some": "incremental_strategy='merge', unique_key='id', merge_update_columns=['status'], "
    "incremental_predicates=['DBT_INTERNAL_DEST.shop < 2']",
    "merge_but": "incremental_strategy='merge', unique_key='id', merge_exclude_columns=['cents']",
    "microbatch": "incremental_strategy='microbatch', event_time='created_at', batch_size='year', "
    "begin=modules.datetime.date.today().replace(month=1, day=1).isoformat()",
}
SCHEMA_CHANGES = ("ignore", "fail", "append_new_columns", "sync_all_columns")
SNAPSHOTS = {
    "timestamp": "strategy='timestamp', updated_at='updated_at', unique_key='id'",
    "invalidate": "strategy='timestamp', updated_at='updated_at', unique_key=['id', 'shop'], "
    "hard_deletes='invalidate', snapshot_meta_column_names={'dbt_valid_to': 'ended_at'}",
    "check_all": "strategy='check', check_cols='all', unique_key='id', hard_deletes='new_record'",
    "check_some": "strategy='check', check_cols=['status', 'note'], unique_key='id', "
    "dbt_valid_to_current=\"cast('9999-12-31' as timestamp)\"",
}
MIGRATIONS = {
    "add": "alter table {t} add column region text default 'eu'",
    "drop": "alter table {t} drop column note",
    "rename": "alter table {t} rename column updated_at to modified_at",
    "rescale": "update {t} set cents = cents * 100",
    "widen": "alter table {t} alter column cents type bigint",
    "to_dollars": "alter table {t} alter column cents type decimal(12, 2) using cents / 100.0",
    "to_text": "alter table {t} alter column shop type text",
    "relabel": "update {t} set status = 'settled' where status = 'paid'",
    "touch": "update {t} set updated_at = updated_at + interval '3 days'",
    "rekey": "update {t} set id = id + 1000",
    "delete": "delete from {t} where id % 3 = 0",
    "no_op": "update {t} set cents = cents",
}


@dataclass(frozen=True)
class Case:
    name: str
    kind: str
    on_schema_change: str
    migration: str

    @property
    def sql(self):
        return MIGRATIONS[self.migration].format(t=f"raw.{self.name}")


def draw(seed, count):
    """Every kind of model in turn, each with a setting and a migration drawn at random."""
    chance = random.Random(seed)
    kinds = cycle([*INCREMENTAL, *SNAPSHOTS])
    pairs = chance.sample(list(product(SCHEMA_CHANGES, MIGRATIONS)) * (count // 48 + 1), count)
    return [Case(f"t{number}", next(kinds), *pair) for number, pair in enumerate(pairs)]


def write_project(root, cases, target):
    files = {
        "dbt_project.yml": "name: p\nprofile: p\nmodels: {p: {+materialized: table}}\n",
        "profiles.yml": json.dumps({"p": {"target": "t", "outputs": {"t": {**target, "schema": "dbt"}}}}),
        "models/sources.yml": json.dumps(
            {
                "version": 2,
                "sources": [
                    {
                        "name": "raw",
                        "tables": [{"name": c.name, "config": {"event_time": "created_at"}} for c in cases],
                    }
                ],
            }
        ),
    }
    for case in cases:
        select, stored = f"select * from {{{{ source('raw', '{case.name}') }}}}", f"stored_{case.name}"
        report = f"select id, cents, status from {{{{ ref('{stored}') }}}}"
        if case.kind in SNAPSHOTS:
            config = f"{{{{ config({SNAPSHOTS[case.kind]}) }}}}"
            files[f"snapshots/{stored}.sql"] = (
                f"{{% snapshot {stored} %}}{config} {select} {{% endsnapshot %}}"
            )
            until = "ended_at" if case.kind == "invalidate" else "dbt_valid_to"
            report = report.replace("status", f"status, coalesce({until} > '9000-01-01', true) as is_current")
        else:
            config = f"{INCREMENTAL[case.kind]}, on_schema_change='{case.on_schema_change}'"
            if case.kind != "microbatch":
                select += f" {NEWER}"
            elif target["type"] == "postgres":
                config += ", unique_key='id'"
            files[f"models/{stored}.sql"] = f"{{{{ config(materialized='incremental', {config}) }}}} {select}"
        files[f"models/report_{case.name}.sql"] = report
    for name, text in files.items():
        (root / name).parent.mkdir(exist_ok=True)
        (root / name).write_text(text)


def dbt(root, *arguments):
    """The names of the models that were built."""
    subprocess.run(
        [Path(sys.executable).with_name("dbt"), "--quiet", *arguments], cwd=root, capture_output=True
    )
    results = json.loads((root / "target" / "run_results.json").read_text())["results"]
    return {result["unique_id"].rpartition(".")[2] for result in results if result["status"] == "success"}


def statuses(root, cases, target, execute, instant, **settings):
    """For each case, our status of its report in the next run, and real dbt's.

    `execute` runs SQL in the warehouse. Each case has a twin table that is not migrated, which gives dbt's
    baseline in the same build.
    """
    twins = [Case(f"{case.name}_twin", case.kind, case.on_schema_change, "no_op") for case in cases]
    first = f"cast('{instant:%Y}-01-01' as timestamp) + i * interval '1 minute'"

    def rows(numbers):
        return (
            "select i::int as id, (i % 3)::int as shop, (150 + i * 37)::int as cents, "
            f"'paid'::text as status, 'n'::text as note, {first} as created_at, {first} as updated_at "
            f"from generate_series({numbers}) s(i)"
        )

    def for_all(sql):
        execute("; ".join(sql.replace("{t}", f"raw.{case.name}") for case in (*cases, *twins)))

    execute("create schema raw")
    for_all(f"create table {{t}} as {rows('1, 9')}")
    write_project(root, [*cases, *twins], target)
    assert len(dbt(root, "build")) == 4 * len(cases)
    # The application goes on writing, so that the next run has rows to insert, to update and to miss.
    for_all(
        f"insert into {{t}} {rows('10, 12')}; delete from {{t}} where id = 1; "
        "update {t} set cents = cents + 5, status = 'void', updated_at = updated_at + interval '1 day' "
        "where id in (2, 3, 4)"
    )
    dbt(root, "compile")
    simulator = Simulator(load_settings(root, cache=False, **settings), instant)
    ours = {}
    for case in cases:
        found = simulator.measure(change_from_sql("c", case.sql, target["type"])).findings
        ours[case] = next(f for f in found if f.name == f"report_{case.name}").on_next_run.status.value
    execute("; ".join(case.sql for case in cases))
    built = dbt(root, "build")

    def real(case):
        assert f"report_{case.name}_twin" in built
        if f"report_{case.name}" not in built:
            return "broken"
        after, before = (
            Counter(execute(f"select * from dbt.report_{case.name}{end}")) for end in ("", "_twin")
        )
        return "unchanged" if after == before else "changed"

    return ours, {case: real(case) for case in cases}
