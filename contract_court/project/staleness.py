"""Whether the project has changed since dbt wrote the manifest."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

from contract_court.errors import CourtError
from contract_court.project.checkout import Checkout, collapsed_digest, exact_digests
from contract_court.project.layout import PROJECT_FILE, Layout, is_before_1_12
from contract_court.project.manifest import COMPILE, Manifest
from contract_court.project.nodes import Node
from contract_court.project.parse_inputs import VARS_FILE, changed_variables, vars_file_change
from contract_court.project.parse_record import PARSE_RECORD, ParseRecord, RecordedFile, read_parse_record

_PARSE_AFRESH = "Run: dbt compile --no-partial-parse"
_SAYS_SOMETHING = re.compile(r"^[ \t]*[^#\s]", re.MULTILINE)
_TEMPLATES = (".sql.j2", ".sql.jinja", ".sql.jinja2")
_YAML = (".yml", ".yaml")
# Nothing in these reaches a model or a test. Seeds are compared with the manifest's own digests.
_PASSED_OVER = ("docs", "analysis", "fixture", "seed", "osi")


@dataclass(frozen=True)
class _Difference:
    subject: str
    what: str
    remedy: str = COMPILE


def check_current(manifest: Manifest, layout: Layout) -> None:
    """Refuse a manifest that dbt would write differently now.

    Contents are compared wherever dbt recorded them, since a checkout or a copy resets the times.
    """
    if not layout.name or manifest.project != layout.name:
        return
    own = (node for node in manifest.models if node.package == layout.name and node.checksum)
    # Without any of its model files, this is a deployment of the manifest and not a checkout.
    if not any((layout.root / node.path).exists() for node in own):
        return
    checkout, record = Checkout(layout, manifest), read_parse_record(manifest)
    found = [
        *_edited_code(manifest, checkout),
        *_edited_seeds(manifest, checkout),
        *_new_models(manifest, checkout),
        *(_against_record(record, manifest, checkout) if record else _written_later(manifest, checkout)),
    ]
    if found:
        others = len({difference.subject for difference in found}) - 1
        more = f", and {others} more files differ" if others else ""
        afresh = any(difference.remedy == _PARSE_AFRESH for difference in found)
        raise CourtError(
            f"The manifest is stale: {found[0].subject} {found[0].what}{more}",
            file=manifest.path,
            remedy=_PARSE_AFRESH if afresh else found[0].remedy,
        )


def _edited_code(manifest: Manifest, checkout: Checkout) -> Iterator[_Difference]:
    folders = checkout.folders
    for node in manifest.nodes.values():
        if node.package not in folders or not (node.is_model or node.kind == "source"):
            continue
        path = folders[node.package] + node.path
        text = checkout.text(path)
        if node.path and text is None:
            yield _Difference(path, "is gone")
        elif node.checksum and not path.endswith(_YAML) and not _is_same(node, text or ""):
            yield _changed(path, node.raw, text or "", manifest)
        package, _, description = node.described_in.partition("://")
        if package in folders and checkout.text(folders[package] + description) is None:
            yield _Difference(folders[package] + description, "is gone")
    plain = cache(lambda path: _plain(checkout.text(path) or ""))
    for macro in manifest.macros.values():
        if macro.path and macro.package in folders:
            path = folders[macro.package] + macro.path
            if _plain(macro.sql) not in plain(path):
                yield _changed(path, macro.sql, plain(path), manifest)


def _changed(path: str, parsed: str, text: str, manifest: Manifest) -> _Difference:
    """dbt 1.12 doesn't parse a file again for a change of white space alone."""
    unnoticed = not is_before_1_12(manifest.dbt_version) and " ".join(parsed.split()) in " ".join(
        text.split()
    )
    return _Difference(path, "has changed", _PARSE_AFRESH if unnoticed else COMPILE)


def _edited_seeds(manifest: Manifest, checkout: Checkout) -> Iterator[_Difference]:
    """Of a seed over 1 MiB dbt keeps only the path, so an edit leaves the manifest as it is."""
    for node in manifest.nodes.values():
        if node.kind == "seed" and node.package in checkout.folders:
            path = checkout.folders[node.package] + node.path
            text = checkout.text(path)
            is_digest = re.fullmatch("[0-9a-f]{64}", node.checksum)
            if is_digest and text is not None and node.checksum not in exact_digests(text):
                yield _Difference(path, "has changed")


def _new_models(manifest: Manifest, checkout: Checkout) -> Iterator[_Difference]:
    own = (node.path for node in manifest.models if node.package == manifest.project)
    known = {posixpath.normpath(path) for path in (*own, *manifest.disabled_paths)}
    for path in checkout.files(checkout.layout.model_folders, (*_sql_suffixes(manifest, checkout), ".py")):
        if path not in known and (checkout.text(path) or "").strip() and not checkout.is_ignored(path):
            yield _Difference(path, "is new")


def _against_record(record: ParseRecord, manifest: Manifest, checkout: Checkout) -> Iterator[_Difference]:
    """The manifest has no trace of a YAML file's text, of `vars`, or of a file that it doesn't use."""
    for package, folder in checkout.folders.items():
        text = checkout.text(folder + PROJECT_FILE) or ""
        if package in record.project_digests and record.project_digests[package] not in exact_digests(text):
            yield _Difference(folder + PROJECT_FILE, "has changed")
    compared = {(node.package, node.path) for node in manifest.models if node.kind == "model"}
    for (package, path), file in record.files.items():
        if package in checkout.folders and file.kind not in _PASSED_OVER and (package, path) not in compared:
            yield from _against_recorded_file(checkout.folders[package] + path, file, checkout)
    known = {posixpath.normpath(path) for package, path in record.files if package == manifest.project}
    for path in _files_without_trace(manifest, checkout):
        if path not in known and _is_read_by_dbt(path, checkout):
            yield _Difference(path, "has changed")
    if what := vars_file_change(record, manifest, checkout):
        yield _Difference(VARS_FILE, what)
    for name in changed_variables(record, checkout):
        yield _Difference(f"the environment variable {name}", "has changed", _PARSE_AFRESH)


def _against_recorded_file(path: str, file: RecordedFile, checkout: Checkout) -> Iterator[_Difference]:
    text = checkout.text(path)
    if text is None:
        if file.document:
            yield _Difference(path, "is gone")
    elif file.digest == collapsed_digest(text):
        was_touched = file.document and checkout.modified(path) != file.modified
        if was_touched and _document(text, path) != file.document:
            yield _Difference(path, "has changed", _PARSE_AFRESH)
    elif file.digest not in exact_digests(text):
        yield _Difference(path, "has changed")


def _written_later(manifest: Manifest, checkout: Checkout) -> Iterator[_Difference]:
    """Without dbt's record of their contents, only their times speak for these files."""
    if manifest.started is None:
        return
    paths = [folder + PROJECT_FILE for folder in checkout.folders.values()]
    paths += [] if is_before_1_12(manifest.dbt_version) else [VARS_FILE]
    compared = {macro.path for macro in manifest.macros.values()} | {node.path for node in manifest.models}
    paths += [p for p in _files_without_trace(manifest, checkout) if p.endswith(_YAML) or p not in compared]
    for path in paths:
        if (checkout.modified(path) or 0) > manifest.started.timestamp() and _is_read_by_dbt(path, checkout):
            yield _Difference(
                path,
                f"is newer, and no {PARSE_RECORD} from the same dbt command shows that it is unchanged",
                f"Copy {PARSE_RECORD} along with the manifest. Or {COMPILE[0].lower()}{COMPILE[1:]}",
            )


def _files_without_trace(manifest: Manifest, checkout: Checkout) -> Iterator[str]:
    layout = checkout.layout
    yield from checkout.files((*layout.model_folders, *layout.seed_folders, *layout.snapshot_folders), _YAML)
    yield from checkout.files(
        (*layout.macro_folders, *layout.snapshot_folders), _sql_suffixes(manifest, checkout)
    )


def _sql_suffixes(manifest: Manifest, checkout: Checkout) -> tuple[str, ...]:
    reads_templates = checkout.layout.allows_jinja_suffixes and not is_before_1_12(manifest.dbt_version)
    return (".sql", *(_TEMPLATES if reads_templates else ()))


def _is_read_by_dbt(path: str, checkout: Checkout) -> bool:
    return bool(_SAYS_SOMETHING.search(checkout.text(path) or "")) and not checkout.is_ignored(path)


def _document(text: str, path: str) -> object:
    from contract_court.files.yaml import parse_yaml

    return parse_yaml(text.strip(), path, repeated_keys=True)


def _is_same(node: Node, text: str) -> bool:
    if _plain(node.raw) == _plain(text):
        return True
    if node.kind == "snapshot":
        return _plain(node.raw) in _plain(text)
    # Text on one line has the same digest whether or not dbt collapsed it.
    return node.checksum in exact_digests(text) and node.raw.split() != text.split()


def _plain(text: str) -> str:
    return text.replace("\r\n", "\n").lstrip("\ufeff").strip()
