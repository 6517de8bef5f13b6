import errno

import pytest

from contract_court.cli.boundary import guarded
from contract_court.errors import CourtError


def raising(error):
    def command():
        raise error

    return command


@pytest.mark.parametrize(
    ("error", "message"),
    [
        (
            CourtError("It is \x1b[2Jodd", file="a.sql", line=3, remedy="Mend it."),
            r"a.sql:3: It is \x1b[2Jodd. Mend it.",
        ),
        (
            OSError(errno.ENOSPC, "No space left on device", "x.duckdb"),
            "x.duckdb: No space left on device. Free",
        ),
        (MemoryError(), "Out of memory"),
        (
            ValueError("oops"),
            "Contract Court failed through a fault of its own, not of your input (ValueError: oops)",
        ),
    ],
)
def test_every_failure_is_one_message_and_status_2(capsys, error, message):
    assert guarded(raising(error)) == 2
    out, err = capsys.readouterr()
    assert out == ""
    assert err.startswith(f"error: {message}")
    assert err.count("\n") == 1


def test_debug_adds_the_traceback(capsys):
    assert guarded(raising(KeyError("a")), debug=True) == 2
    assert "Traceback" in capsys.readouterr().err


def test_no_values_keeps_a_fault_of_ours_from_quoting_data(capsys):
    guarded(raising(ValueError("secret")), values=False)
    assert "secret" not in capsys.readouterr().err
