"""The tables that a migration takes out of a Postgres publication, from which a loader may read."""

import re
from collections.abc import Collection, Iterator, Sequence

from contract_court.landing.loaders import letters
from contract_court.landing.statements import StatementWords
from contract_court.sql.relations import Relation

_STATEMENT = re.compile(r"(create|alter|drop) publication (?:if exists )?(\S+) (.*)")
# Supabase's, which feeds its clients' subscriptions and no loader.
_REALTIME = "supabase_realtime"


def unpublished(
    statements: Sequence[StatementWords], tables: Collection[Relation]
) -> Iterator[tuple[str, frozenset[Relation]]]:
    """Each publication, with those of the tables that it may no longer publish in full."""
    lost: dict[str, set[Relation]] = {}
    for statement in statements:
        found = _STATEMENT.match("".join(f"{word.lower()} " for word in statement.spelt))
        if not found or found[2] == _REALTIME:
            continue
        verb, name, rest = found.groups()
        listed = _listed(rest, tables)
        # A column list, a row filter or the option `publish` leaves something out.
        whole = set() if re.search(r"(?<!with) \( |\bpublish =", rest) else listed
        if verb == "create" or rest.startswith("add "):
            lost[name] = lost.get(name, set()) - whole
        elif rest.startswith("drop "):
            lost[name] = lost.get(name, set()) | listed
        elif rest.startswith("set table"):
            lost[name] = set(tables) - whole
        elif not rest.startswith("owner "):
            lost[name] = set(tables)
    return ((name, frozenset(each)) for name, each in lost.items() if each)


def _listed(clause: str, tables: Collection[Relation]) -> set[Relation]:
    if clause.startswith("for all tables"):
        return set(tables)
    names = set(map(letters, clause.split()))
    schemas = set(map(letters, clause.partition("tables in schema")[2].split()))
    return {table for table in tables if letters(table.name) in names or letters(table.schema) in schemas}
