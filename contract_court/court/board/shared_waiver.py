"""The waiver that would clear blind spots which belong to no single change."""

from pathlib import Path

from contract_court.contracts.gate.waiving import open_blind_spots
from contract_court.court.board.results import SharedWaiver
from contract_court.court.board.store import to_json
from contract_court.court.checking import Checker
from contract_court.court.workspace import Workspace
from contract_court.files.fingerprints import digest, of_content


def shared_waiver(workspace: Workspace, checker: Checker) -> SharedWaiver | None:
    """None if nothing is open, or while each file that could bear it has blind spots of its own.

    A waiver on such a file would clear those, and not the ones that the person was shown.
    """
    pending, names = checker.pending(), workspace.migrations()
    for judgement, files in checker.judge(pending):
        if judgement.change in names or not (spots := open_blind_spots(judgement)):
            continue
        # Of files that can't be applied together, only the one that fails can bear the waiver.
        able = [file for file in files if judgement.measurement or workspace.relative(file) == judgement.file]
        if bearer := next((file for file in reversed(able) if not _has_own(checker, file, pending)), None):
            shown = [[of_content(file) for file in files], to_json(judgement.measurement), spots]
            return SharedWaiver(judgement.change, workspace.relative(bearer), digest(shown))
    return None


def _has_own(checker: Checker, file: Path, pending: list[Path]) -> bool:
    return file in pending and bool(open_blind_spots(next(checker.judgements_on(file))[0]))
