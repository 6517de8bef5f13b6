"""Real dbt's second build as the oracle for the next run, on DuckDB or on Postgres.

Each case has a source table, a model or a snapshot on it, and a report, all in one dbt project.
"""

import json
import random
import shutil
import subprocess
from collections import Counter
from dataclasses import dataclass
from itertools import cycle, product

from contract_court.migrations.read import change_from_sql
from contract_court.settings.load import load_settings
from contract_court.simulation.pipeline import next_run
from contract_court.simulation.results import Outcome
from contract_court.simulation.simulator import Simulator
from tests.support.dbt import COMMAND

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
    "in_yaml": {
        "strategy": "timestamp",
        "updated_at": "updated_at",
        "unique_key": "id",
        "hard_deletes": "new_record",
    },
    "check_some": "strategy='check', check_cols=['status', 'note'], unique_key='id', "
    "dbt_valid_to_current=\"cast('9999-12-31' as timestamp)\"",
}
# The manifests: from `dbt compile` before any table is stored, after, and with --full-refresh.
COMPILED = ("before", "after", "in_full")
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
    "lengthen": "alter table {t} alter column status type varchar(20); "
    "update {t} set status = status || ' in full'",
    "to_number": "alter table {t} alter column note type integer using length(note)",
    "no_op": "update {t} set cents = cents",
}


@dataclass(frozen=True)
class Case:
    name: str
    kind: str
    on_schema_change: str
    migration: str
    compiled: str

    @property
    def sql(self):
        return MIGRATIONS[self.migration].format(t=f"raw.{self.name}")


def draw(seed, count):
    """Every kind of model in turn, each with a setting, a migration and a manifest drawn at random."""
    chance = random.Random(seed)
    kinds = cycle([*INCREMENTAL, *SNAPSHOTS])
    pairs = list(product(SCHEMA_CHANGES, MIGRATIONS))
    drawn = chance.sample(pairs * (count // len(pairs) + 1), count)
    return [Case(f"t{n}", next(kinds), *pair, chance.choice(COMPILED)) for n, pair in enumerate(drawn)]


def report_of(case, stored):
    until = "ended_at" if case.kind == "invalidate" else "dbt_valid_to"
    current = f", coalesce({until} > '9000-01-01', true) as is_current" if case.kind in SNAPSHOTS else ""
    return f"select id, cents, status{current} from {stored}"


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
        if case.kind == "in_yaml":
            entry = {
                "name": stored,
                "relation": f"source('raw', '{case.name}')",
                "config": SNAPSHOTS[case.kind],
            }
            files[f"snapshots/{stored}.yml"] = json.dumps({"snapshots": [entry]})
        elif case.kind in SNAPSHOTS:
            config = f"{{{{ config({SNAPSHOTS[case.kind]}) }}}}"
            files[f"snapshots/{stored}.sql"] = (
                f"{{% snapshot {stored} %}}{config} {select} {{% endsnapshot %}}"
            )
        else:
            config = f"{INCREMENTAL[case.kind]}, on_schema_change='{case.on_schema_change}'"
            if case.kind != "microbatch":
                select += f" {NEWER}"
            elif target["type"] == "postgres":
                config += ", unique_key='id'"
            files[f"models/{stored}.sql"] = f"{{{{ config(materialized='incremental', {config}) }}}} {select}"
        files[f"models/report_{case.name}.sql"] = report_of(case, f"{{{{ ref('{stored}') }}}}")
    for name, text in files.items():
        (root / name).parent.mkdir(exist_ok=True)
        (root / name).write_text(text)


def dbt(root, *arguments):
    command = [*COMMAND, "--quiet", "--log-level-file", "none", *arguments]
    return subprocess.run(command, cwd=root, capture_output=True, text=True)


def compile_to(root, name, *flags):
    done = dbt(root, "compile", *flags)
    assert done.returncode == 0, done.stdout
    shutil.copytree(root / "target", root / name, ignore=shutil.ignore_patterns("compiled", "run"))


def reports_after_build(root, cases, execute):
    """The rows of each report whose stored table dbt could build. A plain query needs no dbt to run it."""
    dbt(root, "build", "--select", "stored_*")
    results = json.loads((root / "target" / "run_results.json").read_text())["results"]
    assert len(results) == len(cases)
    built = {
        result["unique_id"].rpartition("stored_")[2] for result in results if result["status"] == "success"
    }
    return {c: Counter(execute(report_of(c, f"dbt.stored_{c.name}"))) for c in cases if c.name in built}


def statuses(root, cases, target, execute, instant, **settings):
    """For each case, our status of its report in the next run, and real dbt's.

    `execute` runs SQL in the warehouse. dbt takes the step twice from the same stored tables: on the source
    as it is, and on the migrated one.
    """
    first = f"cast('{instant:%Y}-01-01' as timestamp) + i * interval '1 minute'"

    def rows(numbers):
        return (
            "select i::int as id, (i % 3)::int as shop, (150 + i * 37)::int as cents, "
            f"'paid'::varchar(7) as status, 'n'::text as note, {first} as created_at, {first} as updated_at "
            f"from generate_series({numbers}) s(i)"
        )

    def for_all(sql):
        execute(
            "; ".join(sql.replace("{t}", f"raw.{c.name}").replace("{s}", f"stored_{c.name}") for c in cases)
        )

    execute("create schema raw; create schema kept")
    for_all(f"create table {{t}} as {rows('1, 9')}")
    write_project(root, cases, target)
    compile_to(root, "before")
    assert len(reports_after_build(root, cases, execute)) == len(cases)
    # The application goes on writing, so that the next run has rows to insert, to update and to miss.
    for_all(
        f"insert into {{t}} {rows('10, 12')}; delete from {{t}} where id = 1; "
        "update {t} set cents = cents + 5, status = 'void', updated_at = updated_at + interval '1 day' "
        "where id in (2, 3, 4)"
    )
    compile_to(root, "after")
    compile_to(root, "in_full", "--full-refresh")
    ours = {}
    for name in COMPILED:
        # No two cases share a table, so one migration can hold them all.
        chosen = [case for case in cases if case.compiled == name]
        change = change_from_sql("c", "; ".join(case.sql for case in chosen), target["type"])
        loaded = load_settings(root, cache=False, manifest=root / name / "manifest.json", **settings)
        with Simulator(loaded, instant).start(change) as run:
            outcomes = next_run(run).outcomes
        ours |= {case: outcomes.get(f"report_{case.name}", Outcome()) for case in chosen}

    for_all("create table kept.{s} as select * from dbt.{s}")
    before = reports_after_build(root, cases, execute)
    for_all("drop table dbt.{s}; create table dbt.{s} as select * from kept.{s}")
    execute("; ".join(case.sql for case in cases))
    after = reports_after_build(root, cases, execute)
    return ours, {
        case: "broken" if case not in after else "unchanged" if after[case] == before[case] else "changed"
        for case in cases
    }
