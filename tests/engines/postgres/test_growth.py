"""What a run on Postgres holds and repeats, as the migrations and the models grow in number."""

import pytest

pytestmark = pytest.mark.postgres


def test_the_clones_of_earlier_rehearsals_are_dropped(project):
    import psycopg

    shop = project()
    shop.write("alter table raw.orders add column c0 int", "0_first.sql")
    files = [shop.write(f"update raw.orders set total = coalesce(c0, {n})", f"{n}_set.sql") for n in (1, 2)]
    simulator, held = shop.simulator(), []

    with simulator.reusing_sandbox(), psycopg.connect(shop.scratch, autocommit=True) as server:
        for file in files:
            measurement = simulator.measure(simulator.read(file))
            assert (measurement.verdict, measurement.after) == ("silent", ("0_first",))
            held += server.execute("select count(*) from pg_database where datname ~ '^contract'").fetchone()

    assert held == [2, 2]


def test_only_a_model_that_passes_its_source_on_takes_over_its_diff(project, monkeypatch):
    from contract_court.engines.postgres import builds, sandbox

    monkeypatch.setattr(builds, "_MANY_ROWS", 1)
    compare, compared = sandbox.compare_tables, []
    monkeypatch.setattr(sandbox, "compare_tables", lambda *a, **k: compared.append(1) or compare(*a, **k))
    shop = project(
        star="select * from @orders",
        listed="with source as (select * from @orders) select id, total, note from source",
        swapped="select total as id, id as total, note from @orders",
        constant="select id, total * 0 as total, note from @orders",
    )
    simulator = shop.simulator()

    with simulator.start(simulator.read(shop.write("update raw.orders set total = total + 1"))) as run:
        outcomes = run.pass_tables(patched=False).outcomes

    moved = {
        name: [c.name for c in each.diff.columns] if each.diff else [] for name, each in outcomes.items()
    }
    assert moved == {"star": ["total"], "listed": ["total"], "swapped": ["id"], "constant": []}
    assert len(compared) == 3  # The source, and the last two models.
