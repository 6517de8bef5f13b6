"""Which team is owed which notice today."""

from collections.abc import Callable, Iterator, Sequence
from datetime import timedelta
from functools import cache, partial

from contract_court.contracts.format.digests import agreement_digest, digest_of, effects_digest
from contract_court.contracts.format.signatures import awaiting, unaccepted
from contract_court.contracts.format.store import StoredContract, read_folder
from contract_court.contracts.results import Notice, NoticeKind
from contract_court.court.evidence import EvidenceReader
from contract_court.court.progress import ProgressReader
from contract_court.court.workspace import Workspace
from contract_court.negotiation.transcript import Talks

REMINDER_DAYS = 7

# Given a notice's key and a variable's name.
WasSent = Callable[[str, str], bool]


class NoticeReader:
    """It opens the source only for a notice that somebody has yet to get."""

    def __init__(self, workspace: Workspace, was_sent: WasSent) -> None:
        self._workspace = workspace
        self._was_sent = was_sent
        self._variables = {name.casefold(): team.variables for name, team in workspace.settings.teams.items()}

    def due(self, talks: Sequence[Talks]) -> list[Notice]:
        """`talks` are the latest on each pending change. An escalation is on file nowhere else."""
        records = [
            each for each in read_folder(self._workspace.settings.contracts).records if not each.faults
        ]
        with self._workspace.simulator.reusing_sandbox():
            about_contracts = [notice for record in records for notice in self._of_contract(record)]
        return about_contracts + [notice for each in talks for notice in self._of_talks(each)]

    def _unsent(self, key: str, team: str) -> tuple[str, ...]:
        return tuple(v for v in self._variables.get(team.casefold(), ()) if not self._was_sent(key, v))

    def _of_talks(self, talks: Talks) -> Iterator[Notice]:
        if (escalation := talks.escalation) is None or escalation.rejected:
            return
        for team in dict.fromkeys((*_owners(talks.limits.owner), *(need.team for need in talks.parties))):
            key = f"escalated {talks.change} {team} {digest_of(escalation.blockers)}"
            if variables := self._unsent(key, team):
                yield Notice(key, "escalated", team, variables, talks.change, talks=talks)

    def _still_reads(self, reader: ProgressReader, record: StoredContract, team: str) -> bool:
        """Whether one of the team's readers lies behind a model that has not moved."""
        project, unmoved = self._workspace.project, list(reader.readers(record.contract))
        behind = [*unmoved, *project.downstream(model.relation for model in unmoved)]
        names, ids = {model.name for model in behind}, {model.id for model in behind}
        names |= {exposure.name for exposure in project.exposures if not ids.isdisjoint(exposure.models)}
        return any(party.team == team and party.name in names for party in record.contract.reports)

    def _of_contract(self, record: StoredContract) -> Iterator[Notice]:
        contract, today = record.contract, self._workspace.today
        if contract.is_void:
            return
        reader = ProgressReader(self._workspace, EvidenceReader(self._workspace.simulator))
        steps = cache(partial(reader.steps, record))
        teams = list(dict.fromkeys(party.team for party in contract.reports))
        deal, ends_on = f"{agreement_digest(contract)} {contract.starts_on}", contract.ends_on
        owed: list[tuple[NoticeKind, str, str]] = [("signature", team, deal) for team in awaiting(contract)]
        if ends_on and today <= ends_on:
            owed += [("signed", team, deal) for team in dict.fromkeys((*teams, *_owners(contract.owner)))]
        moved = contract.plan.moved_reports if contract.plan else None
        consenting = (p.team for p in unaccepted(contract) if moved is None or p.name in moved)
        owed += [("consent", team, effects_digest(contract)) for team in dict.fromkeys(consenting)]
        if ends_on and today >= ends_on - timedelta(REMINDER_DAYS):
            owed += [("reminder", team, str(ends_on)) for team in teams]
        for kind, team, about in owed:
            key = f"{kind} {contract.name} {team} {about}"
            if not (variables := self._unsent(key, team)):
                continue
            if kind in ("consent", "reminder") and any(s.kind == "retire" and s.done for s in steps()):
                continue
            if kind == "reminder" and not self._still_reads(reader, record, team):
                continue
            yield Notice(key, kind, team, variables, contract.change, contract, steps())


def _owners(owner: str) -> tuple[str, ...]:
    """A change to several tables has their owners' names in one text. A name may hold a comma too."""
    return (owner, *owner.split(", "))
