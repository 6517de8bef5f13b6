"""`check --base`: what the base branch agreed binds a pull request, whatever the pull request does to it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import partial
from pathlib import Path

from contract_court import limits
from contract_court.contracts.base.needs import needs_out_of_sight, project_on, readers_with_new_owner
from contract_court.contracts.base.repositories import base_refs
from contract_court.contracts.base.settings import SettingsEdits
from contract_court.contracts.format.document import Contract
from contract_court.contracts.format.signatures import has_persons_word, signed_on
from contract_court.contracts.format.store import ContractFolder, StoredContract, folder_of, is_contract_file
from contract_court.contracts.results import Rule, Violation
from contract_court.negotiation.needs import needs_of
from contract_court.negotiation.referee import shortfalls
from contract_court.project.graph import Project
from contract_court.settings.schema import Settings


@dataclass(frozen=True)
class MergedContracts:
    """The contracts of both sides, and what the pull request does to them that it may not."""

    folder: ContractFolder
    violations: tuple[Violation, ...] = ()
    warnings: tuple[str, ...] = ()


class BaseBranch:
    """The git ref that a pull request is to be merged into. `head` are the pull request's settings."""

    def __init__(self, ref: str, head: Settings) -> None:
        refs = base_refs(ref, head)
        self._ref, self._migrations = refs.project, refs.migrations
        self._settings = SettingsEdits(refs, head)
        self._contracts = head.contracts

    @property
    def strict_settings(self) -> Settings:
        return self._settings.strict

    def is_new(self, path: Path) -> bool:
        """Whether the pull request adds or edits this file."""
        ref = self._migrations if self._migrations.holds(path) else self._ref
        return not ref.files(path) or bool(ref.edited(path))

    def compare(
        self, head: ContractFolder, project: Project, deployed: Project | None, today: date
    ) -> MergedContracts:
        """Merge both sides. The base's contracts always protect, and only its waivers count."""
        ref = self._ref.ref
        base = self._base_folder()
        merged = {record.contract.name: record for record in base.records}
        records = list(base.records)
        warnings = self._settings.warnings()
        violations = [*self._settings.violations(), *self._removed(base, head, today)]
        for record in head.records:
            earlier = merged.get(record.contract.name)
            # The base has this version, or has since amended it.
            if earlier and earlier.faults == record.faults and _has_version(earlier, record):
                continue
            agreed = earlier.contract if earlier else None
            problems = list(record.faults) or list(
                self._shortfalls(record.contract, agreed, project, deployed)
            )
            violations += [_invalid(record.contract, problem) for problem in problems]
            why_not_yet = self._why_not_yet(record.contract, today)
            if why_not_yet and not problems:
                warnings.append(
                    f"The contract {record.contract.name} counts once it is on {ref}: {why_not_yet}."
                )
            records.append(replace(record, permits=not problems and not why_not_yet))
        # The pull request that mends an unreadable file must be able to merge.
        mended = {str(record.path) for record in head.records if not record.faults}
        unreadable = head.unreadable or tuple(e for e in base.unreadable if str(e.file) not in mended)
        warnings += [
            f"The waiver that {waiver.by} gave for {waiver.file} counts once it is on {ref}: "
            "it records a person's word."
            for waiver in head.waivers.values()
            if waiver not in base.waivers.values()
        ]
        folder = ContractFolder(tuple(records), unreadable, base.waivers, head.damaged_waivers)
        return MergedContracts(folder, tuple(violations), tuple(warnings))

    def _base_folder(self) -> ContractFolder:
        folders = dict.fromkeys([self._settings.base.contracts, self._contracts])
        paths: list[Path] = [path for folder in folders for path in self._ref.files(folder)]
        read = partial(self._ref.read, limit=limits.YAML_BYTES)
        return folder_of({path: partial(read, path) for path in paths if is_contract_file(path)})

    def _removed(self, base: ContractFolder, head: ContractFolder, today: date) -> Iterator[Violation]:
        """Violations for contracts that were deleted before their end, or rolled back a version."""
        lineage = {digest for record in head.records for digest in record.digests}
        for record in base.records:
            contract = record.contract
            if record.faults or contract.digest in lineage:
                continue
            is_running = contract.ends_on is not None and today < contract.ends_on
            is_rolled_back = any(_has_version(record, other) for other in head.records)
            # A branch that left the base before the version came never had it.
            if (is_running or is_rolled_back) and self._ref.fork_point().files(record.path):
                yield _invalid(
                    contract, f"version {contract.version} on {self._ref.ref} was removed or replaced"
                )

    def _shortfalls(
        self, contract: Contract, agreed: Contract | None, project: Project, deployed: Project | None
    ) -> Iterator[str]:
        """An agent signs only within its team's needs as the base branch states them."""
        by_agent = contract.withdrawal is not None and contract.withdrawal.signer == "agent"
        if by_agent and agreed and not agreed.withdrawal and has_persons_word(agreed):
            yield "an agent withdraws what a person has put their name to"
        known = agreed.signatures if agreed else ()
        by_agents = {s.team: s for s in contract.signatures if s.signer == "agent" and s.side == "consumer"}
        by_agents = {team: signature for team, signature in by_agents.items() if signature not in known}
        if not by_agents:
            return
        ref = self._ref.ref
        if deployed is None and (edited := needs_out_of_sight(self._ref, project)):
            yield f"{edited[0].name} may state other needs than on {ref}, which only --state can tell"
        teams = {party.name: party.team for party in contract.reports if party.team in by_agents}
        reports = [party.name for party in contract.reports if party.kind == "report"]
        for file in readers_with_new_owner(self._ref, project, reports):
            yield f"{file} names another owner than on {ref}"
        then: Sequence[Project] = [project_on(self._ref, project), *filter(None, [deployed])]
        for need in dict.fromkeys(
            need for each in then for need in needs_of(reports, each, self._settings.base)
        ):
            if need.name in teams:
                day = signed_on(contract) or by_agents[teams[need.name]].signed_on
                wanted = shortfalls(contract.terms, need, day)
                wanted += ["a person's signature"] if need.approval == "human" else []
                if wanted:
                    yield f"on {ref}, {need.name} needs {' and '.join(wanted)}"

    def _why_not_yet(self, contract: Contract, today: date) -> str:
        """Why a version that only the pull request has can't yet permit anything."""
        if has_persons_word(contract):
            return "it records a person's word"
        day = signed_on(contract)
        if day and day < self._ref.committed_on() <= today:
            return "it is dated before that ref's last commit"
        return ""


def _has_version(record: StoredContract, other: StoredContract) -> bool:
    """Whether `other` is a version of `record`. The digest that an edited file states proves nothing."""
    return record.contract == other.contract or (not other.faults and other.contract.digest in record.digests)


def _invalid(contract: Contract, problem: str) -> Violation:
    return Violation(
        Rule.INVALID_CONTRACT,
        f"The contract {contract.name} is not valid in this pull request: {problem}.",
        "Restore it from the base branch. New needs take a pull request of their own.",
        contract=contract.name,
    )
