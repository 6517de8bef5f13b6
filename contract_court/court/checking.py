"""`check`: measures the changes, gathers the evidence, and hands both to the gate."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from contract_court.blind_spots import BlindSpot
from contract_court.contracts.base.branch import BaseBranch, MergedContracts
from contract_court.contracts.format.store import ContractFolder, read_folder
from contract_court.contracts.gate.rules import judge, unverifiable_contracts
from contract_court.contracts.gate.sequences import MODEL_EDITS, SEQUENCE, on_contracts, without_repeats
from contract_court.contracts.gate.unchecked import unread
from contract_court.contracts.gate.waiving import open_blind_spots, with_waivers
from contract_court.contracts.results import GateResult, Judgement
from contract_court.court.advice import Adviser
from contract_court.court.evidence import EvidenceReader
from contract_court.court.judged_files import judged_files
from contract_court.court.workspace import Workspace
from contract_court.errors import CourtError, MigrationError
from contract_court.migrations.change import Change
from contract_court.migrations.folder import change_name, is_down_file
from contract_court.migrations.forms import SQL_SUFFIXES
from contract_court.negotiation.terms import abridged
from contract_court.simulation.results import Measurement

# A judgement, with the files that it is about.
Judged = tuple[Judgement, Sequence[Path]]


def check(
    workspace: Workspace, named: Sequence[Path], base: str | None, new_only: bool, warn_only: bool
) -> GateResult:
    """The gate, on the named migrations or else on all that are pending. See `Court.check`."""
    branch = None if base is None else BaseBranch(base, workspace.settings)
    merged = MergedContracts(read_folder(workspace.settings.contracts))
    if branch:
        workspace = Workspace(branch.strict_settings, workspace.instant, workspace.progress)
        merged = branch.compare(merged.folder, workspace.project, workspace.simulator.state, workspace.today)
    checker = Checker(workspace, merged.folder)
    with workspace.simulator.reusing_sandbox():
        paths = checker.in_order(named) if named else checker.pending()
        if branch and new_only:
            paths = [path for path in paths if branch.is_new(path)]
        paths, passed_over = checker.to_judge(paths, branch.is_new if branch else None)
        judgements = [judgement for judgement, _ in checker.judge(paths)]
    about_contracts = on_contracts(merged.folder, merged.violations, merged.warnings)
    return GateResult(workspace.today, (*about_contracts, *judgements, *passed_over), warn_only)


class Checker:
    """Judges changes by the contracts and waivers of one folder."""

    def __init__(self, workspace: Workspace, folder: ContractFolder) -> None:
        self.folder = folder
        self._workspace = workspace
        self._simulator = workspace.simulator
        self._reader = EvidenceReader(workspace.simulator)

    def in_order(self, paths: Sequence[Path]) -> list[Path]:
        """Each once, in the order in which they would run."""
        order = {path.resolve(): place for place, path in enumerate(self._reader.paths.values())}
        return sorted(dict.fromkeys(paths), key=lambda path: order.get(path.resolve(), len(order)))

    def pending(self) -> list[Path]:
        if self._simulator.migrations_folder is None and self._simulator.state is None:
            raise CourtError(
                "No migrations folder was found, so nothing can be called pending",
                file=self._simulator.settings.project_dir,
                remedy="Name the migrations to check, or set `migrations` in court.yml.",
            )
        return self._workspace.pending_files()

    def to_judge(
        self, paths: Sequence[Path], is_new: Callable[[Path], bool] | None
    ) -> tuple[list[Path], list[Judgement]]:
        """The paths that are changes to deploy, and a warning for each kind of file that is not.

        A pre-commit hook names every file that matches its pattern. An applied file that a pull request
        adds or edits (`is_new`) is not passed over, and so is refused.
        """
        names = {path.resolve(): name for name, path in self._reader.paths.items()}
        kept: list[Path] = []
        passed: dict[str, list[Path]] = {}
        for path in paths:
            name = names.get(path.resolve())
            if path.is_file() and is_down_file(path):
                passed.setdefault("a down file", []).append(path)
            elif name and name in self._simulator.history().applied and not (is_new and is_new(path)):
                passed.setdefault("already applied", []).append(path)
            elif not name and self._is_helper(path):
                passed.setdefault("no migration", []).append(path)
            else:
                kept.append(path)
        return kept, [self._passed_over(files, why) for why, files in passed.items()]

    def judge(self, paths: Sequence[Path]) -> list[Judged]:
        """Each change, then all of them together, since two harmless halves can make a harmful whole."""
        # Edited models are written for the source as all the migrations leave it, not for a step between.
        if self._simulator.state is not None:
            return self._together(paths) or self._model_edits()
        each = [self._alone(path) for path in paths]
        judged: list[Judged] = [(judgement, [path]) for judgement, path in zip(each, paths, strict=True)]
        measured = [path for judgement, path in zip(each, paths, strict=True) if judgement.measurement]
        if len(measured) < 2 or any(not j.measurement and not j.allowed for j in each):
            return judged
        return judged + [(without_repeats(j, each), files) for j, files in self._together(measured, each)]

    def gate(self, measurement: Measurement, change: Change) -> GateResult:
        """The gate, on a change that has been measured already."""
        judgement = self._waived(self._weigh(measurement, [change]), [change.path])
        return GateResult(self._workspace.today, (*on_contracts(self.folder), judgement))

    def judgements_on(self, path: Path) -> Iterator[Judged]:
        """The judgements that a waiver on this file could clear: its own first, then those that it shares."""
        if _holds(self._edited_models(), path):
            yield from self._model_edits()
            return
        yield self._alone(path), [path]
        pending = self._simulator.history().pending
        if len(pending) > 1 and _holds(pending, path):
            shared = [
                (j, files) for j, files in self.judge(pending) if len(files) > 1 and _holds(files, path)
            ]
            yield from ((j, files) for j, files in shared if j.measurement or j.file == self._relative(path))

    def _alone(self, path: Path) -> Judgement:
        try:
            change = self._simulator.read(path)
            judgement = self._weigh(self._simulator.measure(change), [change])
        except MigrationError as error:
            return self._unread(change_name(path), path, error, [path])
        return self._waived(judgement, [path])

    def _together(self, paths: Sequence[Path], each: Sequence[Judgement] = ()) -> list[Judged]:
        """The files as one change. If one can't be applied and is waived, the rest are judged without it.

        `each` are the files' own judgements, where they have been judged one by one.
        """
        if not paths or (each and len(paths) == 1):
            return []
        if len(paths) == 1:
            judgement = self._alone(paths[0])
            is_waived_whole = judgement.allowed and not judgement.measurement
            return [(judgement, paths), *(self._model_edits() if is_waived_whole else ())]
        try:
            changes = [self._simulator.read(path) for path in paths]
            parts = [part.measurement for part in each if part.measurement]
            judgement = self._weigh(self._simulator.measure(*changes), changes, parts)
        except MigrationError as error:
            failed = next((path for path in paths if error.file and _holds([path], Path(error.file))), None)
            judgement = self._unread(SEQUENCE, failed or paths[-1], error, paths)
            rest = [path for path in paths if path != (failed or paths[-1])]
            return [(judgement, paths), *(self._together(rest, each) if judgement.allowed else ())]
        judgement = replace(judgement, change=SEQUENCE, file="")
        if not each and self.folder.waivers and open_blind_spots(judgement):
            each = [self._alone(path) for path in paths]  # To tell whose blind spots these are.
        unwaived = [spot for part in each for spot in open_blind_spots(part)]
        return [(self._waived(judgement, paths, unwaived), paths)]

    def _model_edits(self) -> list[Judged]:
        """Only the reports behind a move to a successor: other edits are not the gate's business."""
        moves = self._reader.moves(self.folder.records)
        if not moves:
            return []
        measurement = self._simulator.measure()
        findings = [f if f.name in moves else replace(f, is_report=False) for f in measurement.findings]
        judgement = self._weigh(replace(measurement, findings=tuple(findings)), ())
        judgement = replace(judgement, change=MODEL_EDITS, file="", measurement=measurement)
        edited = self._edited_models()
        return [(self._waived(judgement, edited), edited)]

    def _weigh(
        self, measurement: Measurement, changes: Sequence[Change], parts: Sequence[Measurement] = ()
    ) -> Judgement:
        """The gate's answer before waivers. `parts` are the changes' own measurements, if at hand."""
        records = self.folder.records
        evidence = self._reader.evidence(measurement, changes, records)
        if records and len(changes) > 1 and measurement.affected_reports:
            parts = parts or self._reader.measured_apart(changes)
        narrowed = self._reader.with_blame_narrowed(measurement, parts)
        judgement = judge(narrowed, records, evidence, self._workspace.today)
        if len(changes) == 1:
            judgement = Adviser(self._workspace, self._reader, records).advised(judgement, narrowed)
        return replace(judgement, measurement=measurement)

    def _unread(self, name: str, path: Path, error: MigrationError, paths: Sequence[Path]) -> Judgement:
        judgement = unread(name, self._relative(path), error, self._relative(error.file or path))
        judgement = self._waived(judgement, paths if path.is_file() else ())
        if not judgement.allowed:
            return judgement
        risks = unverifiable_contracts(judgement.file, self.folder.records, self._workspace.today)
        return replace(judgement, warnings=(*judgement.warnings, *risks))

    def _waived(
        self, judgement: Judgement, paths: Sequence[Path], unwaived_parts: Sequence[BlindSpot] = ()
    ) -> Judgement:
        if not open_blind_spots(judgement):
            return judgement
        waivers = tuple(self.folder.waivers.values())
        return with_waivers(judgement, waivers, judged_files(self._workspace, paths, waivers), unwaived_parts)

    def _edited_models(self) -> list[Path]:
        """The files of the models whose SQL differs from that of the deployed manifest."""
        project, state = self._simulator.project, self._simulator.state
        deployed = {id_: model.sql for id_, model in state.models.items()} if state else {}
        edited = [model for id_, model in project.models.items() if state and model.sql != deployed.get(id_)]
        return [project.root / model.path for model in edited]

    def _is_helper(self, path: Path) -> bool:
        """Whether a file that its tool doesn't list lies among the migrations, and is no SQL to measure."""
        folder = self._simulator.migrations_folder
        if not (folder and path.is_file() and path.resolve().is_relative_to(folder.resolve())):
            return False
        return path.suffix.lower() not in SQL_SUFFIXES

    def _passed_over(self, paths: Sequence[Path], why: str) -> Judgement:
        if len(paths) == 1:
            warning = f"{paths[0].name} is {why}, and was not judged."
            return Judgement(paths[0].name, self._relative(paths[0]), warnings=(warning,))
        warning = f"Each of these is {why}, and was not judged: {abridged([path.name for path in paths])}."
        return Judgement(f"{len(paths)} other files", warnings=(warning,))

    def _relative(self, path: Path | str) -> str:
        return self._workspace.relative(path)


def _holds(paths: Sequence[Path], path: Path) -> bool:
    return path.resolve() in {each.resolve() for each in paths}
