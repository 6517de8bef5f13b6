"""Which effects are to blame when a model breaks or changes.

The simulation blames every effect that reaches a model. That takes in harmless ones that merely pass
through the same staging model, so whatever clears one of them is weighed here.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace

from contract_court.simulation.results import Effect, EffectKind, Finding, Measurement, Outcome, Status

_RENAMES = (EffectKind.RENAMED, EffectKind.TABLE_RENAMED)


def causes(finding: Finding, measurement: Measurement) -> list[Effect]:
    """The effects that break a model or change it."""
    return _blamed(finding, measurement, (Status.BROKEN, Status.CHANGED))


def movers(finding: Finding, measurement: Measurement) -> list[Effect]:
    """The effects that change a model's results, which are the ones that need consent."""
    return _blamed(finding, measurement, (Status.CHANGED,))


def is_edited(finding: Finding, measurement: Measurement) -> bool:
    """Whether an edit to a model affects this one, apart from any effect. That cause is the model's name."""
    return not set(finding.causes).isdisjoint(other.name for other in measurement.findings)


def harmful(measurement: Measurement) -> list[Effect]:
    """The effects that affect a report, which are the ones that need a contract."""
    blamed = {effect for report in measurement.affected_reports for effect in causes(report, measurement)}
    return [effect for effect in measurement.effects if effect in blamed]


def adds_no_harm(whole: Measurement, earlier: Measurement) -> bool:
    """Whether each report fares as it does with the earlier changes alone, and through their effects."""

    def fates(measurement: Measurement) -> dict[str, object]:
        return {report.id: list(map(_movement, report.outcomes)) for report in measurement.affected_reports}

    blamed = {effect.subject for effect in harmful(whole) if effect.kind is not EffectKind.ADDED}
    return fates(whole) == fates(earlier) and blamed <= _carried_out(earlier, whole)


def narrowed(whole: Measurement, parts: Sequence[Measurement]) -> Measurement:
    """Each model's causes, less those that left it unchanged in a measurement of part of the change."""
    by_id = [{finding.id: finding for finding in part.findings} for part in parts]
    carried = [_carried_out(part, whole) for part in parts]
    keeping = {effect.subject for effect in whole.effects} - {
        effect.subject for effect in whole.effects if not _keeps_values(effect)
    }

    def narrow(finding: Finding, pass_: str) -> Outcome:
        outcome: Outcome = getattr(finding, pass_)
        others = [findings[finding.id] for findings in by_id]
        alone = [getattr(other, pass_) for other in others]
        # Where the next run equals the broken pass, that one outcome stands for both.
        passes = [pass_, "on_next_run"] if pass_ == "broken_pass" and not finding.next_run else [pass_]
        cleared = {
            subject
            for subjects, other in zip(carried, others, strict=True)
            if all(getattr(other, each).status is Status.UNCHANGED for each in passes)
            for subject in subjects
        }
        # New values that are harmless alone can still add to what another effect moves.
        if outcome.status is Status.CHANGED and _movement(outcome) not in map(_movement, alone):
            cleared &= keeping
        rest = tuple(cause for cause in outcome.causes if cause not in cleared)
        return replace(outcome, causes=rest or outcome.causes)

    findings = [
        replace(
            finding,
            broken_pass=narrow(finding, "broken_pass"),
            patched_pass=narrow(finding, "patched_pass"),
            next_run=narrow(finding, "on_next_run") if finding.next_run else None,
        )
        for finding in whole.findings
    ]
    return replace(whole, findings=tuple(findings))


def _blamed(finding: Finding, measurement: Measurement, statuses: Collection[Status]) -> list[Effect]:
    """The effects behind a model's outcomes of these statuses. An added column counts only if alone."""
    subjects = {cause for each in finding.outcomes if each.status in statuses for cause in each.causes}
    reaching = [effect for effect in measurement.effects if effect.subject in subjects]
    if not reaching and not is_edited(finding, measurement):
        reaching = list(measurement.effects)
    if finding.patched_pass.status is Status.UNCHANGED:
        # The patched pass bore every effect but the new names, and came to no harm.
        renamed = {effect.subject for effect in reaching if effect.kind in _RENAMES}
        # It was a rebuild, so it clears nothing that does harm in the next run.
        later = finding.next_run.causes if finding.next_run and finding.next_run.status in statuses else ()
        if renamed:
            reaching = [effect for effect in reaching if effect.subject in {*renamed, *later}]
    return [effect for effect in reaching if effect.kind is not EffectKind.ADDED] or reaching


def _keeps_values(effect: Effect) -> bool:
    return effect.kind in (*_RENAMES, EffectKind.RETYPED) and effect.lossless


def _carried_out(part: Measurement, whole: Measurement) -> set[str]:
    """The subjects to which the part does all that the whole does."""
    some, every = ({replace(effect, expression=None) for effect in each.effects} for each in (part, whole))
    return {effect.subject for effect in some} - {effect.subject for effect in some ^ every}


def _movement(outcome: Outcome) -> object:
    diff = outcome.diff
    return outcome.status, diff and (diff.rows_after, diff.columns, diff.missing)
