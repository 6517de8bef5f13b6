"""New migrations in the form of a folder's own: a name that sorts after the others, an Alembic revision."""

import hashlib
import re
from collections.abc import Sequence
from datetime import datetime, timedelta
from pathlib import Path
from textwrap import indent, wrap

from contract_court.migrations.folder import NAMED_BY_FOLDER, version_key
from contract_court.migrations.revisions import Revision

_NUMBERED = re.compile(r"(?P<mark>[A-Za-z]?)(?P<number>\d+(?:[._-]\d+)*)(?P<gap>_+|-|(?=\.)|$)")
_CLOCKS = {14: "%Y%m%d%H%M%S", 12: "%Y%m%d%H%M"}
_WIDTH = 100


def later_path(paths: Sequence[Path], title: str) -> Path:
    """Where a migration goes that is to run after all of `paths`, which are in their order.

    >>> [later_path([Path(name)], "retire").as_posix() for name in ("V1_9__a.sql", "0009_a.up.sql")]
    ['V1_10__retire.sql', '0010_retire.up.sql']
    >>> later_path([Path("20260131235959_a/migration.sql")], "retire").as_posix()
    '20260201000000_retire/migration.sql'
    """
    named = [(path.parent if path.name.lower() in NAMED_BY_FOLDER else path, path) for path in paths]
    numbered = [(found, place, path) for place, path in named if (found := _NUMBERED.match(place.name))]
    if not numbered:
        return paths[-1].with_name(f"{title}.sql")
    found, place, last = max(numbered, key=lambda each: version_key(each[0]["number"]))
    gap = found["gap"] or ("__" if found["mark"] else "_")
    stem = f"{found['mark']}{_following(found['number'])}{gap}{title}"
    if place != last:
        return place.with_name(stem) / last.name
    return last.with_name(stem + (".up.sql" if last.name.endswith(".up.sql") else ".sql"))


def _following(number: str) -> str:
    """The next second of a time stamp, and otherwise the last number plus one."""
    if clock := _CLOCKS.get(len(number)):
        try:
            step = timedelta(seconds=1 if "%S" in clock else 60)
            return (datetime.strptime(number, clock) + step).strftime(clock)  # noqa: DTZ007
        except ValueError:
            pass
    return re.sub(r"\d+$", lambda last: f"{int(last[0]) + 1:0{len(last[0])}}", number)


def revision_id(title: str) -> str:
    """As long as Alembic's own, and the same whenever the file is written."""
    return hashlib.sha256(title.encode()).hexdigest()[:12]


def revision_text(revision: Revision, statements: Sequence[str], remarks: Sequence[str]) -> str:
    """An Alembic revision that executes the statements. The first remark is its message."""
    paragraphs = "\n\n".join("\n".join(wrap(remark, _WIDTH)) for remark in remarks if remark)
    parents = revision.parents[0] if len(revision.parents) == 1 else revision.parents or None
    body = "".join(indent(_call(sql), "    ") for sql in statements) or "    pass\n"
    described = paragraphs.replace("\\", "\\\\").replace('"""', r"\"\"\"")
    return (
        f'"""{described}\n"""\n\nfrom alembic import op\n\n'
        f"revision = {revision.id!r}\ndown_revision = {parents!r}\n"
        "branch_labels = None\ndepends_on = None\n\n\n"
        f"def upgrade():\n{body}\n\n"
        'def downgrade():\n    raise NotImplementedError("A step of a contract is not undone")\n'
    )


def _call(sql: str) -> str:
    """SQLAlchemy takes `:name` for a parameter, unless the colon has a backslash."""
    escaped = re.sub(r"(?<![:\w\\]):(?=\w)", r"\\:", sql.strip().removesuffix(";"))
    lines = escaped.splitlines(keepends=True)
    if len(lines) == 1:
        return f"op.execute({escaped!r})\n"
    return "op.execute(\n" + "".join(f"    {line!r}\n" for line in lines) + ")\n"
