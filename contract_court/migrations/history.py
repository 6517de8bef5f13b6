"""Which migrations have been applied, by the tool's history table and by `applied_through`."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from itertools import combinations
from pathlib import Path

from contract_court.errors import CourtError
from contract_court.files.validation import suggestion
from contract_court.migrations.change import Change
from contract_court.migrations.folder import change_name, tool_of, version_key, version_of
from contract_court.migrations.history_tables import (
    FORMATS,
    Applied,
    HistoryFormat,
    Recorded,
    Row,
    is_counted,
)
from contract_court.migrations.revisions import revision_of
from contract_court.migrations.traces import Columns, missing_trace, unconfirmed_write

# The names that only a migration tool would give a table.
HISTORY_TABLES = tuple(format_.table for format_ in FORMATS if format_.table != "migrations")

# Supabase keeps its own services' history in these.
_PLATFORM_SCHEMAS = ("auth", "realtime", "_realtime")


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
            up=tuple(statement for statement in change.up if statement.changeset not in done),
            down=tuple(statement for statement in change.down if statement.changeset not in done),
            notes=(*change.notes, f"Already applied, and left out: {', '.join(sorted(done))}."),
        )


@dataclass(frozen=True)
class _Candidate:
    """A history table, the files that a table of its format can record, and what it says of them."""

    name: str
    format: HistoryFormat
    paths: frozenset[Path]
    recorded: Recorded
    has_rows: bool

    @property
    def claims(self) -> bool:
        return bool(self.recorded.applied or self.recorded.changesets)


def read_history(
    paths: Sequence[Path],
    applied_through: str | None,
    tables: Mapping[str, Sequence[Row]],
    columns: Columns | None = None,
) -> History:
    """A file has been applied if `applied_through` or the folder's own history table says so.

    Args:
        paths: The folder's migrations, in order.
        applied_through: The name or version of the last one that has shipped.
        tables: The rows of each table that may be the folder's history, by `table` or `schema.table`,
            with lower-case column names. A table that can't be read has no rows.
        columns: Gives the source's columns, against which a table of bare numbers is checked.

    Raises:
        CourtError: If two tables fit the files and disagree, or the chosen one can't be relied on.
    """
    applied: Applied = dict.fromkeys(_through(paths, applied_through) if applied_through else ())
    bases = [f"applied_through {applied_through}"] if applied_through else []
    changesets: dict[str, frozenset[str]] = {}
    for table in _chosen([_checked(each, paths, columns) for each in _candidates(paths, tables)]):
        if table.recorded.fault is None:
            bases.append(table.name)
            applied |= table.recorded.applied
            changesets |= table.recorded.changesets
        elif not applied_through:
            raise table.recorded.fault
    return History(
        pending=tuple(path for path in paths if path not in applied),
        applied={change_name(path): applied[path] for path in paths if path in applied},
        basis=" and ".join(bases) or "no history table and no applied_through",
        changesets=changesets,
    )


def format_of(table: str, columns: Collection[str]) -> HistoryFormat | None:
    """By the table's name where only one tool uses it, and otherwise by its lower-case column names."""
    name = table.rpartition(".")[2].lower()
    named = [format_ for format_ in FORMATS if format_.table == name]
    if name in HISTORY_TABLES:
        return named[0]
    return next((f for f in (*named, *FORMATS) if all(column in columns for column in f.columns)), None)


def _candidates(paths: Sequence[Path], tables: Mapping[str, Sequence[Row]]) -> list[_Candidate]:
    tools = {path: tool_of(path) for path in paths} if tables else {}
    found = []
    for name, rows in sorted(tables.items()):
        format_ = format_of(name, rows[0].keys() if rows else ())
        if format_ and (own := [path for path in paths if tools[path] in format_.tools]):
            found.append(_Candidate(name, format_, frozenset(own), format_.read(own, rows), bool(rows)))
    return found


def _checked(candidate: _Candidate, paths: Sequence[Path], columns: Columns | None) -> _Candidate:
    """The table as another service's, if only counters match and the source doesn't confirm the files."""
    applied = [path for path in paths if path in candidate.recorded.applied]
    if not (columns and candidate.format.by_number and any(map(is_counted, applied))):
        return candidate
    if candidate.recorded.fault:
        return candidate
    if not (missing := missing_trace(applied, columns) or unconfirmed_write(applied, columns)):
        return candidate
    fault = CourtError(
        f"{candidate.name} lists these migrations' numbers as applied, but {missing}",
        remedy="It may be another service's. Set history_table in court.yml to the one that your "
        "migration tool writes, or to none.",
    )
    return replace(candidate, recorded=Recorded(mismatch=True, fault=fault))


def _chosen(candidates: Sequence[_Candidate]) -> list[_Candidate]:
    """One table for each file. The one that lists the most may be another application's, so none outvotes.

    Several are returned only if they agree, or record different tools' files.
    """
    fitting = [c for c in candidates if not c.recorded.mismatch and (c.claims or _may_be_unused(c))]
    claimed = {path for candidate in fitting if candidate.claims for path in candidate.paths}
    doubtful = [
        candidate for candidate in candidates if candidate.recorded.mismatch and not candidate.paths & claimed
    ]
    for one, other in combinations([*fitting, *(c for c in doubtful if c.claims)], 2):
        if _disagree(one, other):
            raise CourtError(
                f"Both {one.name} and {other.name} could be the history of these migrations, and they differ",
                remedy="Set history_table in court.yml to the one that your migration tool writes.",
            )
    return [candidate for candidate in (*fitting, *doubtful) if candidate.claims or candidate.recorded.fault]


def _may_be_unused(candidate: _Candidate) -> bool:
    """Whether this could be the folder's own table, which is still empty or can't be read."""
    return not candidate.has_rows and candidate.name.rpartition(".")[0].lower() not in _PLATFORM_SCHEMAS


def _disagree(one: _Candidate, other: _Candidate) -> bool:
    disputed = (one.recorded.applied.keys() ^ other.recorded.applied.keys()) & one.paths & other.paths
    if one.claims and other.claims:
        same_format = one.format == other.format
        return bool(disputed) or (same_format and one.recorded.changesets != other.recorded.changesets)
    # A table without rows casts doubt only on another of its format that matches by mere counters.
    return one.format == other.format and one.format.by_number and any(map(is_counted, disputed))


def _through(paths: Sequence[Path], last: str) -> Sequence[Path]:
    names = [{change_name(path), path.name, path.stem} for path in paths]
    wanted = Path(last).name if Path(last).suffix in {path.suffix for path in paths} else last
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
    if tool_of(path) == "alembic":
        return revision_of(path).id == version
    numeric = not version.lstrip("Vv").strip("0123456789._")
    return numeric and version_of(path) != "" and version_key(version_of(path)) == version_key(version)
