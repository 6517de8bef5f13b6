"""What a script says about which new names continue which old ones. The sandbox observes the rest."""

from collections.abc import Iterator
from difflib import SequenceMatcher

from sqlglot import exp

from contract_court.migrations.change import Successor, Widening
from contract_court.migrations.translation.expressions import spell
from contract_court.migrations.translation.namespace import Namespace
from contract_court.migrations.translation.tracked import TrackedColumn, TrackedTable
from contract_court.sql.relations import Relation

_SIMILAR_NAMES = 0.5


def successors(names: Namespace) -> tuple[Successor, ...]:
    """At most one for each old column, and none for a column that the script leaves alone."""
    found = []
    for relation, table in _successor_tables(names).items():
        old_names = [column.name for column in names.source.columns(relation)]
        for old, column in _continuations(table, old_names):
            expression = column.derivation.expression
            found.append(Successor(relation, old, column.name, spell(expression) if expression else None))
    return tuple(found)


def table_renames(names: Namespace) -> dict[Relation, Relation]:
    return {old: table.relation for old, table in _successor_tables(names).items() if old != table.relation}


def widenings(names: Namespace) -> tuple[Widening, ...]:
    return tuple(
        Widening(table.relation, column.name, column.new_values, column.knows_old_values)
        for table in names.tracked
        for column in table.columns
        if column.new_values and table.origin
    )


def value_writes(names: Namespace) -> frozenset[tuple[Relation, str]]:
    """The old columns whose values a statement could set, or that another column replaces."""
    found = set()
    for relation, table in _successor_tables(names).items():
        old_names = [column.name for column in names.source.columns(relation)]
        continued = dict(_continuations(table, old_names))
        for old in old_names:
            column = next((c for c in table.columns if c.origin == old), None) or table.find(old)
            column = column or continued.get(old)
            if column and (column.rewritten if column.origin else not _is_copy(column, old)):
                found.add((relation, old))
    return frozenset(found)


def row_writes(names: Namespace) -> frozenset[Relation]:
    """The source's tables that could gain or lose rows, those that are made anew included."""
    return frozenset(
        relation
        for table in names.tracked
        for relation in (table.origin, table.relation)
        if relation is not None
        and relation in names.source.catalog
        and (table.gains_or_loses_rows or (relation != table.origin and relation == table.relation))
    )


def _is_copy(column: TrackedColumn, old: str) -> bool:
    value = column.derivation.expression
    while isinstance(value, exp.Cast):
        value = value.this.unnest()
    return isinstance(value, exp.Column) and value.name == old


def _successor_tables(names: Namespace) -> dict[Relation, TrackedTable]:
    """For each source table, the table that carries it on.

    Models go on reading the old name, so a table under that name wins. Then comes the table itself under
    a new name, and last a copy.
    """
    heirs: dict[Relation, TrackedTable] = {}
    for table in sorted(names.tracked, key=lambda table: (table.relation != table.source, not table.origin)):
        old = table.source
        if old and (old == table.relation or old not in names.relations):
            heirs.setdefault(old, table)
    return heirs


def _continuations(table: TrackedTable, old_names: list[str]) -> Iterator[tuple[str, TrackedColumn]]:
    gone = {old for old in old_names if not table.find(old)}
    heirs = {column: _parent(column, gone) for column in table.columns}
    paired = _added_in_place_of_dropped(table, {old for old in heirs.values() if old})
    for old in old_names:
        candidates = [column for column, parent in heirs.items() if parent == old and not _untouched(column)]
        # The old name comes first, as it is the one that models read; then the column itself, renamed.
        candidates.sort(key=lambda column: (column.name.lower() != old.lower(), column.origin != old))
        if column := next(iter(candidates), paired.get(old)):
            yield old, column


def _parent(column: TrackedColumn, gone: set[str]) -> str | None:
    """The one old column that this one continues, if it has such."""
    inputs = column.derivation.inputs
    if column.origin:
        return column.origin
    namesakes = {old for old in inputs if old.lower() == column.name.lower()}
    choice = namesakes or inputs & gone or inputs
    return min(choice) if len(choice) == 1 else None


def _untouched(column: TrackedColumn) -> bool:
    return column.derivation.expression == column.reference()


def _added_in_place_of_dropped(table: TrackedTable, continued: set[str]) -> dict[str, TrackedColumn]:
    """Prisma and Alembic's autogenerate write a rename as an ADD and a DROP, which loses the values."""
    added = [
        column
        for column in table.unpaired_additions
        if column in table.columns and not column.derivation.inputs
    ]
    dropped = {
        column.origin: column
        for column in table.unpaired_drops
        if column.origin and column.origin not in continued
    }
    only_pair = len(added) == len(dropped) == 1
    likeness = [
        (SequenceMatcher(None, old.lower(), new.name.lower()).ratio(), old, new)
        for old in dropped
        for new in added
    ]
    pairs: dict[str, TrackedColumn] = {}
    for score, old, new in sorted(likeness, key=lambda entry: -entry[0]):
        plausible = score >= _SIMILAR_NAMES or (only_pair and dropped[old].type == new.type)
        if plausible and old not in pairs and new not in pairs.values():
            pairs[old] = new
    return pairs
