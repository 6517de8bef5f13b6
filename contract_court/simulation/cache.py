"""Baseline tables kept between runs, keyed by all that they depend on."""

import hashlib
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from contract_court.engines.protocol import CachingSandbox, SandboxConfig
from contract_court.errors import CourtError
from contract_court.files.atomic import keep_out_of_git, locked
from contract_court.project.graph import Model
from contract_court.sql.relations import Relation, Table

_FORMAT = 1
_READS_CLOCK = re.compile(
    r"\b(now|today|age|ago|getdate|sysdate|systimestamp|curdate|unix_timestamp|local_?time\w*|current_\w+"
    r"|get_current_\w+|\w+_timestamp\s*\(\s*\))(?!\w)",
    re.IGNORECASE,
)
# A table is kept only if building it took more work than storing it and fingerprinting its sources would.
LEAST_SECONDS = 0.05
SECONDS_PER_CELL = 2e-7
SECONDS_PER_SOURCE_CELL = 2e-8


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]


def _cells(table: Table) -> int:
    return table.rows * len(table.columns)


class Cache:
    """An entry's name has two digests: of the SQL and settings that made it, and of the sources' content.

    The second takes a pass over the data, so it is worked out only when the first matches or an entry is due.
    """

    def __init__(self, folder: Path, megabytes: int, sandbox: CachingSandbox, session: SandboxConfig) -> None:
        self._folder = folder
        self._limit = megabytes * 1024 * 1024
        self._sandbox = sandbox
        zone = (time.tzname, time.timezone)
        self._world = _digest(
            _FORMAT, sandbox.engine, session.dialect, sorted(session.settings.items()), session.preamble, zone
        )
        self._timeless = not any(_READS_CLOCK.search(sql) for sql in session.preamble)
        self._recipes: dict[Relation, tuple[str, frozenset[Relation]] | None] = {}
        self._sources: Mapping[Relation, Table] = {}
        self._fingerprints: dict[str, str | None] = {}
        self.hits = 0

    @cached_property
    def _known(self) -> set[str]:
        """The first digest of each entry on disk."""
        return {file.name.partition("-")[0] for file in self._folder.glob("*.duckdb")}

    def begin(self, sources: Mapping[Relation, Table]) -> None:
        self._sources = sources
        self._recipes = {relation: (_digest(relation.key), frozenset({relation})) for relation in sources}

    def fetch(self, model: Model, code: str | None) -> Table | None:
        """Call this for every model, after those that it reads. `code` is all that builds it, if known."""
        parents = [self._recipes.get(relation) for relation in model.inputs]
        known = [parent for parent in parents if parent]
        if not self._timeless or len(known) < len(parents) or code is None or _READS_CLOCK.search(code):
            return None
        recipe = _digest(self._world, code, [r.key for r in model.inputs], [digest for digest, _ in known])
        self._recipes[model.relation] = recipe, frozenset().union(*(sources for _, sources in known))
        file = self._file(model) if recipe in self._known else None
        table = self._sandbox.restore(file).get(file.stem) if file else None
        if file and table:
            self.hits += 1
            with suppress(OSError):
                file.touch()
        return table

    def offer(self, model: Model, table: Table, seconds: float) -> None:
        _, sources = self._recipes.get(model.relation) or ("", frozenset())
        scanned = sum(_cells(self._sources[relation]) for relation in sources)
        if seconds < LEAST_SECONDS + _cells(table) * SECONDS_PER_CELL + scanned * SECONDS_PER_SOURCE_CELL:
            return
        if file := self._file(model):
            # A cache that can't be written costs only time.
            with suppress(OSError, CourtError):
                keep_out_of_git(self._folder)
                with locked(self._folder):
                    self._sandbox.save({file.stem: table}, file)
                    self._trim()

    def _file(self, model: Model) -> Path | None:
        recipe = self._recipes.get(model.relation)
        if recipe is None:
            return None
        content = [
            self._fingerprint(self._sources[relation]) for relation in sorted(recipe[1], key=lambda r: r.key)
        ]
        return None if None in content else self._folder / f"{recipe[0]}-{_digest(content)}.duckdb"

    def _fingerprint(self, table: Table) -> str | None:
        if table.handle not in self._fingerprints:
            self._fingerprints[table.handle] = self._sandbox.fingerprint(table)
        return self._fingerprints[table.handle]

    def _trim(self) -> None:
        """Drop the entries used longest ago, and only files named like ours."""
        entries = [(file.stat(), file) for file in self._folder.glob(f"{'?' * 32}-{'?' * 32}.duckdb")]
        room = self._limit
        for stat, file in sorted(entries, key=lambda entry: -entry[0].st_mtime_ns):
            room -= stat.st_size
            if room < 0:
                file.unlink(missing_ok=True)
