"""A migrations folder: which files are changes, what they are called, and the order they run in."""

import glob
import hashlib
import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from contract_court.errors import CourtError
from contract_court.migrations.django import django_name, django_revision
from contract_court.migrations.forms import SQL_SUFFIXES, unread_tool
from contract_court.migrations.includes import includes_of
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
    "db/migrate",
    "priv/repo/migrations",
    "src/migrations",
    "src/main/java/db/migration",
    "src/main/resources/config/liquibase",
    "Migrations",
)
# Changes' names depend on these, and contracts record the names.
_FOLDER_NAMES = frozenset({"migrations", "migration", "versions", "changelog"})
_INSTALLED = frozenset({"node_modules", "__pycache__", "site-packages", "dbt_packages"})
_SEARCH_DEPTH = 7
NAMED_BY_FOLDER = ("migration.sql", "up.sql")
_NAME_LENGTH = 120
_HEAD_BYTES = 4096

_FLYWAY_VERSIONED = re.compile(r"V(\d+(?:[._]\d+)*)(?:(?:__.*)?\.sql|__.*)", re.IGNORECASE)
_FLYWAY_UNDO = re.compile(r"U(\d+(?:[._]\d+)*)(?:(?:__.*)?\.sql|__.*)", re.IGNORECASE)
_FLYWAY_EXTRA = re.compile(r"(?:B\d[\d._]*__.*|(?:before|after)[A-Z][A-Za-z]+(?:__.*)?)\.sql")
_DOWN_FILE = re.compile(r"(?:.*\.(?:down|undo|rollback)|down)\.(?:p|pg)?sql", re.IGNORECASE)
_DIESEL_FOLDER = re.compile(r"\d{4}-\d\d-\d\d-\d{6}|0+_diesel")
_TOOL_MARKS = (
    ("dbmate", rb"--\s*migrate:up"),
    ("goose", rb"--\s*\+goose"),
    ("liquibase", rb"--\s*(?:liquibase formatted|changeset\s)"),
    ("alembic", rb"-- running upgrade"),
)


def find_folder(project_dir: Path) -> Path | None:
    """The first usual folder that exists, or else the project itself if it holds Django's apps."""
    usual = next((project_dir / name for name in _USUAL_FOLDERS if (project_dir / name).is_dir()), None)
    return usual or (project_dir if _django_apps(project_dir) else None)


def require_one_folder(project_dir: Path) -> None:
    """Refuse to go by `find_folder` where that would leave out the migrations in another usual folder."""
    chosen = find_folder(project_dir)
    others = [project_dir / name for name in _USUAL_FOLDERS if (project_dir / name).is_dir()]
    if chosen is None or not (others := [other for other in others if not other.samefile(chosen)]):
        return
    listed = set(discover(chosen))
    for other in others:
        if not listed.issuperset(discover(other)):
            raise CourtError(
                f"There are migrations here, which would be left out in favour of {chosen}",
                file=other,
                remedy="Set `migrations` in court.yml to the folder that is to be checked.",
            )


def search_folders(root: Path) -> list[Path]:
    """The folders under `root` that have a usual name and hold migrations, and Django projects."""
    found = []
    endings = ("/migration", "/changelog", *(f"/{name}" for name in _USUAL_FOLDERS))
    for folder, inner, _ in _walk(root):
        if _django_apps(folder) or (
            folder != root and folder.as_posix().endswith(endings) and discover(folder)
        ):
            found.append(folder)
            inner.clear()
        elif len(folder.relative_to(root).parts) >= _SEARCH_DEPTH:
            inner.clear()
        else:
            inner[:] = [name for name in inner if name not in ("target", "build", "dist", "vendor")]
    return [folder for folder in found if not any(folder in _class_folders(other) for other in found)]


def discover(folder: Path) -> list[Path]:
    """The migrations under `folder`, readable or not, in the order that their tool applies them."""
    if not folder.is_dir():
        raise CourtError("There is no such folder", file=folder, remedy="Set `migrations` in court.yml.")
    roots = [folder, *_class_folders(folder)]
    files = _django_apps(folder) or [path for root in roots for path in _files(root)]
    django, revisions, scripts = [], [], []
    for path in sorted(_with_included(files), key=_order):
        if (tool := unread_tool(path)) == "django":
            django.append(path)
        elif is_revision(path):
            revisions.append(path)
        elif (tool or path.suffix.lower() in SQL_SUFFIXES) and _is_up_file(path):
            scripts.append(path)
    return in_revision_order(revisions) + in_revision_order(django, django_revision) + scripts


def change_name(path: Path) -> str:
    """The file's stem, made safe as a path. A digest is added where two files could share a name."""
    is_django = path.suffix == ".py" and unread_tool(path) == "django"
    stem = django_name(path) if is_django else _stem(path)
    safe = re.sub(r"[^A-Za-z0-9._-]+|\.\.+", "_", stem)[:_NAME_LENGTH].strip(".-") or "change"
    distinction = (not is_django and _place_among_namesakes(path)) or (stem if safe != stem else "")
    if not distinction:
        return safe
    return f"{safe}-{hashlib.sha256(distinction.encode(errors='replace')).hexdigest()[:6]}"


def detect_tool(folder: Path) -> str:
    tools = Counter(tool for path in discover(folder) if (tool := tool_of(path)) != "plain")
    return tools.most_common(1)[0][0] if tools else "plain"


def tool_of(path: Path) -> str:
    """The tool that a file is written for, by its name or else by its first lines."""
    if tool := unread_tool(path):
        return tool
    if path.suffix.lower() == ".py":
        return "alembic"
    if _FLYWAY_VERSIONED.fullmatch(path.name) or is_repeatable(path):
        return "flyway"
    if path.name.lower().endswith(".up.sql"):
        return "golang-migrate"
    if path.name.lower() == "migration.sql":
        return "prisma"
    if path.name.lower() == "up.sql" and _DIESEL_FOLDER.match(path.absolute().parent.name):
        return "diesel"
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
    name = "down.sql" if path.name.lower() in NAMED_BY_FOLDER else f"{_stem(path)}.down.sql"
    return path.with_name(name) if path.with_name(name).is_file() else None


def _is_up_file(path: Path) -> bool:
    return not is_down_file(path) and not _FLYWAY_EXTRA.fullmatch(f"{path.stem}.sql")


def _walk(root: Path) -> Iterator[tuple[Path, list[str], list[str]]]:
    """As os.walk, without hidden files and installed packages."""
    for folder, inner, names in os.walk(root):
        inner[:] = sorted(name for name in inner if name[0] != "." and name not in _INSTALLED)
        yield Path(folder), inner, [name for name in names if name[0] != "."]


def _files(root: Path) -> Iterator[Path]:
    return (folder / name for folder, _, names in _walk(root) for name in names)


def _with_included(files: Sequence[Path]) -> list[Path]:
    """With all that Liquibase's changelogs among them include, wherever that lies."""
    found, known = list(files), set[Path]()
    for path in found:
        for place in (each.place for each in includes_of(path) if each.place):
            known = known or {file.resolve() for file in files}
            for file in _files(place) if place.is_dir() else (place,):
                if file.resolve() not in known:
                    known.add(file.resolve())
                    found.append(file)
    return found


def _django_apps(root: Path) -> list[Path]:
    """The migrations of all the apps, if `root` is a Django project. Its other files are not changes."""
    if not (root / "manage.py").is_file():
        return []
    modules = (path for path in _files(root) if path.parent.name == "migrations" and path.suffix == ".py")
    return [path for path in modules if path.name[0].isdigit() or unread_tool(path) == "django"]


def _class_folders(folder: Path) -> list[Path]:
    """Flyway's Java migrations share the classpath of its SQL ones, but live in another source tree."""
    start, found, rest = folder.as_posix().rpartition("src/main/resources/")
    return [Path(f"{start}src/main/{language}/{rest}") for language in ("java", "kotlin") if found]


def _stem(path: Path) -> str:
    if f"{path.stem}.sql".lower() in NAMED_BY_FOLDER:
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
    if path.suffix in (".js", ".json", ".yaml", ".yml"):
        others += [path.with_suffix(suffix) for suffix in (".ts", ".xml", ".yaml")]
    if root and path.parent != root and path.name.lower() not in NAMED_BY_FOLDER:
        others += root.rglob(glob.escape(path.name))
    if any(other != path and other.is_file() for other in others):
        return path.relative_to(root or path.parent).as_posix()
    return ""


def _order(path: Path) -> tuple[bool, bool, tuple[int, ...], str, Path]:
    version = version_key(version_of(path))
    natural = re.sub(r"[0-9]+", lambda digits: digits[0].zfill(20), _stem(path).lower())
    return is_repeatable(path), not version, version, natural, path
