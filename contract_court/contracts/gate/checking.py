"""Brings changes before the gate, with their measurements and the evidence."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from pathlib import Path

from contract_court.contracts.format.store import Record, Register
from contract_court.contracts.gate.diagnosis import measured_apart, with_blame_narrowed
from contract_court.contracts.gate.evidence_reader import EvidenceReader
from contract_court.contracts.gate.rules import judge
from contract_court.contracts.results import Judgement, Rule, Violation
from contract_court.errors import CourtError, MigrationError
from contract_court.migrations.change import Change
from contract_court.migrations.folder import change_name, discover, is_down_file
from contract_court.simulation.results import Measurement
from contract_court.simulation.simulator import Simulator

SEQUENCE = "all together"
MODEL_EDITS = "edits to the models"
CONTRACTS = "contracts"


class Checker:
    def __init__(self, simulator: Simulator, records: Sequence[Record], today: date) -> None:
        self._simulator = simulator
        self._evidence_reader = EvidenceReader(simulator)
        self._records = records
        self._today = today

    def named(self, paths: Sequence[Path]) -> list[Path]:
        """Each once, in the order in which they would run."""
        folder = self._simulator.migrations_folder
        order = {path.resolve(): place for place, path in enumerate(discover(folder) if folder else ())}
        return sorted(dict.fromkeys(paths), key=lambda path: order.get(path.resolve(), len(order)))

    def pending(self) -> list[Path]:
        if self._simulator.migrations_folder is None and self._simulator.state is None:
            raise CourtError(
                "No migrations folder was found, so nothing can be called pending",
                file=self._simulator.settings.project_dir,
                remedy="Name the migrations to check, or set `migrations` in court.yml.",
            )
        return list(self._evidence_reader.history.pending)

    def check(self, paths: Sequence[Path]) -> list[Judgement]:
        """A hook passes down files along with the rest. Run as changes, they would undo what is judged."""
        downs = [path for path in paths if path.is_file() and is_down_file(path)]
        passed_over = [
            Judgement(
                path.name, self._shown(path), warnings=(f"{path.name} is a down file, and was not judged.",)
            )
            for path in downs
        ]
        return self._check([path for path in paths if path not in downs]) + passed_over

    def _check(self, paths: Sequence[Path]) -> list[Judgement]:
        """Each change, then all of them together, since two harmless halves can make a harmful whole."""
        if not paths:
            return self._model_edits()
        # Edited models are written for the source as all the migrations leave it, not for a step between.
        if len(paths) > 1 and self._simulator.state is not None:
            return [self._together(paths)]
        each = [self._together([path]) for path in paths]
        if len(paths) == 1 or any(judgement.measurement is None for judgement in each):
            return each
        parts = [judgement.measurement for judgement in each if judgement.measurement]
        return [*each, _news(self._together(paths, parts), each)]

    def weigh(
        self, measurement: Measurement, changes: Sequence[Change], parts: Sequence[Measurement] = ()
    ) -> Judgement:
        """`parts` are the changes' own measurements, where those are at hand."""
        evidence = self._evidence_reader.evidence(measurement, changes, self._records)
        if self._records and len(changes) > 1 and measurement.affected_reports:
            parts = parts or list(measured_apart(changes, self._simulator))
        narrowed = with_blame_narrowed(measurement, self._simulator, parts)
        return replace(judge(narrowed, self._records, evidence, self._today), measurement=measurement)

    def _together(self, paths: Sequence[Path], parts: Sequence[Measurement] = ()) -> Judgement:
        name = change_name(paths[0]) if len(paths) == 1 else SEQUENCE
        try:
            changes = [self._simulator.read(path) for path in paths]
            judgement = self.weigh(self._simulator.measure(*changes), changes, parts)
            return judgement if len(paths) == 1 else replace(judgement, change=name, file="")
        except MigrationError as error:
            file = self._shown(error.file or paths[0])
            place = f"{file}:{error.line}" if error.line else file
            message = f"{place} can't be applied: {error.cause}"
            violation = Violation(Rule.UNCHECKED, message, error.remedy, file=file, line=error.line)
            return Judgement(name, file if len(paths) == 1 else "", (violation,))

    def _model_edits(self) -> list[Judgement]:
        """Only the reports behind a move to a successor: other edits are not the gate's business."""
        moves = self._evidence_reader.moves(self._records)
        if not moves:
            return []
        measurement = self._simulator.measure()
        findings = [f if f.name in moves else replace(f, is_report=False) for f in measurement.findings]
        judgement = self.weigh(replace(measurement, findings=tuple(findings)), ())
        return [replace(judgement, change=MODEL_EDITS, file="", measurement=measurement)]

    def _shown(self, file: Path | str) -> str:
        path, root = Path(file), self._simulator.settings.project_dir
        return (path.relative_to(root) if path.is_relative_to(root) else path).as_posix()


def on_contracts(
    register: Register, violations: Sequence[Violation] = (), warnings: Sequence[str] = ()
) -> list[Judgement]:
    """An unreadable contract blocks everything, because nobody can tell which columns it protects."""
    unreadable = [
        Violation(
            Rule.INVALID_CONTRACT,
            f"The contract {error.file} can't be read: {error.cause}",
            error.remedy,
            file=str(error.file),
            line=error.line,
            bad_input=True,
        )
        for error in register.unreadable
    ]
    found = (*unreadable, *violations)
    return [Judgement(CONTRACTS, violations=found, warnings=tuple(warnings))] if found or warnings else []


def _news(whole: Judgement, each: Sequence[Judgement]) -> Judgement:
    """The sequence's judgement, less what its parts have already said."""
    said = {fact for part in each for violation in part.violations for fact in _facts(violation)}
    return replace(whole, violations=tuple(v for v in whole.violations if not _facts(v) <= said))


def _facts(violation: Violation) -> set[tuple[Rule, str | None, str]]:
    return {(violation.rule, violation.contract, name) for name in violation.reports or [violation.message]}
