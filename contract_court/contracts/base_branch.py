"""`check --base`: what the base branch agreed binds a pull request, whatever the pull request does to it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property, partial
from pathlib import Path

from contract_court import limits
from contract_court.contracts.base_needs import needs_out_of_sight, project_on
from contract_court.contracts.document import Contract
from contract_court.contracts.git import Revision
from contract_court.contracts.results import Rule, Violation
from contract_court.contracts.signatures import signed_on
from contract_court.contracts.store import Register, is_contract_file, register_of
from contract_court.files.text import read_text
from contract_court.migrations.folder import change_name, discover, find_folder
from contract_court.migrations.history import read_history
from contract_court.negotiation.needs import needs_of
from contract_court.negotiation.referee import shortfalls
from contract_court.project.graph import Project
from contract_court.settings.load import parse_settings, settings_file
from contract_court.settings.schema import ReportSettings, Settings

_WHAT_IS_JUDGED = (
    "today",
    "source",
    "source_version",
    "target",
    "manifest",
    "state",
    "migrations",
    "placeholders",
)


@dataclass(frozen=True)
class Comparison:
    """The contracts of both sides, and what the pull request does to them that it may not."""

    register: Register
    violations: tuple[Violation, ...] = ()
    warnings: tuple[str, ...] = ()


class BaseBranch:
    def __init__(self, ref: str, head: Settings) -> None:
        self._revision = Revision(ref, head.project_dir)
        self._head = head

    @cached_property
    def _settings(self) -> Settings:
        root = self._head.project_dir
        found = [path for name in ("court.yml", "court.yaml") for path in self._revision.files(root / name)]
        if not found:
            return parse_settings("", "", root)
        text = self._revision.read(found[0], limits.YAML_BYTES)
        return parse_settings(text, f"{found[0]} on {self._revision.ref}", root)

    @cached_property
    def _edited_settings(self) -> list[str]:
        """Those that say what is judged, where the pull request's own court.yml has the last word on them."""
        root = self._head.project_dir
        file = settings_file(root)
        stated = parse_settings(read_text(file, limits.YAML_BYTES) if file else "", str(file), root)
        return [
            name
            for name in _WHAT_IS_JUDGED
            if getattr(self._head, name) == getattr(stated, name) != getattr(self._settings, name)
        ]

    def strict_settings(self) -> Settings:
        """The pull request's settings, less those that would hide a report or a migration, or skip days."""
        head, base = self._head.reports, self._settings.reports
        reports = ReportSettings(
            include=tuple(dict.fromkeys(head.include + base.include)),
            exclude=tuple(pattern for pattern in head.exclude if pattern in base.exclude),
        )
        strict = replace(self._head, reports=reports)
        if "today" in self._edited_settings:
            strict = replace(strict, today=self._settings.today)
        if self._passes_over_new_files():
            return replace(strict, applied_through=self._settings.applied_through)
        return strict

    def is_new(self, path: Path) -> bool:
        """Whether the pull request adds or edits this file."""
        return not self._revision.files(path) or bool(self._revision.edited(path))

    def compare(self, head: Register, project: Project, deployed: Project | None, today: date) -> Comparison:
        ref = self._revision.ref
        base = self._register()
        merged = {record.contract.name: record for record in base.records}
        records = list(base.records)
        warnings = [
            f"court.yml sets another {name} than on {ref}. Review that." for name in self._edited_settings
        ]
        violations = list(self._removed(base, head, today))
        for record in head.records:
            earlier = merged.get(record.contract.name)
            if earlier and (earlier.contract, earlier.faults) == (record.contract, record.faults):
                continue
            agreed = earlier.contract if earlier else None
            problems = list(record.faults) or list(
                self._shortfalls(record.contract, agreed, project, deployed)
            )
            violations += [_invalid(record.contract, problem) for problem in problems]
            doubt = self._doubt(record.contract, today)
            if doubt and not problems:
                warnings.append(f"The contract {record.contract.name} counts once it is on {ref}: {doubt}.")
            records.append(replace(record, covers=not problems and not doubt))
        # The pull request that mends an unreadable file must be able to merge.
        mended = {str(record.path) for record in head.records if not record.faults}
        unreadable = head.unreadable or tuple(e for e in base.unreadable if str(e.file) not in mended)
        return Comparison(Register(tuple(records), unreadable), tuple(violations), tuple(warnings))

    def _passes_over_new_files(self) -> bool:
        """Whether the pull request moves `applied_through` over a migration that it brings itself."""
        folder = self._head.migrations or find_folder(self._head.project_dir)
        if self._head.applied_through == self._settings.applied_through or folder is None:
            return False
        known = set(self._revision.files(folder))
        paths = discover(folder)
        applied = read_history(paths, self._head.applied_through, {}).applied
        return any(change_name(path) in applied and path not in known for path in paths)

    def _register(self) -> Register:
        folders = dict.fromkeys([self._settings.contracts, self._head.contracts])
        paths: list[Path] = [path for folder in folders for path in self._revision.files(folder)]
        read = partial(self._revision.read, limit=limits.YAML_BYTES)
        return register_of({path: partial(read, path) for path in paths if is_contract_file(path)})

    def _removed(self, base: Register, head: Register, today: date) -> Iterator[Violation]:
        """A contract may be tidied away once it has ended, and not before."""
        lineage = {digest for record in head.records for digest in record.digests}
        for record in base.records:
            contract = record.contract
            is_running = not record.faults and contract.ends_on is not None and today < contract.ends_on
            if is_running and contract.digest not in lineage:
                yield _invalid(
                    contract, f"version {contract.version} on {self._revision.ref} was removed or replaced"
                )

    def _shortfalls(
        self, contract: Contract, agreed: Contract | None, project: Project, deployed: Project | None
    ) -> Iterator[str]:
        """An agent signs only within its team's standing needs, which are those of the base branch."""
        known = agreed.signatures if agreed else ()
        by_agents = {s.team: s for s in contract.signatures if s.signer == "agent" and s.side == "consumer"}
        by_agents = {team: signature for team, signature in by_agents.items() if signature not in known}
        if not by_agents:
            return
        ref = self._revision.ref
        if deployed is None and (edited := needs_out_of_sight(self._revision, project)):
            yield f"{edited[0].name} may state other needs than on {ref}, which only --state can tell"
        teams = {party.name: party.team for party in contract.reports if party.team in by_agents}
        reports = [party.name for party in contract.reports if party.kind == "report"]
        then: Sequence[Project] = [project_on(self._revision, project), *filter(None, [deployed])]
        for need in dict.fromkeys(need for each in then for need in needs_of(reports, each, self._settings)):
            if need.name in teams:
                day = signed_on(contract) or by_agents[teams[need.name]].signed_on
                wanted = shortfalls(contract.terms, need, day)
                wanted += ["a person's signature"] if need.approval == "human" else []
                if wanted:
                    yield f"on {ref}, {need.name} needs {' and '.join(wanted)}"

    def _doubt(self, contract: Contract, today: date) -> str:
        """Why a version that only the pull request has can't yet permit anything."""
        if contract.ruling or contract.acceptances or any(s.signer == "person" for s in contract.signatures):
            return "it records a person's word"
        day = signed_on(contract)
        if day and day < self._revision.committed_on() <= today:
            return "it is dated before that ref's last commit"
        return ""


def _invalid(contract: Contract, problem: str) -> Violation:
    return Violation(
        Rule.INVALID_CONTRACT,
        f"The contract {contract.name} is not valid in this pull request: {problem}.",
        "Restore it from the base branch. New needs take a pull request of their own.",
        contract=contract.name,
    )
