"""The schemas that migrations name. A cloud warehouse is asked only about the schemas that matter."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from contract_court import limits
from contract_court.engines.protocol import SandboxConfig
from contract_court.errors import CourtError
from contract_court.files.text import read_text

_QUALIFIED = re.compile(
    r"\b(?:table|view|exists|into|update|from|join|using|references|like|clone|with|to|column|truncate)\s+"
    r"(?:([\w$-]+)\.)?([\w$]+)\.[\w$]",
    re.IGNORECASE,
)
_SCHEMA = re.compile(
    r"\b(?:use\s+)?(?:schema(?:name)?|use)\W+(?:if\s+(?:not\s+)?exists\s+)?(?:([\w$-]+)\.)?([\w$]+)",
    re.IGNORECASE,
)
# Where a migration tool keeps its history unless it is told otherwise.
_DEFAULTS = ("public", "default")


def with_named_schemas(
    config: SandboxConfig, migrations: Iterable[Path], history_table: str | None
) -> SandboxConfig:
    """A name that is no schema's does no harm: nothing is found in it."""
    texts = [f"table {history_table}"]
    for path in migrations:
        # A file that can't be read is reported when it is judged.
        with suppress(CourtError):
            texts.append(read_text(path, limits.MIGRATION_BYTES))
    text = re.sub(r'["`]', "", "\n".join(texts))
    named = {*_QUALIFIED.findall(text), *_SCHEMA.findall(text), *(("", name) for name in _DEFAULTS)}
    databases = {config.database, *config.databases}
    schemas = {
        (each, schema) for database, schema in named for each in ([database] if database else databases)
    }
    return replace(config, guessed_schemas=tuple(sorted(schemas.difference(config.schemas))))
