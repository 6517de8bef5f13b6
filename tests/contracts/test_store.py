"""Contracts on disk: files as people and tools leave them, and writes that fail."""

import errno
import os
import random
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import date
from pathlib import Path
from threading import Barrier

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from contract_court.contracts.format import signatures
from contract_court.contracts.format.clauses import clause_of
from contract_court.contracts.format.digests import agreement_digest, sealed
from contract_court.contracts.format.document import Party
from contract_court.contracts.format.store import folder_of, free_name, read_folder, write_version
from contract_court.contracts.format.yaml_text import contract_text, parse_contract
from contract_court.errors import CourtError
from contract_court.negotiation.terms import Terms
from tests.support.cases import DROP, PURE_RENAME, accepted, contract, court_on, day, files_in, record, shop
from tests.support.projects import write_migration

# Written by the first release. Never write them again: every later release must open them as they are.
FORMAT_1 = Path(__file__).parent / "fixtures"

KILLED_AT_A_WRITE = """
import itertools, os, pathlib, signal, sys
from contract_court import Court

writes, rename = itertools.count(1), pathlib.Path.replace
def replace(draft, path):
    if next(writes) == int(sys.argv[2]):
        os.kill(os.getpid(), signal.SIGKILL)
    return rename(draft, path)
pathlib.Path.replace = replace
Court.open(sys.argv[1], today="2026-03-02", cache=False).negotiate("001_change")
"""


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(FORMAT_1, tmp_path / "contracts")


def only_record(folder):
    (found,) = read_folder(folder).readable()
    return found


def version(folder, number):
    (path,) = folder.glob(f"*.v{number}.yml")
    return path


def test_a_signed_contract_of_format_1_opens_and_is_intact(folder):
    ruled = only_record(folder)
    assert (ruled.faults, ruled.contract.ends_on, ruled.contract.ruling.by) == (
        (),
        date(2026, 3, 25),
        "the head of data",
    )
    version(folder, 3).unlink()
    signed = only_record(folder)
    assert (signed.faults, signed.contract.ends_on) == ((), date(2026, 4, 7))
    assert signatures.accepted(signed.contract) == {("finance", "mrr")}


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: yaml.safe_dump(yaml.safe_load(text), default_flow_style=True, sort_keys=True).encode(),
    ],
)
def test_line_ends_encodings_and_layout_leave_the_digest_true(folder, saved):
    for path in folder.iterdir():
        path.write_bytes(saved(path.read_text()))
    assert replace(only_record(folder), path=None) == replace(only_record(FORMAT_1), path=None)


def test_a_newer_format_is_refused_by_name(folder):
    path = version(folder, 3)
    path.write_text(path.read_text().replace("format: 1", "format: 2\nclauses: []"))
    with pytest.raises(CourtError, match=r"v3.yml:2: The contract is in format 2.*Upgrade"):
        read_folder(folder).readable()


def test_a_contract_is_found_under_any_file_name_and_an_export_is_not_one(folder):
    (folder / "old").mkdir()
    version(folder, 3).rename(folder / "old" / "moved.YAML")
    (folder / "all.odcs.yaml").write_text("kind: DataContract")
    assert (only_record(folder).contract.version, only_record(folder).faults) == (3, ())


@pytest.mark.parametrize("number", [1, 2])
def test_a_missing_parent_is_a_fault(folder, number):
    version(folder, number).unlink()
    assert "missing or was replaced" in only_record(folder).faults[0]


def test_two_branches_that_each_wrote_the_next_version_are_a_fault(tmp_path):
    first = contract()
    ruled = signatures.next_version(first, signatures.ruled(first, "reject", "the CTO", "No", day(1)))
    for name, each in {"a": first, "b": accepted(first), "c": ruled}.items():
        (tmp_path / f"{name}.yml").write_text(contract_text(each))
    assert only_record(tmp_path).faults == ("two different files hold version 2",)


def test_a_fresh_digest_does_not_carry_signatures_over_to_other_terms_or_dates():
    signed = contract()
    for edit in ({"terms": Terms(0, 0)}, {"ends_on": day(1)}, {"reports": ()}, {"successors": ()}):
        assert not signatures.is_intact(sealed(replace(signed, **edit)))


def test_signatures_cover_no_timestamp_and_nothing_that_a_refresh_moves():
    party = replace(contract().reports[0], numbers_move=False)
    refreshed = contract([replace(DROP, rows=5, lossless=True)], reports=(party,))
    assert agreement_digest(replace(refreshed, ends_on=day(9))) == agreement_digest(contract([DROP]))


@pytest.mark.parametrize(
    "name", ["../../etc/passwd", "a/b", "C:\\x", "größe", "表", "..", "x" * 999, "a\x00b"]
)
def test_no_name_leads_out_of_the_folder(tmp_path, name):
    clause = clause_of(replace(DROP, table=name, column=name), "")
    safe = free_name(clause, [])
    assert write_version(tmp_path, contract(name=safe), {}).path.parent == tmp_path
    assert only_record(tmp_path).faults == ()
    assert free_name(clause, [record(contract(name=safe))]) == f"{safe}-2"
    for field in ("name", "transcript"):
        with pytest.raises(CourtError, match="not the name of a file"):
            parse_contract(contract_text(contract(**{field: name})), "c.yml")


@pytest.mark.slow
@settings(max_examples=30, derandomize=True, deadline=None, database=None)
@given(
    st.text(max_size=150) | st.sampled_from(["no", "null", "~", "1.10", "2026-01-01", " ", "a: b", "a\r\nb"])
)
def test_any_text_comes_back_as_it_was_written(text):
    written = contract(owner=text, change=text, reports=(Party(text, text, 1, 1),))
    assert parse_contract(contract_text(written), "c.yml") == written


def test_a_damaged_file_is_refused_or_faulty_or_means_the_same():
    original = accepted(contract())
    parent, text = contract_text(contract()), contract_text(original)
    scraps = [
        "",
        "\n",
        ":",
        "- ",
        "9",
        "-1",
        "[",
        "{}",
        "null",
        "&a ",
        "*a",
        "!!python/object:os.system ",
        ".inf",
        "9999-12-31",
        "1e999",
        "\x00",
        '"',
    ]
    endings = set()
    for seed in range(400):
        draw = random.Random(seed)
        at = draw.randrange(len(text))
        damaged = text[:at] + draw.choice(scraps) + text[at + draw.choice([0, 1, 2, 10, 80, 9999]) :]
        register = folder_of({Path("1.yml"): parent.__str__, Path("2.yml"): damaged.__str__})
        sound = not register.unreadable and not any(each.faults for each in register.records)
        assert not sound or [each.contract for each in register.records] == [original], seed
        endings.add("unreadable" if register.unreadable else sound)
    assert endings == {"unreadable", True, False}


@pytest.mark.slow
def test_a_kill_at_any_write_leaves_no_contract_and_the_next_run_tidies_up(tmp_path):
    root = shop(tmp_path)
    write_migration(root, PURE_RENAME)
    for write in (1, 2, 3, 4, 5):
        killed = subprocess.run([sys.executable, "-c", KILLED_AT_A_WRITE, root, str(write)], check=False)
        assert (killed.returncode, court_on(root).contracts()) == (-signal.SIGKILL, ())
    assert court_on(root).negotiate("001_change").settlement.written
    endings = sorted(name.partition(".v1.")[2] for name in files_in(root / "contracts"))
    assert endings == ["expand.sql", "remedy.diff", "retire.sql", "transcript.json", "yml"]


@pytest.mark.parametrize("room_for", [0, 1, 2])
@pytest.mark.parametrize(
    ("fault", "raised"),
    [
        (OSError(errno.ENOSPC, os.strerror(errno.ENOSPC)), CourtError),
        (KeyboardInterrupt(), KeyboardInterrupt),
    ],
)
def test_a_full_disk_or_an_interrupt_leaves_the_folder_as_it_was(
    tmp_path, monkeypatch, room_for, fault, raised
):
    first = contract()
    write_version(tmp_path, first, {})
    before, write, written = files_in(tmp_path), Path.write_bytes, []

    def write_until_full(path, data):
        written.append(write(path, data if len(written) < room_for else data[:5]))
        if len(written) > room_for:
            raise fault

    monkeypatch.setattr(Path, "write_bytes", write_until_full)
    with pytest.raises(raised):
        write_version(
            tmp_path, accepted(first), {"cents.v2.expand.sql": "x" * 9, "cents.v2.retire.sql": "y" * 9}
        )
    assert files_in(tmp_path) == before


def test_a_version_is_never_written_over(tmp_path):
    write_version(tmp_path, contract(), {})
    with pytest.raises(CourtError, match="Another contract"):
        write_version(tmp_path, contract(owner="someone else"), {})
    assert only_record(tmp_path).contract == contract()


def test_two_negotiations_at_once_write_one_contract(tmp_path):
    root = shop(tmp_path)
    migration, together = write_migration(root, PURE_RENAME), Barrier(2, timeout=300)

    def negotiate(_):
        court = court_on(root)
        measurement = court.simulate(migration)
        talks = court.hold_talks(measurement)
        together.wait()
        return court.settle(measurement, talks)

    with ThreadPoolExecutor(2) as pool:
        one, other = pool.map(negotiate, range(2))
    assert (one.contract, one.written + other.written) == (other.contract, 1)
