"""The search for the pending changes that a change needs: its answers, and how its work grows."""

import random
from pathlib import Path

import pytest

from contract_court import Court
from contract_court.errors import CourtError
from contract_court.migrations.read import change_from_sql
from contract_court.settings.load import load_settings
from contract_court.simulation import simulator
from contract_court.simulation.prerequisites import Prerequisites
from tests.support.projects import make_project, write_migration


class Folder:
    """Files of `CREATE TABLE t`, `DROP TABLE t` and `DELETE FROM t`, which a set of names can run."""

    def __init__(self, files):
        self.changes = [change_from_sql(f"m{n}", ";".join(file), "duckdb") for n, file in enumerate(files)]
        self.by_path = {change.path: change for change in self.changes}
        self.rehearsed = []

    def applies(self, changes):
        self.rehearsed.append(changes)
        tables = set()
        for verb, *_, name in (text.split() for change in changes for text in change.texts):
            if (name in tables) == (verb == "CREATE"):
                return False
            tables = tables - {name} if verb == "DROP" else tables | {name}
        return True

    def search(self, read=None):
        return Prerequisites([*self.by_path], read or self.by_path.__getitem__, self.applies)

    def failing_alone(self):
        return [change for change in self.changes if not self.applies([change])]

    def one_by_one(self, change):
        """The answer by definition: of the earlier changes that apply, leave out each that can be."""
        needed = []
        for each in self.changes[: self.changes.index(change)]:
            needed += [each] * self.applies([*needed, each])
        if not self.applies([*needed, change]):
            return []
        for each in needed[::-1]:
            if self.applies([*(fewer := [other for other in needed if other != each]), change]):
                needed = fewer
        return needed


@pytest.mark.parametrize("seed", range(4))
def test_the_answers_are_those_of_leaving_out_one_change_at_a_time(seed):
    draw = random.Random(seed)
    for _ in range(25):
        files, tables = [], set()
        for _ in range(14):
            files.append([])
            for name in draw.sample(["ta", "tb", "tc", "td", "te", "tf", "tg"], draw.randint(1, 3)):
                is_there = (name in tables) != (draw.random() < 0.02)
                verb = draw.choice(["DROP TABLE", *["DELETE FROM"] * 4]) if is_there else "CREATE TABLE"
                files[-1].append(f"{verb} {name}")
                tables = tables - {name} if verb == "DROP TABLE" else tables | {name}
        folder = Folder(files)
        shared = folder.search()
        for change in folder.failing_alone():
            expected = folder.one_by_one(change)
            assert shared.needed_first(change) == expected, files
            assert folder.search().needed_first(change) == expected, files


@pytest.mark.parametrize(
    ("needed", "has_long_answers"),
    [(lambda n: 0, False), (lambda n: n - 1, True), (lambda n: n - 1 if n % 2 else 0, False)],
    ids=["the first", "the one before", "pairs"],
)
def test_a_change_takes_a_few_rehearsals_however_many_are_pending(needed, has_long_answers):
    count = 100
    later = ([f"DELETE FROM t{needed(n)}", f"CREATE TABLE t{n}"] for n in range(1, count))
    folder = Folder([["CREATE TABLE t0"], *later])
    search = folder.search()

    assert all(search.needed_first(change) for change in folder.changes[1:])
    assert len(folder.rehearsed) <= 5 * count
    assert has_long_answers or sum(map(len, folder.rehearsed)) <= 15 * count


def test_one_change_alone_rehearses_no_later_file():
    folder = Folder([["CREATE TABLE t"], ["DELETE FROM t"], ["DROP TABLE t"]])

    assert folder.search().needed_first(folder.changes[1]) == folder.changes[:1]
    assert not any(folder.changes[2] in changes for changes in folder.rehearsed)


def test_a_file_that_cannot_be_read_is_passed_over():
    folder = Folder([["CREATE TABLE s"], ["CREATE TABLE t"], ["DELETE FROM t"]])

    def read(path: Path):
        if path == folder.changes[0].path:
            raise CourtError("It can't be read")
        return folder.by_path[path]

    assert folder.search(read).needed_first(folder.changes[2]) == [folder.changes[1]]


def test_check_reads_and_measures_a_blocked_prerequisite_once_for_all_that_wait(tmp_path, monkeypatch):
    source = "create table raw.t as select 1 as id, 100 as cents"
    root = make_project(tmp_path, source, {"revenue": "select sum(cents) c from {{ source('raw', 't') }}"})
    write_migration(root, "alter table raw.t add column c0 int; update raw.t set cents = 1", "0_first")
    for n in range(1, 6):
        write_migration(
            root, f"alter table raw.t add column c{n} int; update raw.t set c{n} = c0", f"{n}_add"
        )
    reads, measured = [], []
    read, measure = simulator.read_change, simulator.Simulator.measure
    monkeypatch.setattr(
        simulator, "read_change", lambda path, *rest: reads.append(path.stem) or read(path, *rest)
    )
    monkeypatch.setattr(
        simulator.Simulator, "measure", lambda *given, **more: measured.append(1) or measure(*given, **more)
    )

    judgements = Court(load_settings(root)).check().judgements

    assert [each.waits_for for each in judgements[1:6]] == [("0_first",)] * 5
    # Each alone, all together, and the first as that which the others wait for.
    assert len(measured) == 6 + 1 + 1
    assert reads.count("0_first") <= 4
