"""A contract's plan as one ordered list: who does what, by when, and what is done."""

import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from contract_court.contracts.format import signatures
from contract_court.contracts.format.document import Contract, Plan
from contract_court.contracts.results import PlanStep
from contract_court.negotiation.terms import abridged, listed


@dataclass(frozen=True)
class Progress:
    """What the source, the migrations and the models show.

    Attributes:
        set_aside: The original migration is no longer pending.
        expand_placed: A migration, pending or applied, adds the successors.
        expanded: The source has the successors.
        moved: No model reads what the retire step takes away.
        retired: The source is as the retire step leaves it.
        stored_rows_mended: dbt's next run gives the reports of a rebuild.
    """

    set_aside: bool = False
    expand_placed: bool = False
    expanded: bool = False
    moved: bool = False
    retired: bool = False
    stored_rows_mended: bool = False


@dataclass(frozen=True)
class PlanPaths:
    """Absolute paths. Commands give them from `here`.

    Attributes:
        here: The current folder.
        project: The dbt project.
        folder: Where the contract's files are.
        set_aside: Each file of the original migration that is there, with the place where it is to be kept.
        expand, retire: Where those steps go among the migrations; None if there is no migrations folder.
        retire_placed: Whether the retire step is there already.
        retire_after: Alembic's latest revision, if the retire step's file names an earlier one as its parent.
    """

    here: Path
    project: Path
    folder: Path
    set_aside: tuple[tuple[Path, Path], ...] = ()
    expand: Path | None = None
    retire: Path | None = None
    retire_placed: bool = False
    retire_after: str | None = None

    def typed(self, path: Path, start: Path | None = None) -> str:
        start = start or self.here
        return shlex.quote(str(path.relative_to(start) if path.is_relative_to(start) else path))

    def court(self, *words: str) -> str:
        elsewhere = [] if self.project == self.here else ["--project-dir", self.typed(self.project)]
        return " ".join(["contract-court", *words, *elsewhere])

    def copy(self, file: str, to: Path) -> str:
        """Some tools give each migration a folder of its own."""
        made = "" if to.parent.is_dir() else f"mkdir -p {self.typed(to.parent)} && "
        return f"{made}cp {self.typed(self.folder / file)} {self.typed(to)}"


def checklist(contract: Contract, progress: Progress, paths: PlanPaths) -> tuple[PlanStep, ...]:
    """Followed in order, the steps end in a working project. A void contract has none."""
    plan = contract.plan
    if plan is None or contract.is_void:
        return ()
    steps = (
        *_signing(contract, paths),
        *_expanding(contract, plan, progress, paths),
        *_consenting(contract, plan, paths),
        *_moving(contract, plan, progress, paths),
        _retiring(contract, plan, progress, paths),
        *_mending_stored_rows(contract, plan, progress, paths),
    )
    return tuple(replace(step, command="") if step.done else step for step in steps)


def _signing(contract: Contract, paths: PlanPaths) -> Iterator[PlanStep]:
    awaited = signatures.awaiting(contract)
    signed = [signature.team for signature in contract.signatures if signature.signer == "person"]
    for team in dict.fromkeys((*signed, *awaited)):
        what = f"A person signs for {team}. The notice counts from the last signature."
        yield PlanStep("sign", team, what, command=_sign(contract, team, paths), done=team not in awaited)


def _expanding(contract: Contract, plan: Plan, progress: Progress, paths: PlanPaths) -> Iterator[PlanStep]:
    commands = [f"mv {paths.typed(file)} {paths.typed(place)}" for file, place in paths.set_aside]
    commands = [] if progress.set_aside else commands
    owner, name = contract.owner, contract.change
    if plan.expand is None:
        what = f"Hold {name} back, so that other migrations can ship. Commit that with the contract."
        yield PlanStep("hold", owner, what, command=" && ".join(commands), done=progress.set_aside)
        return
    file = paths.folder / plan.expand
    what = f"Replace {name} with the expand step. Commit that with the contract."
    if progress.expand_placed:
        what = f"Take {name} out of the migrations: the plan does its work."
    elif paths.expand:
        commands.append(paths.copy(plan.expand, paths.expand))
    done = progress.set_aside and progress.expand_placed
    yield PlanStep("replace", owner, what, contract.starts_on, None, file, " && ".join(commands), done=done)
    pairs = listed([f"{promise.successor} beside {promise.subject}" for promise in contract.successors])
    yield PlanStep(
        "expand",
        owner,
        f"Deploy the expand step. It puts {pairs}.",
        contract.starts_on,
        done=progress.expanded,
    )


def _consenting(contract: Contract, plan: Plan, paths: PlanPaths) -> Iterator[PlanStep]:
    moving = [
        party
        for party in contract.reports
        if party.numbers_move and (plan.moved_reports is None or party.name in plan.moved_reports)
    ]
    waiting = signatures.unaccepted(contract)
    for team in dict.fromkeys(party.team for party in moving):
        own = [party for party in moving if party.team == team]
        names = abridged([party.name for party in own])
        what = f"A person accepts that the numbers of {names} change. No date clears that."
        if plan.convert or plan.refresh:
            what = (
                f"A person vouches for the last step, without which the numbers of {names} change. "
                "It runs after the gate has answered."
            )
        command = _sign(contract, team, paths, "--accept-numbers")
        done = not any(party in waiting for party in own)
        yield PlanStep("consent", team, what, contract.ends_on, command=command, done=done)


def _moving(contract: Contract, plan: Plan, progress: Progress, paths: PlanPaths) -> Iterator[PlanStep]:
    if not (plan.remedy or plan.by_hand or plan.expand):
        return
    successors = listed([promise.successor for promise in contract.successors])
    what = f"Move the models to {successors}" if successors else "Edit the models"
    file, command = None, ""
    if plan.remedy:
        file = paths.folder / plan.remedy
        git = "git" if paths.project == paths.here else f"git -C {paths.typed(paths.project)}"
        command = f"{git} apply {paths.typed(file, paths.project)}"
        what += " with the patch" + (", and by hand at these lines" if plan.by_hand else "")
    elif plan.by_hand:
        what += " by hand at these lines, for which no edit could be written"
    with_retire = bool(plan.remedy and not plan.expand)
    what += (
        ". Deploy that together with the retire step." if with_retire else ". Deploy that, and let dbt run."
    )
    if plan.proven and plan.moved_reports is not None:
        what += " The numbers then change." if plan.moved_reports else " The numbers stay."
    yield PlanStep(
        "readers",
        listed(sorted({party.team for party in contract.reports})),
        what,
        None if with_retire else contract.ends_on,
        contract.ends_on if with_retire else None,
        file,
        command,
        plan.by_hand,
        progress.moved,
    )


def _retiring(contract: Contract, plan: Plan, progress: Progress, paths: PlanPaths) -> PlanStep:
    does = f"drops {listed([p.subject for p in contract.successors])}" if plan.expand else "is the migration"
    command = paths.copy(plan.retire, paths.retire) if paths.retire and not paths.retire_placed else ""
    if command and paths.retire and paths.retire_after:
        parent = re.sub(r"([\\/&])", r"\\\1", repr(paths.retire_after))
        edit = shlex.quote(f"s/^down_revision = .*/down_revision = {parent}/".replace("'", '"'))
        command = f"sed {edit} {paths.typed(paths.folder / plan.retire)} > {paths.typed(paths.retire)}"
    what = (
        "Deploy the retire step"
        if paths.retire_placed
        else "Add the retire step to the migrations and deploy it"
    )
    return PlanStep(
        "retire",
        contract.owner,
        f"{what}. It {does}.",
        contract.deadline,
        contract.ends_on,
        paths.folder / plan.retire,
        command,
        done=progress.retired,
    )


def _mending_stored_rows(
    contract: Contract, plan: Plan, progress: Progress, paths: PlanPaths
) -> Iterator[PlanStep]:
    """No command is given: these write to the warehouse, so a person reads the file first."""
    when = "Between the retire step and dbt's next run,"
    step = PlanStep(
        "convert", contract.owner, "", not_before=contract.ends_on, done=progress.stored_rows_mended
    )
    if plan.convert:
        what = f"{when} convert the stored rows once, with this SQL."
        yield replace(step, what=what, file=paths.folder / plan.convert)
    if plan.refresh:
        what = f"{when} fully refresh the models that this file names. It says what that loses."
        yield replace(step, kind="refresh", what=what, file=paths.folder / plan.refresh)


def _sign(contract: Contract, team: str, paths: PlanPaths, *flags: str) -> str:
    return paths.court("sign", shlex.quote(contract.name), "--team", shlex.quote(team), "--by NAME", *flags)
