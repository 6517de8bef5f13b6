"""Before and after, as the lengths of two bars."""

from dataclasses import dataclass

from contract_court.reporting.moves import Move


@dataclass(frozen=True)
class Bar:
    """`length` is a percentage of the longer bar. `total` is empty when values are left out."""

    side: str
    length: float
    total: str


def bars(move: Move) -> list[Bar]:
    """None where there is no pair of numbers, or where equal bars would suggest that nothing moved."""
    before, after = move.before, move.after
    if before is None and move.ratio is not None:
        before, after = 1.0, move.ratio
    if before is None or after is None or before == after:
        return []
    longest = max(abs(before), abs(after))
    sides = zip(("before", "after"), (before, after), move.totals, strict=True)
    return [Bar(side, round(100 * abs(value) / longest, 2), total) for side, value, total in sides]
