"""Which earlier pending changes a change needs before it can be applied.

Only a rehearsal shows whether changes apply. Their words just say which rehearsals to try first, so that a
change costs a few of them however many are pending.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from contract_court.errors import CourtError
from contract_court.migrations.change import Change

_WORD = re.compile(r"[^\W\d]\w*")
_KINDS = "column|constraint|table|materialized|view|index|type|domain|function|trigger|sequence|schema"
_MADE = re.compile(r"\b(?:create|add)\b[^;(]*")
_REMOVED = re.compile(
    r"\b(\w++)\W++rename\s+to\b"
    rf"|\b(?:drop|rename)\W+(?:(?:{_KINDS}|if|exists)\W+)*+(?!(?:not|default)\b)(?:\w+\W?\.\W?)*(\w+)"
)


class Prerequisites:
    """What it learns about one change serves for the later ones. A change is known by its place in the order.

    Args:
        pending: The pending files, in the order in which they would run.
        read: Gives what remains to be run of one.
        applies: Rehearses changes in a row, and says whether they could be applied.
    """

    def __init__(
        self,
        pending: Sequence[Path],
        read: Callable[[Path], Change],
        applies: Callable[[Sequence[Change]], bool],
    ) -> None:
        self._pending = pending
        self._places = {path.resolve(): place for place, path in enumerate(pending)}
        self._read = read
        self._rehearse = applies
        self._changes: dict[int, Change] = {}
        self._words: dict[int, set[str]] = {}
        self._removed: dict[int, set[str]] = {}
        self._needs: dict[int, list[int]] = {}
        # Of the files before `_sorted_out`, these apply in a row. The others fail or can't be read.
        self._runnable: list[int] = []
        self._sorted_out = 0

    def needed_first(self, change: Change) -> list[Change]:
        """As few of the earlier changes as let this one apply; none if they don't help.

        The change has been seen to fail alone. Where either of two would do, the earlier is taken.
        """
        place = self._places.get(change.path.resolve(), len(self._pending))
        if place == 0:
            return []
        self._sort_out(min(place + 1, len(self._pending)))
        earlier = [each for each in self._runnable if each < place]

        answers: dict[tuple[int, ...], bool] = {(): False}

        def applies(places: Sequence[int]) -> bool:
            if (key := tuple(places)) not in answers:
                answers[key] = self._rehearse([*self._at(places), change])
            return answers[key]

        is_as_filed = self._changes.get(place) == change
        if not earlier or not (place in self._runnable if is_as_filed else applies(earlier)):
            return []
        words = set(_WORD.findall(_text(change)))
        likely = self._likely(words, earlier)
        # Leaving out the last is the next thing to try in any case, and may settle this too.
        is_enough = likely == earlier or applies(likely[:-1]) or applies(likely)
        needed = self._fewest(likely if is_enough else earlier, applies)
        if self._may_mean_a_namesake(words, needed, earlier):
            needed = earlier
            for each in reversed(earlier):
                if applies(fewer := [other for other in needed if other != each]):
                    needed = fewer
        if is_as_filed:
            self._needs[place] = needed
        return self._at(needed)

    def _at(self, places: Sequence[int]) -> list[Change]:
        return [self._changes[place] for place in places]

    def _sort_out(self, end: int) -> None:
        """Learn which files before `end` apply. A caller that comes back will want later ones too."""
        start = self._sorted_out
        if end <= start:
            return
        ahead = min(2 * start, len(self._pending))
        if end < ahead:
            # What is wrong with a later file is no matter of this one's.
            with suppress(CourtError):
                self._runnable += self._applying(self._runnable, self._readable(start, ahead))
                self._sorted_out = ahead
                return
        self._runnable += self._applying(self._runnable, self._readable(start, end))
        self._sorted_out = end

    def _readable(self, start: int, end: int) -> list[int]:
        for place in range(start, end):
            with suppress(CourtError):
                self._changes[place] = self._read(self._pending[place])
                text = _text(self._changes[place])
                self._words[place], self._removed[place] = set(_WORD.findall(text)), set(_removed_names(text))
        return [place for place in range(start, end) if place in self._changes]

    def _applying(self, first: list[int], places: list[int]) -> list[int]:
        """Those of the places that apply, in a row and after `first`."""
        if not places or self._rehearse(self._at([*first, *places])):
            return places
        if len(places) == 1:
            return []
        half = len(places) // 2
        found = self._applying(first, places[:half])
        return [*found, *self._applying([*first, *found], places[half:])]

    def _likely(self, words: set[str], earlier: Sequence[int]) -> list[int]:
        """The first change to use each of the words, as that one may bring the name in, and what it needs."""
        likely: set[int] = set()
        for place in earlier:
            if not words.isdisjoint(self._words[place]):
                words = words - self._words[place]
                likely.update((place, *self._needs.get(place, ())))
        return sorted(likely)

    def _fewest(self, enough: list[int], applies: Callable[[Sequence[int]], bool]) -> list[int]:
        """Leave out changes from the last backwards, in strides that double as long as the rest applies."""
        rest, kept, stride = enough, list[int](), 1
        while rest:
            if applies([*rest[:-stride], *kept]):
                rest, stride = rest[:-stride], 2 * stride
            elif (stride := min(stride, len(rest))) > 1:
                stride //= 2
            else:
                rest, kept = rest[:-1], [rest[-1], *kept]
                inherited = self._needs.get(kept[0])
                if inherited and (inherited == rest or applies([*inherited, *kept])):
                    return [*inherited, *kept]
        return kept

    def _may_mean_a_namesake(self, words: set[str], needed: Sequence[int], earlier: Sequence[int]) -> bool:
        """Whether a change that was left out removes a name which is used after it.

        The name was then made again, and only leaving changes out one by one keeps the right maker.
        """
        kept, used = set(needed), set(words)
        for place in reversed(earlier):
            if place in kept:
                used |= self._words[place]
            elif not used.isdisjoint(self._removed[place]):
                return True
        return False


def _text(change: Change) -> str:
    return "\n;".join(change.texts).lower()


def _removed_names(text: str) -> Iterator[str]:
    """Those that are dropped or renamed, less those that the same file goes on to create again."""
    made = {word: found.start() for found in _MADE.finditer(text) for word in _WORD.findall(found[0])}
    for found in _REMOVED.finditer(text):
        if made.get(name := found[1] or found[2], -1) < found.start():
            yield name
