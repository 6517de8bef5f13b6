"""A migrations folder: which files are changes, what they are called, and the order they run in."""

import glob
import hashlib
import re
from collections import Counter
from pathlib import Path

from contract_court.errors import CourtError
from contract_court.migrations.revisions import in_revision_order, is_revision

_USUAL_FOLDERS = (
    "migrations",
    "db/migrations",
    "db/migration",
    "database/migrations",
    "sql/migrations",
    "prisma/migrations",
    "supabase/migrations",
    "alembic/versions",
    "src/main/resources/db/migration",
    "src/main/resources/db/changelog",
    "db/changelog",
)
_FOLDER_NAMES = frozenset(Path(folder).name for folder in _USUAL_FOLDERS)
_NAMED_BY_FOLDER = frozenset({"migration.sql", "up.sql"})
_NAME_LENGTH = 120
_HEAD_BYTES = 4096

_FLYWAY_VERSIONED = re.compile(r"V(\d+(?:[._]\d+)*)(?:__.*)?\.sql", re.IGNORECASE)
_FLYWAY_UNDO = re.compile(r"U(\d+(?:[._]\d+)*)(?:__.*)?\.sql", re.IGNORECASE)
_FLYWAY_EXTRA = re.compile(r"(?:B\d[\d._]*__.*|(?:before|after)[A-Z][A-Za-z]+(?:__.*)?)\.sql")
_DOWN_FILE = re.compile(r"(?:.*\.(?:down|undo|rollback)|down)\.sql", re.IGNORECASE)
_TOOL_MARKS = (
    ("dbmate", rb"--\s*migrate:up"),
    ("goose", rb"--\s*\+goose"),
    ("liquibase", rb"--\s*(?:liquibase formatted|changeset\s)"),
    ("alembic", rb"-- running upgrade"),
)


def find_folder(project_dir: Path) -> Path | None:
    return next((project_dir / name for name in _USUAL_FOLDERS if (project_dir / name).is_dir()), None)


def discover(folder: Path) -> list[Path]:
    """The up files under `folder`, in the order that their tool applies them."""
    if not folder.is_dir():
        raise CourtError("There is no such folder", file=folder, remedy="Set `migrations` in court.yml.")
    files = [
        path
        for path in folder.rglob("*")
        if not any(part.startswith(".") for part in path.relative_to(folder).parts) and not path.is_dir()
    ]
    scripts = [path for path in files if _is_up_script(path)]
    revisions = [path for path in files if is_revision(path)]
    return in_revision_order(sorted(revisions, key=_order)) + sorted(scripts, key=_order)


def change_name(path: Path) -> str:
    """The file's stem, made safe as a path. A digest is added where two files could share a name."""
    stem = _stem(path)
    safe = re.sub(r"[^A-Za-z0-9._-]+|\.\.+", "_", stem)[:_NAME_LENGTH].strip(".-") or "change"
    distinction = _place_among_namesakes(path) or (stem if safe != stem else "")
    if not distinction:
        return safe
    return f"{safe}-{hashlib.sha256(distinction.encode(errors='replace')).hexdigest()[:6]}"


def detect_tool(folder: Path) -> str:
    tools = Counter(tool for path in discover(folder) if (tool := tool_of(path)) != "plain")
    return tools.most_common(1)[0][0] if tools else "plain"


def tool_of(path: Path) -> str:
    """The tool that a file is written for, by its name or else by its first lines."""
    if path.suffix.lower() == ".py":
        return "alembic"
    if _FLYWAY_VERSIONED.fullmatch(path.name) or is_repeatable(path):
        return "flyway"
    if path.name.lower().endswith(".up.sql"):
        return "golang-migrate"
    if path.name.lower() == "migration.sql":
        return "prisma"
    try:
        with path.open("rb") as file:
            head = file.read(_HEAD_BYTES).replace(b"\0", b"").lower()
    except OSError:
        return "plain"
    return next((tool for tool, mark in _TOOL_MARKS if re.search(mark, head)), "plain")


def version_of(path: Path) -> str:
    """The version in a file's name, with dots between its parts; empty if it has none."""
    found = _FLYWAY_VERSIONED.fullmatch(path.name) or re.match(r"(\d+)", _stem(path))
    return found[1].replace("_", ".") if found else ""


def version_key(version: str) -> tuple[int, ...]:
    """Versions compare by number, so 1.10 follows 1.2, and 001 is 1.0."""
    parts = [int(part) for part in re.findall(r"[0-9]{1,40}", version)]
    while len(parts) > 1 and not parts[-1]:
        parts.pop()
    return tuple(parts)


def is_repeatable(path: Path) -> bool:
    return path.name.upper().startswith("R__")


def is_down_file(path: Path) -> bool:
    return bool(_FLYWAY_UNDO.fullmatch(path.name) or _DOWN_FILE.fullmatch(path.name))


def down_file(path: Path) -> Path | None:
    """The file that undoes `path`, for tools that keep it apart."""
    if not path.parent.is_dir():
        return None
    if _FLYWAY_VERSIONED.fullmatch(path.name):
        for other in sorted(path.parent.glob("[Uu]*")):
            undo = _FLYWAY_UNDO.fullmatch(other.name)
            if undo and version_key(undo[1]) == version_key(version_of(path)):
                return other
    name = "down.sql" if path.name.lower() in _NAMED_BY_FOLDER else f"{_stem(path)}.down.sql"
    return path.with_name(name) if path.with_name(name).is_file() else None


def _is_up_script(path: Path) -> bool:
    return path.suffix.lower() == ".sql" and not is_down_file(path) and not _FLYWAY_EXTRA.fullmatch(path.name)


def _stem(path: Path) -> str:
    if path.name.lower() in _NAMED_BY_FOLDER:
        folder = path.absolute().parent.name
        # A lone migration.sql in an ordinary folder is not Prisma's, and keeps its own name.
        if folder[:1].isdigit() or path.absolute().parent.parent.name in _FOLDER_NAMES:
            return folder
    return re.sub(r"\.up$", "", path.stem, flags=re.IGNORECASE)


def _place_among_namesakes(path: Path) -> str:
    """Where the file lies in its migrations folder, if another file there has the same stem."""
    path = path.absolute()
    root = next((folder for folder in path.parents[:4] if folder.name in _FOLDER_NAMES), None)
    stem = _stem(path)
    if path.parent == root and path.name == f"{stem}.sql":
        return ""
    others = [folder / f"{stem}.sql" for folder in (path.parent, root) if folder]
    if root and path.parent != root and path.name.lower() not in _NAMED_BY_FOLDER:
        others += root.rglob(glob.escape(path.name))
    if any(other != path and other.is_file() for other in others):
        return path.relative_to(root or path.parent).as_posix()
    return ""


def _order(path: Path) -> tuple[bool, bool, tuple[int, ...], str, Path]:
    version = version_key(version_of(path))
    natural = re.sub(r"[0-9]+", lambda digits: digits[0].zfill(20), _stem(path).lower())
    return is_repeatable(path), not version, version, natural, path
