import os
import subprocess
import sys

import pytest

from contract_court.orchestration.example import example_dir


def demo(folder, *arguments, **variables):
    command = [sys.executable, "-m", "contract_court", "demo", *arguments]
    return subprocess.run(
        command, cwd=folder, env={**os.environ, **variables}, capture_output=True, text=True
    )


@pytest.mark.slow
def test_the_demo_tells_the_whole_story_on_one_screen_and_leaves_nothing_behind(tmp_path):
    bundled = sorted(example_dir().rglob("*"))

    done = demo(tmp_path, TMPDIR=str(tmp_path), CONTRACT_COURT_CONTRACTS=str(tmp_path / "real_contracts"))

    assert done.returncode == 0, done.stderr
    for fact in (
        "100 times lower",
        "dbt tests",
        "SIGNED",
        "BLOCKED",
        "too-early",
        "silent-change",
    ):
        assert fact in done.stdout
    assert len(done.stdout.splitlines()) <= 50
    assert "Finished mart_diff" in done.stderr
    assert "Warning" not in done.stderr
    assert not list(tmp_path.iterdir())
    assert sorted(example_dir().rglob("*")) == bundled


def test_the_demo_writes_over_no_folder_that_is_in_use(tmp_path):
    (tmp_path / "court.yml").write_text("mine")

    done = demo(tmp_path, "--keep", ".")

    assert (done.returncode, (tmp_path / "court.yml").read_text()) == (2, "mine")
    assert "not an empty folder" in done.stderr
