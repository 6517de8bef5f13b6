"""Alembic's revision files as syntax trees, and the chain that they form. Nothing here runs them."""

import ast
import warnings
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

from contract_court import limits
from contract_court.errors import CourtError, MigrationError
from contract_court.files.text import read_text


@dataclass(frozen=True)
class Revision:
    id: str = ""
    parents: tuple[str, ...] = ()


def parse_python(source: str) -> ast.Module:
    try:
        with warnings.catch_warnings(action="ignore"):  # The author's stray backslashes are not ours to flag.
            return ast.parse(source)
    except SyntaxError as error:
        raise MigrationError(
            f"This is not valid Python: {error.msg}", line=error.lineno, remedy="Mend the file."
        ) from error
    except (RecursionError, MemoryError, ValueError) as error:
        raise MigrationError("The Python nests too deeply to be read", remedy="Simplify it.") from error


def revision_in(module: ast.Module) -> Revision:
    ids: dict[str, tuple[str, ...]] = {}
    for node in module.body:
        if isinstance(node, ast.Assign | ast.AnnAssign) and node.value:
            target = node.targets[0] if isinstance(node, ast.Assign) else node.target
            if isinstance(target, ast.Name):
                constants = (part.value for part in ast.walk(node.value) if isinstance(part, ast.Constant))
                ids[target.id] = tuple(value for value in constants if isinstance(value, str))
    return Revision(
        "".join(ids.get("revision", ())), ids.get("down_revision", ()) + ids.get("depends_on", ())
    )


def revision_of(path: Path) -> Revision:
    """A file that can't be read has no place in the chain. Reading it as a change says what is wrong."""
    try:
        return revision_in(parse_python(read_text(path, limits.MIGRATION_BYTES)))
    except CourtError:
        return Revision()


def is_revision(path: Path) -> bool:
    if path.suffix != ".py" or path.name in ("env.py", "__init__.py"):
        return False
    return "versions" in path.parts[-3:-1] or path.name[0].isdigit() or bool(revision_of(path).id)


def in_revision_order(paths: Sequence[Path], read: Callable[[Path], Revision] = revision_of) -> list[Path]:
    """Parents before children; files outside the chain come last."""
    revisions = {path: read(path) for path in paths}
    files = {revision.id: path for path, revision in revisions.items() if revision.id}
    graph = {path: [files[id] for id in revisions[path].parents if id in files] for path in files.values()}
    try:
        chain = list(TopologicalSorter(graph).static_order())
    except CycleError:
        return list(paths)
    return chain + [path for path in paths if path not in graph]


def ancestry(heads: Collection[str], revisions: Collection[Revision]) -> set[str]:
    """The heads and all that they build on."""
    parents = {revision.id: revision.parents for revision in revisions}
    reached, waiting = set(), list(heads)
    while waiting:
        if (current := waiting.pop()) not in reached:
            reached.add(current)
            waiting += parents.get(current, ())
    return reached
