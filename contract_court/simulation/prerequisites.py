"""Which earlier pending changes a change needs before it can be applied."""

from collections.abc import Callable, Sequence

from contract_court.migrations.change import Change


def needed_first(
    change: Change, earlier: Sequence[Change], applies: Callable[[Sequence[Change]], bool]
) -> list[Change]:
    """As few of the earlier changes as let this one apply; none if they don't help."""
    needed: list[Change] = []
    for candidate in earlier:
        if applies([*needed, candidate]):
            needed.append(candidate)
    if not needed or not applies([*needed, change]):
        return []
    for candidate in reversed(list(needed)):
        fewer = [other for other in needed if other is not candidate]
        if fewer and applies([*fewer, change]):
            needed = fewer
    return needed
