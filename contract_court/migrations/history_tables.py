"""Each migration tool's history table, and which files its rows say have been applied."""

import re
import zlib
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, date, datetime
from pathlib import Path
from typing import TypeVar

from contract_court import limits
from contract_court.errors import CourtError
from contract_court.files.text import read_text
from contract_court.migrations.django import django_name, replaced_by
from contract_court.migrations.folder import change_name, is_repeatable, version_key, version_of
from contract_court.migrations.includes import missing_includes
from contract_court.migrations.liquibase import read_changesets
from contract_court.migrations.revisions import ancestry, revision_of

K = TypeVar("K")
Row = Mapping[str, object]
Applied = dict[Path, date | None]


@dataclass(frozen=True)
class Recorded:
    """What one history table says about a folder's files.

    Attributes:
        applied: The files that have run, each with its day where the table has one.
        changesets: By change name, the Liquibase changesets that are done in a file that is pending.
        mismatch: Set if the table records something that these files are not. It may be another
            application's, so a table without a mismatch is preferred.
        fault: Why the table can't be relied on, if it is the one that is chosen.
    """

    applied: Applied = field(default_factory=dict)
    changesets: Mapping[str, frozenset[str]] = field(default_factory=dict)
    mismatch: bool = False
    fault: CourtError | None = None


@dataclass(frozen=True)
class HistoryFormat:
    """A history table's usual name, the columns that show its format, and the tools whose files it records.

    With `by_number`, a row holds a version and nothing else that would tell two applications apart.
    """

    table: str
    columns: Collection[str]
    tools: Collection[str]
    read: Callable[[Sequence[Path], Sequence[Row]], Recorded]
    by_number: bool = False


def _flyway(paths: Sequence[Path], rows: Sequence[Row]) -> Recorded:
    versions: dict[tuple[int, ...], Row] = {}
    repeatables: list[Row] = []
    baseline: tuple[int, ...] = ()
    for row in _in_order(rows, "installed_rank"):
        if not _true(row.get("success", True)):
            continue
        kind, version = _text(row, "type").upper(), version_key(_text(row, "version"))
        if not version:
            repeatables.append(row)
        elif kind.startswith("UNDO") or kind == "DELETE":
            versions.pop(version, None)
        elif kind.endswith("BASELINE"):
            baseline = version
        else:
            versions[version] = row
    applied: Applied = {}
    mismatch = False
    for path in paths:
        version = _version(path)
        if is_repeatable(path):
            last = next((row for row in reversed(repeatables) if _is_script(row, path)), None)
            # A Java migration has no checksum unless its class gives one.
            if last and _text(last, "checksum") in ("", _flyway_checksum(path)):
                applied[path] = _day(last.get("installed_on"))
        elif version in versions:
            if _is_flyway_row_of(versions[version], path):
                applied[path] = _day(versions[version].get("installed_on"))
            else:
                mismatch = True
        elif version and version <= baseline:
            applied[path] = None
    return Recorded(applied, mismatch=mismatch)


def _is_script(row: Row, path: Path) -> bool:
    """Flyway records a file by its path, and a Java migration by its class's full name."""
    script = _text(row, "script")
    return Path(script).name == path.name or f".{script}".endswith(f".{path.stem}")


def _is_flyway_row_of(row: Row, path: Path) -> bool:
    """A file that was renamed still has its checksum, or the description that `flyway repair` wrote."""
    described = _text(row, "description") == path.stem.partition("__")[2].replace("_", " ")
    if not row.get("script"):
        return described or not row.get("description")
    return described or _is_script(row, path) or _text(row, "checksum") == _flyway_checksum(path)


def _flyway_checksum(path: Path) -> str | None:
    """CRC-32 of the lines without their ends, as a signed number."""
    try:
        checksum = zlib.crc32(read_text(path, limits.MIGRATION_BYTES).replace("\n", "").encode())
    except CourtError:
        return None
    return str(checksum - (1 << 32) if checksum >> 31 else checksum)


def _schema_migrations(paths: Sequence[Path], rows: Sequence[Row]) -> Recorded:
    """Most tools list every version. golang-migrate keeps only the latest, beside a `dirty` flag."""
    versions = {version_key(_text(row, "version")) for row in rows}
    scripts = [path for path in paths if _version(path)]
    ups = [path for path in scripts if path.stem.lower().endswith(".up")]
    is_known = max(versions, default=()) in map(_version, ups)
    if not (rows and ("dirty" in rows[0] or (is_known and len(rows) == 1 and ups == scripts))):
        return _by_number("schema_migrations", paths, dict.fromkeys(versions))
    latest = _text(_in_order(rows, "version")[-1], "version")
    if not is_known:
        return _ahead("schema_migrations", latest) if ups else Recorded()
    applied: Applied = {path: None for path in ups if _version(path) <= max(versions)}
    if not any(_true(row.get("dirty")) for row in rows):
        return Recorded(applied)
    fault = CourtError(
        f"schema_migrations is dirty: version {latest} failed part way",
        remedy="Until the database is repaired, set applied_through in court.yml.",
    )
    return Recorded(applied, fault=fault)


def _goose(paths: Sequence[Path], rows: Sequence[Row]) -> Recorded:
    latest = {version_key(_text(row, "version_id")): row for row in _in_order(rows, "id")}
    days = {key: _day(row.get("tstamp")) for key, row in latest.items() if _true(row.get("is_applied", True))}
    return _by_number("goose_db_version", paths, days)


def _sqlx(paths: Sequence[Path], rows: Sequence[Row]) -> Recorded:
    done = (row for row in rows if _true(row.get("success", True)))
    days = {version_key(_text(row, "version")): _day(row.get("installed_on")) for row in done}
    return _by_number("_sqlx_migrations", paths, days)


def _diesel(paths: Sequence[Path], rows: Sequence[Row]) -> Recorded:
    """The version is the folder's name up to its first underscore, without dashes."""
    days = {_text(row, "version"): _day(row.get("run_on")) for row in rows}
    ups = [path for path in paths if path.name.lower() == "up.sql"]
    return _matching(ups, lambda path: path.parent.name.partition("_")[0].replace("-", ""), days)


def _prisma(paths: Sequence[Path], rows: Sequence[Row]) -> Recorded:
    done = (row for row in rows if row.get("finished_at", True) and not row.get("rolled_back_at"))
    days = {_text(row, "migration_name"): _day(row.get("finished_at")) for row in done}
    return _matching(paths, lambda path: path.parent.name, days)


def _alembic(paths: Sequence[Path], rows: Sequence[Row]) -> Recorded:
    revisions = {path: revision_of(path) for path in paths}
    heads = {_text(row, "version_num") for row in rows}
    if unknown := heads - {revision.id for revision in revisions.values()}:
        return _ahead("alembic_version", min(unknown))
    reached = ancestry(heads, revisions.values())
    return Recorded({path: None for path, revision in revisions.items() if revision.id in reached})


def _django(paths: Sequence[Path], rows: Sequence[Row]) -> Recorded:
    """A squashed migration has been applied once all that it replaces have."""
    days = {f"{_text(row, 'app')}.{_text(row, 'name')}": _day(row.get("applied")) for row in rows}
    applied = _matching(paths, django_name, days).applied
    for path in paths:
        if path not in applied and (replaced := replaced_by(path)) and days.keys() >= set(replaced):
            applied[path] = None
    return Recorded(applied)


def _liquibase(paths: Sequence[Path], rows: Sequence[Row]) -> Recorded:
    """A file has been applied if the next update would run none of its changesets."""
    ran: dict[str, list[Row]] = {}
    for row in _in_order(rows, "orderexecuted"):
        if _text(row, "exectype").upper() not in ("FAILED", "SKIPPED"):
            ran.setdefault(f"{_text(row, 'author')}:{_text(row, 'id')}", []).append(row)

    def last_run(name: str, path: Path, logical: str = "") -> Row | None:
        for row in reversed(ran.get(name, ())):
            file = _parts(_text(row, "filename"))
            if file == _parts(logical) if logical else _is_same_file(file, path, paths):
                return row
        return None

    def has_run(included: str) -> bool:
        """Nothing shows whether a folder that isn't here has gained a file, so only a file can count."""
        return any(
            _parts(_text(row, "filename")) == _parts(included) for rows in ran.values() for row in rows
        )

    applied: Applied = {}
    partly = {}
    sql_files: dict[Path, bool] = {}
    for path in paths:
        changesets = read_changesets(path)
        # Liquibase gives a file of plain SQL one changeset, with this name.
        if changesets == [] and (raw := last_run("includeAll:raw", path)):
            applied[path] = _day(raw.get("dateexecuted"))
        done = {}
        for changeset in changesets or ():
            last = last_run(changeset.name, path, changeset.attributes.get("logicalfilepath", ""))
            if last and not changeset.runs_again(_text(last, "md5sum")):
                done[changeset.name] = _day(last.get("dateexecuted"))
            for name in changeset.sql_files:
                for file in (other for other in paths if _is_same_file(_parts(name), other, paths)):
                    sql_files[file] = sql_files.get(file, True) and changeset.name in done
        missing = missing_includes(path)
        if (done or missing) and len(done) == len(changesets or ()) and all(map(has_run, missing)):
            applied[path] = max(filter(None, done.values()), default=None)
        elif done:
            partly[change_name(path)] = frozenset(done)
    included: Applied = {path: None for path, is_done in sql_files.items() if is_done}
    return Recorded(included | applied, partly)


def _parts(recorded: str) -> tuple[str, ...]:
    return Path(recorded.replace("\\", "/").removeprefix("classpath:").lstrip("/")).parts


def _is_same_file(recorded: tuple[str, ...], path: Path, paths: Sequence[Path]) -> bool:
    """Liquibase records a path from its own root, so the file that shares the longest end is meant."""

    def shared(other: Path) -> int:
        return sum(other.parts[-length:] == recorded[-length:] for length in range(1, len(recorded) + 1))

    return recorded[-1:] == (path.name,) and shared(path) == max(map(shared, paths))


def _by_name(column: str, day: str = "") -> Callable[[Sequence[Path], Sequence[Row]], Recorded]:
    """For tools that record a file's name. A TypeScript file may be recorded as its compiled JavaScript."""

    def read(paths: Sequence[Path], rows: Sequence[Row]) -> Recorded:
        days = {re.sub(r"\.([cm]?[jt]s|sql)$", "", _text(row, column)): _day(row.get(day)) for row in rows}
        return _matching(paths, lambda path: path.stem, days)

    return read


def _typeorm(paths: Sequence[Path], rows: Sequence[Row]) -> Recorded:
    return _matching(paths, _version, {version_key(_text(row, "timestamp")): None for row in rows})


_SCRIPTS = ("javascript", "unknown")
_NUMBERED = ("plain", "golang-migrate", "dbmate", "rails", "unknown")
# A table with a name of its own has the first format whose columns it has, so the vaguest come last.
FORMATS = (
    HistoryFormat("flyway_schema_history", ("installed_rank", "version"), ("flyway", "plain"), _flyway),
    HistoryFormat("databasechangelog", ("id", "author", "filename"), ("liquibase", "plain"), _liquibase),
    HistoryFormat("goose_db_version", ("version_id",), ("goose", "plain", "unknown"), _goose, by_number=True),
    HistoryFormat("_prisma_migrations", ("migration_name",), ("prisma",), _prisma),
    HistoryFormat("alembic_version", ("version_num",), ("alembic",), _alembic),
    HistoryFormat("django_migrations", ("app", "name"), ("django",), _django),
    HistoryFormat("_sqlx_migrations", ("version", "success"), _NUMBERED[:2], _sqlx, by_number=True),
    HistoryFormat("__diesel_schema_migrations", ("version", "run_on"), ("diesel", "plain"), _diesel),
    HistoryFormat("schema_migrations", ("version",), _NUMBERED, _schema_migrations, by_number=True),
    HistoryFormat("knex_migrations", ("name", "batch"), _SCRIPTS, _by_name("name", "migration_time")),
    HistoryFormat("pgmigrations", ("name", "run_on"), (*_SCRIPTS, "plain"), _by_name("name", "run_on")),
    HistoryFormat("__efmigrationshistory", ("migrationid",), ("unknown",), _by_name("migrationid")),
    HistoryFormat("migrations", ("migration", "batch"), ("unknown",), _by_name("migration")),  # Laravel
    HistoryFormat("migrations", ("id", "timestamp", "name"), _SCRIPTS, _typeorm),
    HistoryFormat("sequelizemeta", ("name",), _SCRIPTS, _by_name("name")),
)


def _matching(paths: Sequence[Path], key: Callable[[Path], K], days: Mapping[K, date | None]) -> Recorded:
    return Recorded({path: days[found] for path in paths if (found := key(path)) and found in days})


def _by_number(table: str, paths: Sequence[Path], days: Mapping[tuple[int, ...], date | None]) -> Recorded:
    """A table that has counted past the last file may have given the same numbers to other migrations."""
    recorded = _matching(paths, _version, days)
    if any(map(is_counted, recorded.applied)) and max(days) > max(map(_version, paths)):
        return _ahead(table, ".".join(map(str, max(days))))
    return recorded


def is_counted(path: Path) -> bool:
    """Whether the file's version is a counter, which another application may share, and not a timestamp."""
    return len(version_of(path)) < len("YYYYMMDD")


def _ahead(table: str, version: str) -> Recorded:
    fault = CourtError(
        f"{table} is at {version}, which no readable file in the migrations folder defines",
        remedy="Bring the branch up to date with what is deployed. If the table is another application's, "
        "set history_table in court.yml to yours, or to none.",
    )
    return Recorded(mismatch=True, fault=fault)


def _version(path: Path) -> tuple[int, ...]:
    return version_key(version_of(path))


def _in_order(rows: Sequence[Row], column: str) -> list[Row]:
    return sorted(rows, key=lambda row: version_key(_text(row, column)))


def _text(row: Row, column: str) -> str:
    return "" if row.get(column) is None else str(row[column])


def _true(value: object) -> bool:
    return str(value).lower() in ("true", "t", "1", "y", "yes")


def _day(value: object) -> date | None:
    if isinstance(value, datetime):
        return (value.astimezone(UTC) if value.tzinfo else value).date()
    try:
        return date.fromisoformat(str(value)[:10])
    except ValueError:
        return None
