"""How each reference must be written to mean the same column once some input columns have new names."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from sqlglot import exp
from sqlglot.tokenizer_core import TokenType

from contract_court.lineage.resolved import ColumnReference, JoinKey, PairedByName, ResolvedQuery, UsingJoin
from contract_court.lineage.scope import NO_RENAMES, UNKNOWN, Field, NameMatch, Origin, Renaming, TableScan
from contract_court.lineage.text import ParsedSql, Splice, UnresolvedError, span, spell

_FOR_TABLES_ONLY = ("when", "version", "system_time", "changes", "only", "partition", "hints")


@dataclass(frozen=True)
class Respelling:
    """`texts` gives a reference's new text up to and including its column.

    `unspellable` are the columns with a use that can't be renamed. If there are any, ignore the rest.
    """

    texts: Mapping[ColumnReference, str]
    joins: tuple[Splice, ...]
    unspellable: frozenset[Origin]
    renaming: Renaming


def respell(resolved: ResolvedQuery, names: Mapping[Origin, str]) -> Respelling:
    parsed, displaced = resolved.parsed, _displaced(resolved, names)
    renaming = Renaming({**names, **dict.fromkeys(displaced, "")})
    unspellable = {
        o for o in names if o in resolved.names_in_data or o.name.lower() in parsed.unparsed_arguments
    }
    unspellable.update(displaced.intersection(resolved.join_keys))
    for pairing in resolved.pairings:
        unspellable |= _unpaired(pairing, renaming)
    for fields in resolved.column_lists:
        unspellable |= _colliding(fields, renaming)

    joins: list[Splice] = []
    for group in _by_select(resolved.using_joins):
        sides = frozenset(side for join in group for key in join.keys for side in (key.left, key.right))
        if all(_still_joins(join, key, renaming) for join in group for key in join.keys):
            joins += [splice for join in group for splice in _renamed_keys(join, renaming, parsed)]
        elif _can_use_on(group, sides, resolved):
            joins += [_as_on(join, renaming, parsed) for join in group]
            renaming = replace(renaming, unmerged_keys=renaming.unmerged_keys | sides)
        else:
            for join in group:
                unspellable |= renaming.renamed(join.left.star().fields + join.right.star().fields)

    texts = {}
    for reference in _affected(resolved.references, renaming, displaced):
        text = _spelling(reference, renaming, parsed)
        if text is None:
            unspellable |= _renames_in_the_way(reference, renaming)
        elif renaming.renamed(reference.match.fields) or text != _written(reference, parsed):
            texts[reference] = text
    return Respelling(texts, tuple(joins), frozenset(unspellable), renaming)


def substitute(reference: ColumnReference, text: str, parsed: ParsedSql) -> Splice:
    """Put `text` in the reference's place, under the old name if the reference gave a column its name."""
    name = parsed.text(reference.identifier)
    if reference.role == "output" and text != name and not text.endswith(f".{name}"):
        # `select A` takes the column's own spelling, and an alias would not.
        own = reference.match.fields[0].name
        text += f" as {name if own == reference.identifier.name else spell(own, parsed.dialect)}"
    return Splice(*span(reference.parts[0], reference.identifier), text)


def wrap_in_subquery(scan: TableScan, select_list: Iterable[str], resolved: ResolvedQuery) -> list[Splice]:
    """Two insertions that put a subquery around one mention of an input."""
    table, parsed = scan.table, resolved.parsed
    if not table.alias and any(c.db and c.table == table.name for c in parsed.tree.find_all(exp.Column)):
        raise UnresolvedError(f"a subquery cannot answer to the full name of {table.name}")
    start, end = span(table.parts[0], table.parts[-1])
    # sqlglot's offsets fall short of some names, such as BigQuery's unquoted my-project.sales.orders.
    if re.sub(r'["`]', "", parsed.sql[start:end]) != ".".join(part.name for part in table.parts):
        raise UnresolvedError(f"{table.name} cannot be found in the text")
    if any(table.args.get(key) for key in _FOR_TABLES_ONLY):
        raise UnresolvedError(f"{table.name} has a clause that a subquery cannot take")
    alias = "" if table.alias else f" as {_qualifier(table.this, parsed)}"
    return [Splice(start, start, f"(select {', '.join(select_list)} from "), Splice(end, end, f"){alias}")]


def _displaced(resolved: ResolvedQuery, names: Mapping[Origin, str]) -> set[Origin]:
    """Columns whose name a renamed column takes. References to them are left as they are."""
    taken = {(origin.scan, name.lower()) for origin, name in names.items()}
    return {
        origin
        for scan, origins in resolved.scans.items()
        for origin in origins
        if origin not in names and (scan, origin.name.lower()) in taken
    }


def _affected(
    references: Iterable[ColumnReference], renaming: Renaming, displaced: set[Origin]
) -> list[ColumnReference]:
    """The references that use a name which is given up, taken, or no longer merged by a join."""
    names = {name.lower() for origin, new in renaming.names.items() for name in (origin.name, new)}
    names |= {field.name.lower() for field in renaming.unmerged_keys}
    return [
        reference
        for reference in references
        if any(part.name.lower() in names for part in reference.parts)
        and displaced.isdisjoint(reference.origins)
    ]


def _written(reference: ColumnReference, parsed: ParsedSql) -> str:
    return parsed.text(reference.parts[0], reference.identifier)


def _spelling(reference: ColumnReference, renaming: Renaming, parsed: ParsedSql) -> str | None:
    """The nearest spelling that finds the same columns as before: the bare name, else a qualified one."""
    match, scope = reference.match, reference.scope
    parts = [part.name.lower() for part in reference.parts]
    text = _written(reference, parsed)
    if renaming.renamed(match.fields):
        new = renaming.of(match.fields[0])
        if reference.role == "fixed" or any(renaming.of(field) != new for field in match.fields):
            return None
        parts[match.part] = new.lower()
        text = text.removesuffix(parsed.text(reference.identifier)) + spell(new, parsed.dialect)
    if scope.lookup(parts, renaming) == match:
        return text
    if reference.role in ("value", "output") and match.part == 0 and len(match.fields) == 1:
        table = match.fields[0].qualifier
        if table and scope.lookup([table.name.lower(), *parts], renaming) == NameMatch(match.fields, 1):
            return f"{_qualifier(table, parsed)}.{text}"
    return None


def _renames_in_the_way(reference: ColumnReference, renaming: Renaming) -> set[Origin]:
    """The renamed columns that the reference means, or else those that have taken one of its names."""
    parts = {part.name.lower() for part in reference.parts}
    rivals = {origin for origin, new in renaming.names.items() if new.lower() in parts}
    return renaming.renamed(reference.match.fields) or rivals or set(renaming.names)


def _qualifier(table: exp.Identifier, parsed: ParsedSql) -> str:
    # Not its text: BigQuery writes all three parts of a name within one pair of quotes.
    return table.sql(parsed.dialect, comments=False)


def _unpaired(pairing: PairedByName, renaming: Renaming) -> set[Origin]:
    def pairs(under: Renaming) -> set[tuple[Field, Field]]:
        partners = {under.of(field).lower(): field for field in pairing.right}
        return {(f, partners[name]) for f in pairing.left if (name := under.of(f).lower()) in partners}

    return renaming.renamed(field for pair in pairs(NO_RENAMES) ^ pairs(renaming) for field in pair)


def _colliding(fields: Sequence[Field], renaming: Renaming) -> set[Origin]:
    if not renaming.renamed(fields):
        return set()
    counts = Counter(renaming.of(field).lower() for field in fields)
    return renaming.renamed(f for f in fields if renaming.of(f) and counts[renaming.of(f).lower()] > 1)


def _by_select(joins: Iterable[UsingJoin]) -> Iterable[list[UsingJoin]]:
    """A later USING may rely on the key that an earlier one merged, so they change together."""
    groups = defaultdict(list)
    for join in joins:
        groups[id(join.node.parent_select)].append(join)
    return groups.values()


def _still_joins(join: UsingJoin, key: JoinKey, renaming: Renaming) -> bool:
    if UNKNOWN in (key.left, key.right):
        return not renaming.renamed([key.left, key.right])
    name = [renaming.of(key.left).lower()]
    found = join.left.lookup(name, renaming).fields + join.right.lookup(name, renaming).fields
    return found == (key.left, key.right)


def _renamed_keys(join: UsingJoin, renaming: Renaming, parsed: ParsedSql) -> list[Splice]:
    return [
        Splice(*span(key.identifier), spell(renaming.of(key.left), parsed.dialect))
        for key in join.keys
        if renaming.renamed([key.left])
    ]


def _can_use_on(group: list[UsingJoin], sides: Iterable[Field], resolved: ResolvedQuery) -> bool:
    from_items = {
        id(from_item): from_item
        for join in group
        for from_item in join.left.from_items + join.right.from_items
    }
    names = Counter(from_item.path[-1] for from_item in from_items.values() if from_item.path)
    return all(side.qualifier and names[side.qualifier.name.lower()] == 1 for side in sides) and all(
        isinstance(join.node.parent, exp.Select)
        and id(join.node.parent) not in resolved.selects_needing_using
        and join.node.method != "ASOF"  # its last key is an inequality
        for join in group
    )


def _as_on(join: UsingJoin, renaming: Renaming, parsed: ParsedSql) -> Splice:
    def qualified(field: Field) -> str:
        assert field.qualifier is not None
        return f"{_qualifier(field.qualifier, parsed)}.{spell(renaming.of(field), parsed.dialect)}"

    using = parsed.neighbour(join.keys[0].identifier, -2)
    bracket = parsed.neighbour(join.keys[-1].identifier, 1)
    if (using.token_type, bracket.token_type) != (TokenType.USING, TokenType.R_PAREN):
        raise UnresolvedError("USING is not written as a list in brackets")
    condition = " and ".join(f"{qualified(key.left)} = {qualified(key.right)}" for key in join.keys)
    return Splice(using.start, bracket.end + 1, f"on {condition}")
