import sys

import pytest

from contract_court.engines.dbt.interpreter import dbt_python
from contract_court.errors import CourtError


def program(file, text):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text)
    file.chmod(0o700)
    return file


def test_the_setting_beats_the_path_which_beats_our_own_dbt(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    assert dbt_python(None, tmp_path) == sys.executable
    program(tmp_path / "bin/dbt", "#!/pipx/dbt/bin/python -E\n")
    assert dbt_python(None, tmp_path) == "/pipx/dbt/bin/python"
    program(tmp_path / "my env/bin/dbt", "#!/env/bin/python3.9\n")
    assert dbt_python("my env/bin/dbt", tmp_path) == "/env/bin/python3.9"


@pytest.mark.slow
def test_dbt_behind_a_wrapper_is_asked_for_its_python(tmp_path):
    program(tmp_path / "wrapper", f'#!/bin/sh\nshift\nexec "{sys.executable}" -m dbt.cli.main "$@"\n')
    assert dbt_python("./wrapper dbt", tmp_path) == sys.executable
    assert [file.name for file in tmp_path.iterdir()] == ["wrapper"]


@pytest.mark.parametrize(
    ("setting", "message"),
    [("./absent", "no such program"), ("'", "no such program"), ("./binary", "does not run on a Python")],
)
def test_a_dbt_that_cannot_be_used_is_named(tmp_path, setting, message):
    program(tmp_path / "binary", "#!/bin/sh\necho dbt-fusion\n")
    with pytest.raises(CourtError, match=f"{message}.*Set dbt in court.yml"):
        dbt_python(setting, tmp_path)
