"""Pruned and cached runs against the plainest oracle: apply the migration, rebuild everything, count rows."""

import random
import shutil
from collections import Counter

import duckdb
import pytest

from contract_court.engines.duck import shortcuts
from contract_court.migrations.read import change_from_sql
from contract_court.simulation import cache, pipeline
from tests.support.projects import make_project, simulator_for, statuses

COLUMNS = ["k", "a", "b", "c"]
SHAPES = [
    "select * from {x}",
    "select k, {p} as a, {q} as b, 1 as c from {x}",
    "select k, a, 0 as b, 0 as c from {x} where {p} > 1",
    "select {p} as k, count(*) as a, sum({q}) as b, 0 as c from {x} group by 1",
    "select l.k, l.{p} as a, r.{q} as b, 2 as c from {x} l join {y} r on l.{q} = r.k",
    "select k, a, b, c from {x} l join (select k as j from {y}) r on l.k = r.j",
    "with s as (select * from {x}) select k, {p} as a, 0 as b, 0 as c from s",
    "select * from {x} union all select * from {y}",
    "select distinct k, 0 as a, 0 as b, {p} as c from {x}",
    "select k, rank() over (order by {p}) as a, 0 as b, 0 as c from {x}",
    "select k, a, 0 as b, 0 as c from {x} l where exists (select 1 from {y} r where r.{p} = l.k)",
    "select count(*) as k, 0 as a, 0 as b, 0 as c from {x} natural join {y}",
    "select w as k, 0 as a, 0 as b, 0 as c from {x} t(v, w)",
]
MIGRATIONS = [
    "ALTER TABLE {t} DROP {p}",
    "ALTER TABLE {t} RENAME {p} TO z",
    "ALTER TABLE {t} ADD j INT",
    "ALTER TABLE {t} ALTER {p} TYPE BIGINT",
    "UPDATE {t} SET {p} = {p} * 2",
    "UPDATE {t} SET {p} = 3 - {p}",
    "UPDATE {t} SET {p} = NULL WHERE k = 1",
    "DELETE FROM {t} WHERE {p} = 2",
    "CREATE OR REPLACE TABLE {t} AS SELECT c, b, a, k FROM {t}",
]


def generate(dice, root):
    def table(name):
        rows = ", ".join(str(tuple(dice.randrange(4) for _ in COLUMNS)) for _ in range(6))
        return f"CREATE TABLE raw.{name} AS FROM (VALUES {rows}) v(k, a, b, c);"

    inputs, models = [f"{{{{ source('raw', '{name}') }}}}" for name in "tu"], {}
    for index in range(8):
        x, y, p, q = *dice.choices(inputs, k=2), *dice.choices(COLUMNS, k=2)
        models[f"m{index}"] = dice.choice(SHAPES).format(x=x, y=y, p=p, q=q)
        inputs.append(f"{{{{ ref('m{index}') }}}}")
    return make_project(root, table("t") + table("u"), models)


def rebuild(root, folder, project, sql):
    folder.mkdir()
    built = {}
    with duckdb.connect(shutil.copy(root / "shop.duckdb", folder)) as connection:
        connection.execute(f"BEGIN; {sql}; COMMIT")
        for model in project.models.values():
            try:
                connection.execute(
                    f"CREATE TEMP VIEW v AS {model.sql}; CREATE VIEW {model.name} AS {model.sql}"
                )
                cursor = connection.execute("FROM v")
                names = [column[0] for column in cursor.description]
                built[model.name] = names, [dict(zip(names, row, strict=True)) for row in cursor.fetchall()]
            except duckdb.Error:
                built[model.name] = None
            connection.execute("DROP VIEW IF EXISTS v")
    return built


def status(before, after):
    if after is None:
        return "broken"
    if not set(before[0]) <= set(after[0]):
        return "changed"
    old, new = (
        Counter(tuple(row[name] for name in before[0]) for row in rows) for _, rows in (before, after)
    )
    return "unchanged" if old == new else "changed"


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(8))
def test_pruned_and_cached_runs_give_the_statuses_of_a_full_rebuild(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(cache, "LEAST_SECONDS", -1)
    if seed % 2:
        monkeypatch.setattr(shortcuts, "LEAST_ROWS", 0)
    dice = random.Random(seed)
    root = generate(dice, tmp_path / "shop")
    simulator = simulator_for(root)
    baseline = rebuild(root, tmp_path / "baseline", simulator.project, "SELECT 1")
    for index, template in enumerate(dice.sample(MIGRATIONS, 5)):
        sql = template.format(t="raw.t", p=dice.choice(COLUMNS))
        after = rebuild(root, tmp_path / str(index), simulator.project, sql)
        with simulator.start(change_from_sql("c", sql)) as run:
            found = {name: passes[0] for name, passes in statuses(pipeline.run_stages(run)).items()}
            assert pipeline.baseline(run).cached == (len(pipeline.baseline(run).rows) if index else 0)
        assert found == {name: status(baseline[name], after[name]) for name in baseline}, sql
