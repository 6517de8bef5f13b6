import errno
import shutil
import subprocess
import sys
from dataclasses import replace
from datetime import timedelta

import pytest

from contract_court.migrations.read import change_from_sql
from contract_court.simulation import cache, pipeline
from contract_court.simulation.simulator import Simulator
from tests.support.projects import INSTANT, compile_models, finding, run_sql, simulator_for

DOUBLE = change_from_sql("double", "UPDATE raw.subs SET cents = cents * 2")


@pytest.fixture(autouse=True)
def keep_everything(monkeypatch):
    monkeypatch.setattr(cache, "LEAST_SECONDS", -1)


def run(root, instant=INSTANT, **settings):
    """The number of hits and the measurement, which must be that of a run with no cache."""
    settings = simulator_for(root, **settings).settings
    with Simulator(settings, instant).start(DOUBLE) as run:
        hits, measured = pipeline.baseline(run).cached, pipeline.run_stages(run)
    assert measured == Simulator(replace(settings, cache=False), instant).measure(DOUBLE)
    return hits, measured


def entries(root):
    return sorted((root / ".court" / "cache").glob("*.duckdb"))


def test_a_second_run_takes_the_baseline_from_the_cache(shop):
    root = shop()
    assert [run(root)[0], run(root)[0], run(root, cache=False)[0]] == [0, 3, 0]


@pytest.mark.parametrize(
    "edit",
    [
        "UPDATE raw.subs SET cents = 501 WHERE id = 2",
        "UPDATE raw.subs SET cents = 3000 - cents WHERE id > 1",
        "ALTER TABLE raw.subs ALTER cents TYPE DECIMAL(10,2) USING cents / 100",
        "CREATE OR REPLACE TABLE raw.subs AS FROM raw.subs ORDER BY id DESC",
    ],
)
def test_other_data_misses(shop, edit):
    root = shop()
    run(root)
    run_sql(root, edit)
    assert run(root)[0] == 0


def test_other_sql_misses_with_all_that_is_built_on_it(shop):
    root = shop()
    run(root)
    compile_models(root, shop.models | {"stg_subs": shop.models["stg_subs"].replace("100.0", "10.0")})
    hits, measured = run(root)
    assert hits == 0
    assert finding(measured, "revenue").shown.diff.columns[0].before == pytest.approx(499.9)


def test_other_settings_or_another_engine_miss(shop, monkeypatch):
    root = shop()
    run(root)
    profile = root / "profiles.yml"
    profile.write_text(profile.read_text().replace("}", ", settings: {TimeZone: Asia/Tokyo}}"))
    assert [run(root)[0], run(root)[0]] == [0, 3]
    monkeypatch.setattr("contract_court.engines.duck.sandbox.DuckSandbox.engine", "duckdb 99")
    assert run(root)[0] == 0


def test_a_model_that_reads_the_clock_is_never_kept(shop):
    models = {
        "stamped": "select current_date as day, dollars from {{ ref('stg_subs') }}",
        "above": "select * from {{ ref('stamped') }}",
    }
    root = shop(models=models)
    run(root)
    assert run(root, INSTANT + timedelta(days=1))[0] == 3


@pytest.mark.slow
@pytest.mark.parametrize("damage", ["cut", "flipped", "swapped"])
def test_a_damaged_entry_is_rebuilt(shop, damage):
    root = shop()
    run(root)
    files = entries(root)
    contents = [file.read_bytes() for file in files]
    for index, (file, data) in enumerate(zip(files, contents, strict=True)):
        flipped = bytes(byte ^ (place % 997 == 0) for place, byte in enumerate(data[12288:]))
        file.write_bytes(
            {"cut": data[:5000], "flipped": data[:12288] + flipped, "swapped": contents[index - 1]}[damage]
        )
    assert [run(root)[0], run(root)[0]] == [0, 3]


def test_the_cache_keeps_within_its_limit_and_spares_other_files(shop):
    root = shop()
    run(root)
    mine = root / ".court" / "cache" / "my-own.duckdb"
    mine.write_bytes(b"x")
    run_sql(root, "DELETE FROM raw.subs WHERE id = 1")
    run(root, cache_megabytes=1)
    assert 1 < sum(file.stat().st_size for file in entries(root)) <= 1024 * 1024 + 1
    assert mine.exists()


def test_a_gitignore_of_the_users_is_left_as_it_is(shop):
    root = shop()
    (root / ".gitignore").write_text("target/\n")
    assert [run(root, cache_dir=root)[0] for _ in range(2)] == [0, 3]
    assert (root / ".gitignore").read_text() == "target/\n"


def test_a_full_disk_costs_only_the_entry(shop, monkeypatch):
    def half_written(source, target):
        target.write_bytes(source.read_bytes()[:100])
        raise OSError(errno.ENOSPC, "No space left on device")

    root = shop()
    monkeypatch.setattr(shutil, "move", half_written)
    assert run(root)[1].verdict == "silent"
    assert [file.name for file in (root / ".court" / "cache").iterdir()] == [".gitignore"]


KILLED_WHILE_WRITING = """
import os, pathlib, shutil, sys
from contract_court.simulation import cache, pipeline
from tests.support.projects import simulate
cache.LEAST_SECONDS = -1
shutil.move = lambda source, target: (target.write_bytes(source.read_bytes()[:100]), os._exit(9))
simulate(pathlib.Path(sys.argv[1]), "UPDATE raw.subs SET cents = 0")
"""


@pytest.mark.slow
def test_a_kill_while_writing_leaves_no_entry_and_the_next_run_tidies_up(shop, request):
    root = shop()
    killed = subprocess.run(
        [sys.executable, "-c", KILLED_WHILE_WRITING, root], cwd=request.config.rootpath, check=False
    )
    assert (killed.returncode, entries(root)) == (9, [])
    assert run(root)[0] == 0
    assert {file.suffix for file in (root / ".court" / "cache").iterdir()} == {"", ".duckdb"}


ONE_OF_MANY = """
import pathlib, sys
from contract_court.migrations.read import change_from_sql
from contract_court.simulation import cache, pipeline
from tests.support.projects import simulator_for
cache.LEAST_SECONDS = -1
simulator = simulator_for(pathlib.Path(sys.argv[1]))
with simulator.start(change_from_sql("c", "UPDATE raw.subs SET cents = 0")) as run:
    print("open", flush=True)
    sys.stdin.readline()
    print(pipeline.run_stages(run).verdict, len(list(simulator.settings.cache_dir.glob("*.duckdb"))))
"""


@pytest.mark.slow
def test_eight_processes_at_once_leave_each_other_alone_and_share_the_cache(shop, request):
    root = shop()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    command = [sys.executable, "-c", ONE_OF_MANY, root]
    runs = [subprocess.Popen(command, cwd=request.config.rootpath, **pipes) for _ in range(8)]
    assert [each.stdout.readline() for each in runs] == ["open\n"] * 8
    run(root, cache=False)  # A later run clears away only what the dead have left.
    for each in runs:
        each.stdin.write("go\n")
        each.stdin.flush()
    assert [each.communicate()[0] for each in runs] == ["silent 3\n"] * 8
    assert run(root)[0] == 3
