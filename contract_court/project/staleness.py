"""Whether the project's files have changed since dbt wrote the manifest."""

import hashlib
import locale
import os
import posixpath
import re
import struct
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path

from contract_court.errors import CourtError
from contract_court.project.layout import PROJECT_FILE, Layout
from contract_court.project.manifest import BUILD, COMPILE, Manifest
from contract_court.project.nodes import Node

_PARSE_RECORD = "partial_parse.msgpack"
# In MessagePack, the key `checksum` and a string of 64 characters.
_RECORDED_DIGEST = re.compile(rb"\xa8checksum\xd9\x40([0-9a-f]{64})")
_SAYS_SOMETHING = re.compile(r"^[ \t]*[^#\s]", re.MULTILINE)
# A seed has no text in the manifest to fall back on, should a later dbt hash files in another way.
_KNOWN_HASHING = re.compile(r"1\.(\d|1[01])\.")


def check_current(manifest: Manifest, layout: Layout) -> None:
    """Contents are compared, not times, which a checkout or a copy resets."""
    if not layout.name or manifest.project != layout.name:
        return
    own = (node for node in manifest.models if node.package == layout.name and node.checksum)
    # Without any of its model files, this is a deployment of the manifest and not a checkout.
    if not any((layout.root / node.path).exists() for node in own):
        return
    folders = _package_folders(manifest, layout)
    seeds = dict(_edited_seeds(manifest, layout, folders))
    differences = {
        **dict(_unrecorded(manifest, layout, folders)),
        **dict(_edited_code(manifest, layout, folders)),
        **dict(_new_nodes(manifest, layout)),
        **seeds,
    }
    if differences:
        path, what = next(iter(differences.items()))
        more = f", and {len(differences) - 1} more files differ" if len(differences) > 1 else ""
        raise CourtError(
            f"The manifest is stale: {path} {what}{more}",
            file=manifest.path,
            remedy=BUILD if seeds else COMPILE,
        )


def _package_folders(manifest: Manifest, layout: Layout) -> dict[str, str]:
    """What goes before each package's paths. One that isn't installed here can't be compared."""
    names = {node.package for node in manifest.nodes.values()}
    names |= {macro.package for macro in manifest.macros.values()}
    installed = {
        name: f"{layout.packages_folder}/{name}/"
        for name in sorted(filter(str.isidentifier, names))
        if (layout.root / layout.packages_folder / name / PROJECT_FILE).is_file()
    }
    return {**installed, layout.name: ""}


def _edited_code(manifest: Manifest, layout: Layout, folders: dict[str, str]) -> Iterator[tuple[str, str]]:
    read = cache(lambda path: _read(layout, path))
    for node in manifest.nodes.values():
        if node.package not in folders or not (node.is_model or node.kind == "source"):
            continue
        path = folders[node.package] + node.path
        if node.path and read(path) is None:
            yield path, "is gone"
        elif node.checksum and path.endswith((".sql", ".py")) and not _is_same(node, read(path) or ""):
            yield path, "has changed"
        package, _, description = node.described_in.partition("://")
        if package in folders and read(folders[package] + description) is None:
            yield folders[package] + description, "is gone"
    plain = cache(lambda path: _plain(read(path) or ""))
    for macro in manifest.macros.values():
        if macro.path and macro.package in folders:
            path = folders[macro.package] + macro.path
            if _plain(macro.sql) not in plain(path):
                yield path, "has changed"


def _edited_seeds(manifest: Manifest, layout: Layout, folders: dict[str, str]) -> Iterator[tuple[str, str]]:
    """dbt keeps the path of a seed over 1 MiB in place of a digest."""
    if not _KNOWN_HASHING.match(manifest.dbt_version):
        return
    for node in manifest.nodes.values():
        if node.kind == "seed" and node.package in folders and re.fullmatch("[0-9a-f]{64}", node.checksum):
            path = folders[node.package] + node.path
            text = _read(layout, path)
            if text is not None and node.checksum not in _digests(text):
                yield path, "has changed"


def _new_nodes(manifest: Manifest, layout: Layout) -> Iterator[tuple[str, str]]:
    own = (node.path for node in manifest.models if node.package == layout.name)
    known = {posixpath.normpath(path) for path in (*own, *manifest.disabled_paths)}
    for path in _files(layout, layout.model_folders, ".sql", ".py"):
        if path not in known and (_read(layout, path) or "").strip() and not _is_ignored(path, layout):
            yield path, "is new"


def _unrecorded(manifest: Manifest, layout: Layout, folders: dict[str, str]) -> Iterator[tuple[str, str]]:
    """The manifest has no trace of a YAML file's text, of `vars`, or of a file that it doesn't use."""
    recorded = _recorded_digests(manifest)
    if not recorded:
        return
    described = (*layout.model_folders, *layout.seed_folders, *layout.snapshot_folders)
    paths = [
        *(folder + PROJECT_FILE for folder in folders.values()),
        *_files(layout, described, ".yml", ".yaml"),
        *_files(layout, (*layout.macro_folders, *layout.snapshot_folders), ".sql"),
    ]
    for path in paths:
        text = _read(layout, path) or ""
        is_known = not _SAYS_SOMETHING.search(text) or any(each in recorded for each in _digests(text))
        if not is_known and not _is_ignored(path, layout):
            yield path, "has changed"


def _recorded_digests(manifest: Manifest) -> set[str]:
    """Those of every file that dbt parsed, if the record beside the manifest is of that same parse."""
    try:
        record = manifest.path.with_name(_PARSE_RECORD).read_bytes()
    except OSError:
        return set()
    # Each node bears the instant at which it was parsed.
    if struct.pack(">d", max(node.parsed_at for node in manifest.nodes.values()) or -1.0) not in record:
        return set()
    return {digest.decode() for digest in _RECORDED_DIGEST.findall(record)}


def _digests(text: str) -> Iterator[str]:
    """dbt strips most files and reads dbt_project.yml in the locale's encoding. Git converts line ends."""
    unix = text.replace("\r\n", "\n")
    local = unix.encode().decode(locale.getencoding(), errors="replace")
    for form in dict.fromkeys((text, unix, unix.replace("\n", "\r\n"), local)):
        yield hashlib.sha256(form.strip().encode()).hexdigest()
        yield hashlib.sha256(form.encode()).hexdigest()


def _is_same(node: Node, text: str) -> bool:
    if _plain(node.raw) == _plain(text) or node.checksum in _digests(text):
        return True
    return node.kind == "snapshot" and _plain(node.raw) in _plain(text)


def _plain(text: str) -> str:
    return text.replace("\r\n", "\n").lstrip("\ufeff").strip()


def _read(layout: Layout, path: str) -> str | None:
    """Paths are strings here, as there may be thousands."""
    try:
        with open(os.path.join(layout.root, path), "rb", buffering=0) as file:  # noqa: PTH118, PTH123
            return file.read().decode(errors="replace")
    except (OSError, ValueError):
        return None


def _files(layout: Layout, tops: Iterable[str], *suffixes: str) -> Iterator[str]:
    for top in tops:
        for folder, _, names in os.walk(layout.root / top):
            prefix = Path(os.path.relpath(folder, layout.root)).as_posix()
            for name in sorted(names):
                if name.endswith(suffixes) and name[0] not in ".#~":
                    yield f"{prefix}/{name}"


def _is_ignored(path: str, layout: Layout) -> bool:
    patterns = _read(layout, ".dbtignore")
    if not patterns:
        return False
    from pathspec import GitIgnoreSpec

    return GitIgnoreSpec.from_lines(patterns.splitlines()).match_file(path)
