"""The servers that `.ci/postgres start` and `.ci/spark start` leave running."""

from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def service_url(name):
    file = ROOT / ".court/services" / name / "url"
    if not file.exists():
        pytest.fail(f"Start the server first: .ci/{name} start")
    return file.read_text().strip()
