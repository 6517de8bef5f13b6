"""How each reference must be written to mean the same column once some input columns have new names."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from sqlglot import exp
from sqlglot.tokenizer_core import TokenType

from contract_court.lineage.binding import Binding, JoinKey, Pairing, Reference, UsingJoin
from contract_court.lineage.scope import TODAY, UNKNOWN, Field, Match, Naming, Origin, Scan
from contract_court.lineage.text import Parsed, Splice, UnsureError, span, spell

_FOR_TABLES_ONLY = ("when", "version", "system_time", "changes", "only", "partition", "hints")


@dataclass(frozen=True)
class Respelling:
    """`texts` gives a reference's new text up to and including its column.

    The `stuck` columns have a use that no spelling can carry over. While there are any, the rest is void.
    """

    texts: Mapping[Reference, str]
    joins: tuple[Splice, ...]
    stuck: frozenset[Origin]
    naming: Naming


def respell(binding: Binding, names: Mapping[Origin, str]) -> Respelling:
    parsed, displaced = binding.parsed, _displaced(binding, names)
    naming = Naming({**names, **dict.fromkeys(displaced, "")})
    stuck = {o for o in names if o in binding.exposed or o.name.lower() in parsed.stray_arguments}
    stuck.update(displaced.intersection(binding.join_keys))
    for pairing in binding.pairings:
        stuck |= _unpaired(pairing, naming)
    for fields in binding.tables:
        stuck |= _colliding(fields, naming)

    joins: list[Splice] = []
    for group in _by_select(binding.using_joins):
        sides = frozenset(side for join in group for key in join.keys for side in (key.left, key.right))
        if all(_still_joins(join, key, naming) for join in group for key in join.keys):
            joins += [splice for join in group for splice in _renamed_keys(join, naming, parsed)]
        elif _can_use_on(group, sides, binding):
            joins += [_as_on(join, naming, parsed) for join in group]
            naming = replace(naming, revealed=naming.revealed | sides)
        else:
            for join in group:
                stuck |= naming.renamed(join.left.star().fields + join.right.star().fields)

    texts = {}
    for reference in _at_stake(binding.references, naming, displaced):
        text = _spelling(reference, naming, parsed)
        if text is None:
            stuck |= _to_blame(reference, naming)
        elif naming.renamed(reference.match.fields) or text != _written(reference, parsed):
            texts[reference] = text
    return Respelling(texts, tuple(joins), frozenset(stuck), naming)


def substitute(reference: Reference, text: str, parsed: Parsed) -> Splice:
    """Put `text` in the reference's place, under the old name if the reference gave a column its name."""
    name = parsed.text(reference.identifier)
    if reference.role == "output" and text != name and not text.endswith(f".{name}"):
        # `select A` takes the column's own spelling, and an alias would not.
        own = reference.match.fields[0].name
        text += f" as {name if own == reference.identifier.name else spell(own, parsed.dialect)}"
    return Splice(*span(reference.parts[0], reference.identifier), text)


def serve_through(scan: Scan, select_list: Iterable[str], binding: Binding) -> list[Splice]:
    """Two insertions that put a subquery around one mention of an input."""
    table, parsed = scan.table, binding.parsed
    if not table.alias and any(c.db and c.table == table.name for c in parsed.tree.find_all(exp.Column)):
        raise UnsureError(f"a subquery cannot answer to the full name of {table.name}")
    start, end = span(table.parts[0], table.parts[-1])
    # sqlglot's offsets fall short of some names, such as BigQuery's unquoted my-project.sales.orders.
    if re.sub(r'["`]', "", parsed.sql[start:end]) != ".".join(part.name for part in table.parts):
        raise UnsureError(f"{table.name} cannot be found in the text")
    if any(table.args.get(key) for key in _FOR_TABLES_ONLY):
        raise UnsureError(f"{table.name} has a clause that a subquery cannot take")
    alias = "" if table.alias else f" as {_qualifier(table.this, parsed)}"
    return [Splice(start, start, f"(select {', '.join(select_list)} from "), Splice(end, end, f"){alias}")]


def _displaced(binding: Binding, names: Mapping[Origin, str]) -> set[Origin]:
    """Columns whose name a renamed one takes over. They are no rivals for it, and their readers stay put."""
    taken = {(origin.scan, name.lower()) for origin, name in names.items()}
    return {
        origin
        for scan, origins in binding.scans.items()
        for origin in origins
        if origin not in names and (scan, origin.name.lower()) in taken
    }


def _at_stake(references: Iterable[Reference], naming: Naming, displaced: set[Origin]) -> list[Reference]:
    """The references that use a name which is given up, taken, or no longer merged by a join."""
    names = {name.lower() for origin, new in naming.names.items() for name in (origin.name, new)}
    names |= {field.name.lower() for field in naming.revealed}
    return [
        reference
        for reference in references
        if any(part.name.lower() in names for part in reference.parts)
        and displaced.isdisjoint(reference.origins)
    ]


def _written(reference: Reference, parsed: Parsed) -> str:
    return parsed.text(reference.parts[0], reference.identifier)


def _spelling(reference: Reference, naming: Naming, parsed: Parsed) -> str | None:
    """The nearest spelling that finds the same columns as before: the bare name, else a qualified one."""
    match, scope = reference.match, reference.scope
    parts = [part.name.lower() for part in reference.parts]
    text = _written(reference, parsed)
    if naming.renamed(match.fields):
        new = naming.of(match.fields[0])
        if reference.role == "fixed" or any(naming.of(field) != new for field in match.fields):
            return None
        parts[match.part] = new.lower()
        text = text.removesuffix(parsed.text(reference.identifier)) + spell(new, parsed.dialect)
    if scope.lookup(parts, naming) == match:
        return text
    if reference.role in ("value", "output") and match.part == 0 and len(match.fields) == 1:
        table = match.fields[0].qualifier
        if table and scope.lookup([table.name.lower(), *parts], naming) == Match(match.fields, 1):
            return f"{_qualifier(table, parsed)}.{text}"
    return None


def _to_blame(reference: Reference, naming: Naming) -> set[Origin]:
    """The renamed columns that the reference means, or else those that have taken one of its names."""
    parts = {part.name.lower() for part in reference.parts}
    rivals = {origin for origin, new in naming.names.items() if new.lower() in parts}
    return naming.renamed(reference.match.fields) or rivals or set(naming.names)


def _qualifier(table: exp.Identifier, parsed: Parsed) -> str:
    # Not its text: BigQuery writes all three parts of a name within one pair of quotes.
    return table.sql(parsed.dialect, comments=False)


def _unpaired(pairing: Pairing, naming: Naming) -> set[Origin]:
    def pairs(under: Naming) -> set[tuple[Field, Field]]:
        partners = {under.of(field).lower(): field for field in pairing.right}
        return {(f, partners[name]) for f in pairing.left if (name := under.of(f).lower()) in partners}

    return naming.renamed(field for pair in pairs(TODAY) ^ pairs(naming) for field in pair)


def _colliding(fields: Sequence[Field], naming: Naming) -> set[Origin]:
    if not naming.renamed(fields):
        return set()
    counts = Counter(naming.of(field).lower() for field in fields)
    return naming.renamed(f for f in fields if naming.of(f) and counts[naming.of(f).lower()] > 1)


def _by_select(joins: Iterable[UsingJoin]) -> Iterable[list[UsingJoin]]:
    """A later USING may rely on the key that an earlier one merged, so they change together."""
    groups = defaultdict(list)
    for join in joins:
        groups[id(join.node.parent_select)].append(join)
    return groups.values()


def _still_joins(join: UsingJoin, key: JoinKey, naming: Naming) -> bool:
    if UNKNOWN in (key.left, key.right):
        return not naming.renamed([key.left, key.right])
    name = [naming.of(key.left).lower()]
    found = join.left.lookup(name, naming).fields + join.right.lookup(name, naming).fields
    return found == (key.left, key.right)


def _renamed_keys(join: UsingJoin, naming: Naming, parsed: Parsed) -> list[Splice]:
    return [
        Splice(*span(key.identifier), spell(naming.of(key.left), parsed.dialect))
        for key in join.keys
        if naming.renamed([key.left])
    ]


def _can_use_on(group: list[UsingJoin], sides: Iterable[Field], binding: Binding) -> bool:
    sources = {id(source): source for join in group for source in join.left.sources + join.right.sources}
    names = Counter(source.path[-1] for source in sources.values() if source.path)
    return all(side.qualifier and names[side.qualifier.name.lower()] == 1 for side in sides) and all(
        isinstance(join.node.parent, exp.Select)
        and id(join.node.parent) not in binding.merging
        and join.node.method != "ASOF"  # its last key is an inequality
        for join in group
    )


def _as_on(join: UsingJoin, naming: Naming, parsed: Parsed) -> Splice:
    def qualified(field: Field) -> str:
        assert field.qualifier is not None
        return f"{_qualifier(field.qualifier, parsed)}.{spell(naming.of(field), parsed.dialect)}"

    using = parsed.neighbour(join.keys[0].identifier, -2)
    bracket = parsed.neighbour(join.keys[-1].identifier, 1)
    if (using.token_type, bracket.token_type) != (TokenType.USING, TokenType.R_PAREN):
        raise UnsureError("USING is not written as a list in brackets")
    condition = " and ".join(f"{qualified(key.left)} = {qualified(key.right)}" for key in join.keys)
    return Splice(using.start, bracket.end + 1, f"on {condition}")
