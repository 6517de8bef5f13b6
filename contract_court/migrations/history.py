"""Which migrations have been applied, by the tool's history table and by `applied_through`."""

import zlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime
from pathlib import Path

from contract_court import limits
from contract_court.errors import CourtError
from contract_court.files.text import read_text
from contract_court.files.validation import suggestion
from contract_court.migrations.change import Change
from contract_court.migrations.folder import change_name, is_repeatable, tool_of, version_key, version_of
from contract_court.migrations.read import read_change
from contract_court.migrations.revisions import ancestry, revision_of

Row = Mapping[str, object]
Applied = dict[Path, date | None]

HISTORY_TABLES = (
    "flyway_schema_history",
    "schema_migrations",
    "goose_db_version",
    "databasechangelog",
    "_prisma_migrations",
    "alembic_version",
)


@dataclass(frozen=True)
class History:
    """`applied` maps a change's name to the day it was applied, where that was recorded.

    `changesets` holds, by change name, the Liquibase changesets that have run in a file that is pending.
    """

    pending: tuple[Path, ...]
    applied: Mapping[str, date | None]
    basis: str
    changesets: Mapping[str, frozenset[str]] = field(default_factory=dict)

    def remaining(self, change: Change) -> Change:
        """The change without those of its changesets that have already run."""
        done = self.changesets.get(change.name)
        if not done:
            return change
        return replace(
            change,
            up=tuple(passage for passage in change.up if passage.changeset not in done),
            down=tuple(passage for passage in change.down if passage.changeset not in done),
            notes=(*change.notes, f"Already applied, and left out: {', '.join(sorted(done))}."),
        )


def read_history(
    paths: Sequence[Path], applied_through: str | None, tables: Mapping[str, Sequence[Row]]
) -> History:
    """`paths` are in order. A file is applied if a table or `applied_through` says so."""
    applied: Applied = dict.fromkeys(_through(paths, applied_through) if applied_through else ())
    bases = [f"applied_through {applied_through}"] if applied_through else []
    partly: dict[str, frozenset[str]] = {}
    for table in HISTORY_TABLES:
        if table not in tables:
            continue
        bases.append(table)
        if table == "databasechangelog":
            whole, partly = _liquibase(paths, tables[table])
            applied |= whole
        elif not (applied_through and any(_true(row.get("dirty")) for row in tables[table])):
            applied |= _READERS[table](paths, tables[table])
    return History(
        pending=tuple(path for path in paths if path not in applied),
        applied={change_name(path): applied[path] for path in paths if path in applied},
        basis=" and ".join(bases) or "no history table and no applied_through",
        changesets=partly,
    )


def _through(paths: Sequence[Path], last: str) -> Sequence[Path]:
    names = [{change_name(path), path.name, path.stem} for path in paths]
    wanted = Path(last).name if last.lower().endswith((".sql", ".py")) else last
    found = [index for index, known in enumerate(names) if wanted in known]
    if len(found) > 1:
        found = [index for index in found if paths[index].as_posix().endswith(last)]
    found = found or [index for index, path in enumerate(paths) if _has_version(path, last)]
    if not found:
        raise CourtError(
            f"applied_through is {last}, which is no migration's name, file name or version",
            remedy=suggestion(last, [change_name(path) for path in paths]) or "Correct it in court.yml.",
        )
    return paths[: found[-1] + 1]


def _has_version(path: Path, version: str) -> bool:
    if path.suffix == ".py":
        return revision_of(path).id == version
    numeric = not version.lstrip("Vv").strip("0123456789._")
    return numeric and _version(path) != () and _version(path) == version_key(version)


def _flyway(paths: Sequence[Path], rows: Sequence[Row]) -> Applied:
    versions: dict[tuple[int, ...], date | None] = {}
    repeatables: dict[str, Row] = {}
    baseline: tuple[int, ...] = ()
    for row in _in_order(rows, "installed_rank"):
        if not _true(row.get("success", True)):
            continue
        kind, version = _text(row, "type").upper(), version_key(_text(row, "version"))
        if not version:
            repeatables[Path(_text(row, "script")).name] = row
        elif kind.startswith("UNDO") or kind == "DELETE":
            versions.pop(version, None)
        elif kind.endswith("BASELINE"):
            baseline = version
        else:
            versions[version] = _day(row.get("installed_on"))
    applied: Applied = {}
    for path in paths:
        version = _version(path)
        if is_repeatable(path):
            last = repeatables.get(path.name)
            if last and _text(last, "checksum") == _flyway_checksum(path):
                applied[path] = _day(last.get("installed_on"))
        elif version and (version in versions or version <= baseline):
            applied[path] = versions.get(version)
    return applied


def _flyway_checksum(path: Path) -> str | None:
    """CRC-32 of the lines without their ends, as a signed number."""
    try:
        checksum = zlib.crc32(read_text(path, limits.MIGRATION_BYTES).replace("\n", "").encode())
    except CourtError:
        return None
    return str(checksum - (1 << 32) if checksum >> 31 else checksum)


def _schema_migrations(paths: Sequence[Path], rows: Sequence[Row]) -> Applied:
    """dbmate lists every version. golang-migrate keeps only the latest, beside a `dirty` flag."""
    versions = {version_key(_text(row, "version")) for row in rows}
    scripts = [path for path in paths if _version(path)]
    if any(_true(row.get("dirty")) for row in rows):
        raise CourtError(
            f"schema_migrations is dirty: version {_text(rows[0], 'version')} failed part way",
            remedy="Repair the database and run `migrate force`, or set applied_through in court.yml.",
        )
    if rows and ("dirty" in rows[0] or all(tool_of(path) == "golang-migrate" for path in scripts)):
        return {path: None for path in scripts if _version(path) <= max(versions)}
    return {path: None for path in scripts if _version(path) in versions}


def _goose(paths: Sequence[Path], rows: Sequence[Row]) -> Applied:
    latest = {version_key(_text(row, "version_id")): row for row in _in_order(rows, "id")}
    return {
        path: _day(row.get("tstamp"))
        for path in paths
        if _version(path) and (row := latest.get(_version(path))) and _true(row.get("is_applied", True))
    }


def _prisma(paths: Sequence[Path], rows: Sequence[Row]) -> Applied:
    finished = {
        _text(row, "migration_name"): _day(row.get("finished_at"))
        for row in rows
        if row.get("finished_at", True) and not row.get("rolled_back_at")
    }
    return {path: finished[path.parent.name] for path in paths if path.parent.name in finished}


def _alembic(paths: Sequence[Path], rows: Sequence[Row]) -> Applied:
    revisions = {path: revision_of(path) for path in paths if path.suffix == ".py"}
    heads = {_text(row, "version_num") for row in rows}
    unknown = heads - {revision.id for revision in revisions.values()}
    if revisions and unknown:
        raise CourtError(
            f"alembic_version is at {min(unknown)}, which no readable file in the migrations folder defines",
            remedy="Bring the branch up to date with what is deployed.",
        )
    reached = ancestry(heads, revisions.values())
    return {path: None for path, revision in revisions.items() if revision.id in reached}


def _liquibase(paths: Sequence[Path], rows: Sequence[Row]) -> tuple[Applied, dict[str, frozenset[str]]]:
    """The files whose changesets have all run, and the changesets that have run in the others."""
    applied: Applied = {}
    partly = {}
    ran = [row for row in rows if _text(row, "exectype").upper() not in ("FAILED", "SKIPPED")]
    for path in paths:
        days = {
            f"{_text(row, 'author')}:{_text(row, 'id')}": _day(row.get("dateexecuted"))
            for row in ran
            if _is_same_file(_text(row, "filename"), path, paths)
        }
        if not days:
            continue
        wanted = _changesets(path)
        if wanted <= days.keys():
            applied[path] = max(filter(None, days.values()), default=None)
        else:
            partly[change_name(path)] = frozenset(wanted & days.keys())
    return applied, partly


def _is_same_file(recorded: str, path: Path, paths: Sequence[Path]) -> bool:
    """Liquibase records a path from its own root, so only its end can be compared."""
    tail = Path(recorded.replace("\\", "/").removeprefix("classpath:")).parts[-2:]
    if tail[-1:] != (path.name,):
        return False
    return path.parts[-2:] == tail or not any(other.parts[-2:] == tail for other in paths)


def _changesets(path: Path) -> set[str]:
    try:
        return {passage.changeset for passage in read_change(path).up if passage.changeset}
    except CourtError:
        return {"unreadable"}


_READERS: Mapping[str, Callable[[Sequence[Path], Sequence[Row]], Applied]] = {
    "flyway_schema_history": _flyway,
    "schema_migrations": _schema_migrations,
    "goose_db_version": _goose,
    "_prisma_migrations": _prisma,
    "alembic_version": _alembic,
}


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
