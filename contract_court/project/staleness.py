"""Whether the project's files have changed since dbt wrote the manifest."""

import hashlib
import os
import posixpath
from collections.abc import Iterator
from pathlib import Path

from contract_court.errors import CourtError
from contract_court.project.layout import Layout
from contract_court.project.manifest import COMPILE, Manifest
from contract_court.project.nodes import Node


def check_current(manifest: Manifest, layout: Layout) -> None:
    """Contents are compared, not times, which a checkout or a copy resets."""
    if not layout.name or manifest.project != layout.name:
        return
    differences = list(_differences(manifest, layout))
    if differences:
        more = f", and {len(differences) - 1} more files differ" if len(differences) > 1 else ""
        raise CourtError(f"The manifest is stale: {differences[0]}{more}", file=manifest.path, remedy=COMPILE)


def _differences(manifest: Manifest, layout: Layout) -> Iterator[str]:
    own = [node for node in manifest.models if node.package == layout.name]
    checked = [node for node in own if node.checksum and node.path.endswith((".sql", ".py"))]
    root = f"{layout.root}{os.sep}"
    # Without any of its model files, this is a deployment of the manifest and not a checkout.
    if not any((layout.root / node.path).exists() for node in checked):
        return
    for node in checked:
        text = _read(root + node.path)
        if text is None:
            yield f"{node.path} is gone"
        elif not _is_same(node, text):
            yield f"{node.path} has changed"
    edited = (
        macro.path
        for macro in manifest.macros.values()
        if macro.package == layout.name
        and macro.path
        and _plain(macro.sql) not in _plain(_read(root + macro.path) or "")
    )
    yield from (f"{path} has changed" for path in dict.fromkeys(edited))
    known = {posixpath.normpath(path) for path in (*(node.path for node in own), *manifest.disabled_paths)}
    for path in _model_files(layout):
        if path not in known and _read(root + path) and not _is_ignored(path, layout.root):
            yield f"{path} is new"


def _is_same(node: Node, text: str) -> bool:
    if text == node.raw or hashlib.sha256(text.encode()).hexdigest() == node.checksum:
        return True
    # Git may have converted the line ends since.
    return _plain(node.raw) in _plain(text) if node.kind == "snapshot" else _plain(node.raw) == _plain(text)


def _plain(text: str) -> str:
    return text.replace("\r\n", "\n").lstrip("\ufeff").strip()


def _read(path: str) -> str | None:
    """The text as dbt hashes it. Paths are strings here, as there may be thousands."""
    try:
        with open(path, "rb", buffering=0) as file:  # noqa: PTH123
            return file.read().decode(errors="replace").strip()
    except (OSError, ValueError):
        return None


def _model_files(layout: Layout) -> Iterator[str]:
    for top in layout.model_folders:
        for folder, _, names in os.walk(layout.root / top):
            prefix = Path(os.path.relpath(folder, layout.root)).as_posix()
            for name in sorted(names):
                if name.endswith((".sql", ".py")) and name[0] not in ".#~":
                    yield f"{prefix}/{name}"


def _is_ignored(path: str, root: Path) -> bool:
    patterns = _read(str(root / ".dbtignore"))
    if not patterns:
        return False
    from pathspec import GitIgnoreSpec

    return GitIgnoreSpec.from_lines(patterns.splitlines()).match_file(path)
