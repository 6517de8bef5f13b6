"""What a change did to the source tables, in words."""

from collections.abc import Iterable

from contract_court.reporting.phrases import count, listed, number
from contract_court.simulation.results import Effect, EffectKind, Measurement


def describe_change(measurement: Measurement) -> list[str]:
    """With a blind spot or a caution, a change did something even if it shows in no row or column."""
    unseen = measurement.blind_spots or measurement.cautions
    nothing = "No existing row or column was seen to change." if unseen else "No source table changes."
    return describe_effects(measurement.effects) or [nothing]


def describe_effects(effects: Iterable[Effect]) -> list[str]:
    """One sentence for each table or column."""
    by_subject: dict[str, list[str]] = {}
    for effect in effects:
        by_subject.setdefault(effect.subject, []).append(_effect_words(effect))
    return [f"{subject} is {listed(words)}" for subject, words in by_subject.items()]


def _effect_words(effect: Effect) -> str:
    rows = "rows" if effect.rows is None else count(effect.rows, "row")
    loss = "" if effect.lossless else " (the old values can't be had back)"
    match effect.kind:
        case EffectKind.ADDED:
            origin = f", filled from {effect.predecessor}" if effect.predecessor else ""
            return f"added{f' as {effect.new_type}' if effect.new_type else ''}{origin}"
        case EffectKind.RENAMED | EffectKind.TABLE_RENAMED:
            return f"renamed to {effect.new_name}"
        case EffectKind.DROPPED | EffectKind.TABLE_DROPPED:
            return "dropped"
        case EffectKind.RETYPED:
            return f"retyped from {effect.old_type} to {effect.new_type}"
        case EffectKind.RESCALED:
            return _scaling(effect.factor) + loss
        case EffectKind.REWRITTEN:
            return f"rewritten{'' if effect.rows is None else f' in {rows}'}{loss}"
        case EffectKind.ROWS_ADDED:
            return f"longer by {rows}"
        case EffectKind.ROWS_REMOVED:
            return f"shorter by {rows}"


def _scaling(factor: float | None) -> str:
    if factor is None:
        return "rescaled"
    if 0 < factor < 1 and (divisor := float(f"{1 / factor:.9g}")).is_integer():
        return f"divided by {number(divisor)}"
    return f"multiplied by {number(factor, 6)}"
