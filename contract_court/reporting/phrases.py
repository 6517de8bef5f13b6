"""Numbers and lists as a person would write them."""

import math
from collections.abc import Sequence

from contract_court.negotiation import terms


def number(value: float, places: int = 2) -> str:
    """`108,000`, `16.72`, `0.00042`: grouped, with no trailing zeros and never rounded away to nothing."""
    if not math.isfinite(value) or abs(value) >= 1e18 or 0 < abs(value) < 1e-6:
        return f"{value:.{places + 2}g}"
    if 0 < abs(value) < 1:
        places -= math.floor(math.log10(abs(value)))
    text = f"{value + 0:,.{places}f}"
    return text.rstrip("0").rstrip(".") if "." in text else text


def number_pair(before: float, after: float) -> tuple[str, str]:
    """Both numbers, with as many places as it takes to see that they differ."""
    for places in range(2, 10):
        if number(before, places) != number(after, places):
            return number(before, places), number(after, places)
    return number(before), number(after)


def percent(share: float) -> str:
    return f"{number(float(f'{share * 100:.2g}'))}%"


def ratio_words(ratio: float) -> str:
    """`100 times lower`, `twice as high`, `0.4% higher`. Empty where a comparison of sizes would mislead."""
    if not math.isfinite(ratio) or ratio <= 0 or ratio == 1:
        return ""
    direction = "higher" if ratio > 1 else "lower"
    times = float(f"{max(ratio, 1 / ratio):.3g}")
    if times == 2:
        return f"{'twice' if ratio > 1 else 'half'} as high"
    if times > 2:
        return f"{number(times)} times {direction}"
    return f"{percent(abs(ratio - 1))} {direction}"


def count(amount: int, noun: str, plural: str = "") -> str:
    return f"{amount:,} {noun if amount == 1 else plural or noun + 's'}"


def agreeing(amount: int, singular: str, plural: str) -> str:
    """The form of a verb or pronoun that goes with this many subjects."""
    return singular if amount == 1 else plural


def listed(items: Sequence[str], most: int = 6) -> str:
    """`a, b and c`, or `a, b and 40 more`."""
    if len(items) > most:
        items = [*items[: most - 1], f"{len(items) - most + 1:,} more"]
    return terms.listed(items)


def shortened(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[: most - 3]}..."


def sentence(text: str) -> str:
    text = text.strip()
    return text if not text or text.endswith((".", "?", "!")) else f"{text}."
