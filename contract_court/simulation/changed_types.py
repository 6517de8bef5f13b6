"""The casts to a stored type that a migration replaces or removes. The sandbox keeps the old type."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence

from contract_court.blind_spots import BlindSpot, BlindSpotKind
from contract_court.migrations.change import Change, Untranslated
from contract_court.project.graph import Project
from contract_court.simulation.function_calls import all_sql, calls, cast_to
from contract_court.sql.lexer import code_only

_CHANGES_A_TYPE = re.compile(
    r"""(?x) \s* (?:drop|create\s+or\s+replace|alter(?=.*\brename\b)) \s+ (?:type|domain) \s+
        (?:if\s+exists\s+)? ([\w$".]+ (?:\s*,\s*[\w$".]+)*)""",
    re.DOTALL,
)


def changed_casts(
    changes: Sequence[Change], project: Project, views: Iterable[str], functions: Mapping[str, str]
) -> Iterator[Untranslated]:
    """One for each such type that is cast to. `views` and `functions` are the texts of the source's own."""
    statements = (code_only(each.text, change.dialect) for change in changes for each in change.up)
    found = filter(None, (_CHANGES_A_TYPE.match(sql.lower()) for sql in statements))
    names = {name.rpartition(".")[2].strip().strip('"') for match in found for name in match[1].split(",")}
    if not names:
        return
    texts = [*map(all_sql, project.models.values()), *project.preamble, *views]
    texts += [*(test.sql for test in project.tests), *(test.text for test in project.unrun_tests)]
    for name in sorted(names):
        callers = _with_stored_callers(cast_to(name), functions)
        if any(calls(text, caller) for caller in callers for text in texts):
            reason = f"The migration drops or redefines the type {name}, and casts to it were not run anew."
            spot = BlindSpot(BlindSpotKind.TYPE, name, reason, "Check those casts by hand.")
            yield Untranslated(spot, functions=callers)


def _with_stored_callers(cast: str, functions: Mapping[str, str]) -> frozenset[str]:
    found = more = frozenset({cast})
    while more:
        more = (
            frozenset(name for name, body in functions.items() if any(calls(body, f) for f in more)) - found
        )
        found |= more
    return found
