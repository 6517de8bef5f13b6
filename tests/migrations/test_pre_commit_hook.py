import re
import tomllib
from pathlib import Path

import pytest
import yaml

ROOT = Path(__file__).parents[2]
(HOOK,) = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())


@pytest.mark.parametrize(
    ("path", "is_checked"),
    [
        ("db/migrate/20260101_x.rb", True),
        ("shop/migrations/0002_x.py", True),
        ("db/changelog/changes/drop.xml", True),
        ("src/main/java/db/migration/V2__X.java", True),
        ("migrations/2026-01-31-120000_x/up.sql", True),
        ("shop/migrations/__init__.py", False),
        ("migrations/001_notes.md", False),
        ("migrations/embed.go", False),
    ],
)
def test_the_hook_takes_migrations_in_any_form(path, is_checked):
    assert bool(re.search(HOOK["files"], path) and not re.search(HOOK["exclude"], path)) is is_checked


def test_the_hook_installs_the_extra_that_reads_postgres():
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    (extra,) = re.fullmatch(r"\.\[(\w+)\]", HOOK["additional_dependencies"][0]).groups()
    assert any("postgres" in requirement for requirement in extras[extra])
