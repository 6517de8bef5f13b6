"""The identity of the files before the gate, which is what a waiver is bound to."""

from collections.abc import Sequence
from pathlib import Path

from contract_court.contracts.format.waiver import Waiver
from contract_court.contracts.format.waiver_files import content_digest
from contract_court.contracts.gate.waiving import JudgedFile
from contract_court.court.workspace import Workspace
from contract_court.migrations.folder import change_name, is_down_file


def judged_files(workspace: Workspace, paths: Sequence[Path], waivers: Sequence[Waiver]) -> list[JudgedFile]:
    """One for each path that a person could waive: a file that opens, and that is no down file."""
    files = []
    for path in paths:
        content = content_digest(path)
        if content is None or is_down_file(path):
            continue
        name = change_name(path)
        renamed = any(waiver.content == content and waiver.change != name for waiver in waivers)
        is_copy = renamed and _has_twin(workspace, path, content)
        files.append(JudgedFile(name, workspace.relative(path), content, is_copy))
    return files


def _has_twin(workspace: Workspace, path: Path, content: str) -> bool:
    known = workspace.migrations().values() if workspace.migrations_folder else ()
    return any(other.resolve() != path.resolve() and content_digest(other) == content for other in known)
