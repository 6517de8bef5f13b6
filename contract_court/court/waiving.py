"""`rule --waive`: record that a person takes the risk of what the gate could not measure."""

from pathlib import Path

from contract_court.contracts.format.waiver import WaivedSpot, Waiver
from contract_court.contracts.format.waiver_files import sealed_waiver, write_waiver
from contract_court.contracts.gate.waiving import open_blind_spots
from contract_court.contracts.results import Settlement, TalksOutcome
from contract_court.court.checking import Checker
from contract_court.court.judged_files import judged_files
from contract_court.court.workspace import Workspace
from contract_court.errors import CourtError


def record_waiver(workspace: Workspace, checker: Checker, path: Path, by: str, reason: str) -> Settlement:
    """Waive the file's own blind spots. If none is open, waive those of the files that it is judged with."""
    if workspace.settings.sampled_share is not None:
        raise CourtError("A sample can't be waived", remedy="Run it again without --sample.")
    if not (files := judged_files(workspace, [path], ())):
        workspace.simulator.read(path)  # This says what is wrong with the path.
        raise CourtError("A waiver is bound to one file", file=path, remedy="Name the migration's up file.")
    (file,) = files
    used: list[Waiver] = []
    for judgement, together in checker.judgements_on(path):
        used += judgement.waivers
        if spots := open_blind_spots(judgement):
            others = [other for other in together if other.resolve() != path.resolve()]
            waiver = Waiver(
                change=file.change,
                file=file.file,
                content=file.content,
                together_with=tuple(other.content for other in judged_files(workspace, others, ())),
                blind_spots=tuple(WaivedSpot(spot.kind.value, spot.subject, spot.reports) for spot in spots),
                by=by,
                reason=reason,
                signed_on=workspace.today,
            )
            waiver = sealed_waiver(waiver)
            stored = write_waiver(workspace.settings.contracts, waiver)
            return Settlement(TalksOutcome.WAIVED, path=stored, written=True, waiver=waiver)
    for stored, waiver in reversed(list(checker.folder.waivers.items())):
        if waiver in used and waiver.content == file.content:
            return Settlement(TalksOutcome.WAIVED, path=stored, waiver=waiver)
    raise CourtError(
        "The change has no blind spot, so there is nothing to waive",
        file=path,
        remedy="A waiver clears `unchecked` only. For any other rule, do as `check` says.",
    )
