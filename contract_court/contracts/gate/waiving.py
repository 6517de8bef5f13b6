"""Which waivers count for the files at hand, and which violations they clear."""

import shlex
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

from contract_court.blind_spots import BlindSpot
from contract_court.contracts.format.waiver import WaivedSpot, Waiver
from contract_court.contracts.gate.unchecked import violation_of
from contract_court.contracts.results import Judgement, Violation


@dataclass(frozen=True)
class JudgedFile:
    """A file before the gate.

    Attributes:
        change: Its name as a migration.
        file: Its path in the project.
        content: The digest of its content.
        is_copy: Whether another migration has the same content. A waiver follows a file that is renamed,
            but a copy would run the statements a second time.
    """

    change: str
    file: str
    content: str
    is_copy: bool = False


def with_waivers(
    judgement: Judgement,
    waivers: Sequence[Waiver],
    files: Sequence[JudgedFile],
    unwaived_parts: Collection[BlindSpot] = (),
) -> Judgement:
    """The judgement less the blind spots that were waived, with the command that would waive the rest.

    Args:
        judgement: The gate's answer on `files`, taken together.
        waivers: All that count.
        files: The files that were judged. With none, nothing can be waived.
        unwaived_parts: The blind spots that are still open in one of the files alone. Another file's
            waiver doesn't clear them.
    """
    valid = [(waiver, file) for waiver in waivers for file in files if _is_for(waiver, file, files)]
    still_open = {(spot.kind, spot.subject) for spot in unwaived_parts}
    violations: list[Violation] = []
    used: list[Waiver] = []
    for violation in judgement.violations:
        spot = violation.blind_spot
        if spot is None or not files:
            violations.append(violation)
            continue
        found = [
            (waiver, waived)
            for waiver, file in valid
            if waiver.together_with or (spot.kind, spot.subject) not in still_open
            for waived in waiver.blind_spots
            if _is_same_spot(waived, spot, waiver, file)
        ]
        used += [waiver for waiver, _ in found]
        rest = tuple(name for name in spot.reports if not any(name in each.reports for _, each in found))
        if rest or not found:
            remaining = violation_of(replace(spot, reports=rest)) if found else violation
            violations.append(_with_command(remaining, files))
    is_open = any(violation.blind_spot for violation in violations)
    warnings = _why_not_waived(waivers, files) if is_open else ()
    return replace(
        judgement,
        violations=tuple(violations),
        warnings=(*judgement.warnings, *dict.fromkeys(warnings)),
        waivers=tuple(dict.fromkeys(used)),
    )


def open_blind_spots(judgement: Judgement) -> list[BlindSpot]:
    """Those that a waiver could clear and none has, each with the reports that it still blocks."""
    return [violation.blind_spot for violation in judgement.violations if violation.blind_spot]


def _is_for(waiver: Waiver, file: JudgedFile, files: Sequence[JudgedFile]) -> bool:
    if waiver.content != file.content or (file.is_copy and waiver.change != file.change):
        return False
    others = {other.content for other in files if other is not file}
    return not waiver.together_with or others <= set(waiver.together_with)


def _is_same_spot(waived: WaivedSpot, spot: BlindSpot, waiver: Waiver, file: JudgedFile) -> bool:
    """A blind spot with no reports is a whole file, which is more than one step of it."""
    subjects = (waived.subject, waived.subject.replace(waiver.file, file.file))
    return (
        waived.kind == spot.kind and spot.subject in subjects and bool(waived.reports) == bool(spot.reports)
    )


def _with_command(violation: Violation, files: Sequence[JudgedFile]) -> Violation:
    file = next((each for each in files if each.file == violation.subject), files[-1])
    command = f"contract-court rule {shlex.quote(file.file)} --waive --by NAME --reason TEXT"
    advice = f"To take the risk{' instead' if violation.remedy else ''}, a person can run: {command}"
    return replace(violation, remedy=f"{violation.remedy} {advice}".strip())


def _why_not_waived(waivers: Sequence[Waiver], files: Sequence[JudgedFile]) -> Iterator[str]:
    for file in files:
        own = [waiver for waiver in waivers if waiver.change == file.change]
        if not own:
            continue
        latest = max(reversed(own), key=lambda waiver: (waiver.content == file.content, waiver.signed_on))
        given = f"The waiver that {latest.by} gave on {latest.signed_on}"
        if latest.content != file.content:
            yield f"{given} is void: {file.file} has been edited since."
        elif not _is_for(latest, file, files):
            yield f"{given} for {file.file} is void: a file that is judged with it is new or edited."
        elif len(files) == 1:
            yield f"{given} for {file.file} doesn't cover what has come to light since."
