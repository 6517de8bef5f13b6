"""The judgements that are about no single change: on a sequence, and on the contracts folder itself."""

from collections.abc import Sequence
from dataclasses import replace

from contract_court.contracts.format.store import ContractFolder
from contract_court.contracts.results import Judgement, Rule, Violation

SEQUENCE = "all together"
MODEL_EDITS = "edits to the models"
CONTRACTS = "contracts"


def on_contracts(
    folder: ContractFolder, violations: Sequence[Violation] = (), warnings: Sequence[str] = ()
) -> list[Judgement]:
    """An unreadable contract blocks everything, because nobody can tell which columns it protects.

    An unreadable waiver only fails to permit something, so it is a warning.
    """
    unreadable = [
        Violation(
            Rule.INVALID_CONTRACT,
            f"The contract {error.file} can't be read: {error.cause}",
            error.remedy,
            file=str(error.file),
            line=error.line,
            bad_input=True,
        )
        for error in folder.unreadable
    ]
    found = (*unreadable, *violations)
    said = (*warnings, *(f"A waiver is ignored. {error}" for error in folder.damaged_waivers))
    return [Judgement(CONTRACTS, violations=found, warnings=said)] if found or said else []


def without_repeats(whole: Judgement, parts: Sequence[Judgement]) -> Judgement:
    """The sequence's judgement, less the violations that its parts have already."""
    said = {fact for part in parts for violation in part.violations for fact in _facts(violation)}
    return replace(whole, violations=tuple(v for v in whole.violations if not _facts(v) <= said))


def _facts(violation: Violation) -> set[tuple[object, ...]]:
    spot = violation.blind_spot
    cause = (spot.kind, spot.subject) if spot else None
    names = violation.reports or [violation.message]
    return {(violation.rule, violation.contract, cause, name) for name in names}
