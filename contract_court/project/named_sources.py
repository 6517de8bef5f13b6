"""Sources that Jinja names only while it executes, as in a statement block. dbt records no edge for them."""

import re
from collections.abc import Iterable, Iterator
from itertools import permutations

from contract_court.project.nodes import Node
from contract_court.sql.relations import Relation

_ARGUMENTS = re.compile(r"\(([^(),]*,[^()]*)\)")
_QUOTED_WORD = re.compile(r"""['"]([\w -]+)['"]""")


class NamedSources:
    """A source is named by a call with both of its names, be it `source`, `get_relation` or a macro."""

    def __init__(self, sources: Iterable[Node]) -> None:
        self._by_names = {
            names: source.relation
            for source in sources
            for names in ((source.source_name, source.name), (source.relation.schema, source.relation.name))
        }
        self._words = {word for names in self._by_names for word in names}
        self._found: dict[str, list[Relation]] = {}

    def within(self, texts: Iterable[str]) -> Iterator[Relation]:
        for text in texts:
            if text not in self._found:
                self._found[text] = list(self._search(text))
            yield from self._found[text]

    def _search(self, text: str) -> Iterator[Relation]:
        for arguments in _ARGUMENTS.findall(text):
            words = [word for word in _QUOTED_WORD.findall(arguments) if word in self._words]
            yield from (self._by_names[pair] for pair in permutations(words, 2) if pair in self._by_names)
