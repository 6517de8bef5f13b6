import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from contract_court.errors import CourtError
from contract_court.files.atomic import locked, remove_leftovers, replacing, write_atomic

PRELUDE = """
import os, resource, signal, sys
from pathlib import Path
from contract_court.files.atomic import locked, write_atomic
file = Path(sys.argv[1])
"""


@pytest.fixture
def file(tmp_path):
    (tmp_path / "contract").write_text("old")
    return tmp_path / "contract"


def run(code, file):
    return subprocess.run([sys.executable, "-c", PRELUDE + code, file], capture_output=True, text=True)


@pytest.mark.parametrize("step", ["fsync", "chmod", "replace"])
def test_a_kill_keeps_the_old_file_frees_the_lock_and_is_cleaned_up_after(file, step):
    kill = f"os.{step} = lambda *_, **__: os.kill(os.getpid(), signal.SIGKILL)\n"
    assert (
        run(kill + "with locked(file.parent): write_atomic(file, 'new')", file).returncode == -signal.SIGKILL
    )
    assert file.read_text() == "old"
    assert len(list(file.parent.iterdir())) == 2
    with locked(file.parent, seconds=0):
        assert list(file.parent.iterdir()) == [file]


def test_a_full_disk_keeps_the_old_file_and_leaves_nothing(file):
    done = run("resource.setrlimit(resource.RLIMIT_FSIZE, (9, 9)); write_atomic(file, 'new' * 9000)", file)
    assert "CourtError" in done.stderr
    assert "free space" in done.stderr
    assert file.read_text() == "old"
    assert list(file.parent.iterdir()) == [file]


def test_an_interrupt_leaves_nothing(file):
    with pytest.raises(KeyboardInterrupt), replacing(file) as draft:
        draft.write_text("ne")
        raise KeyboardInterrupt
    assert [each.read_text() for each in file.parent.iterdir()] == ["old"]


def test_a_living_writers_draft_and_the_files_mode_are_kept(file):
    file.chmod(0o640)
    with replacing(file) as draft:
        draft.write_text("new")
        remove_leftovers(file.parent)
    assert (file.read_text(), file.stat().st_mode & 0o777) == ("new", 0o640)


def test_the_lock_keeps_out_other_processes_and_nests(file):
    with locked(file.parent), locked(file.parent):
        assert "Another run" in run("with locked(file.parent, 0): pass", file).stderr


def test_no_update_is_lost_between_threads(file):
    def append(_):
        with locked(file.parent):
            write_atomic(file, file.read_text() + "+")

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(append, range(24)))
    assert file.read_text() == "old" + "+" * 24


def test_a_file_in_the_folders_place_is_the_users_error(file):
    with pytest.raises(CourtError, match="could not be written"):
        write_atomic(file / "inside", "x")
    with pytest.raises(CourtError, match="cannot be locked"), locked(file):
        pass
