"""Where a translated query may not give its warehouse's result. The simulation makes blind spots of these."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from sqlglot import exp

from contract_court.sql.datatypes import Type, is_text
from contract_court.sql.dialects import Traits, traits
from contract_court.sql.translation.errors import TranslationError
from contract_court.sql.translation.inference import Schemas, annotated, type_of
from contract_court.sql.translation.queries import parse_query

_EXACT_DIVISORS = (1, 10, 100, 1000, 10_000)


@dataclass(frozen=True)
class InexactUses:
    """The input columns, in lower case, that a query uses in a way that is not carried over.

    Attributes:
        collated: Text that it sorts, groups or matches by bytes, where the warehouse uses a collation.
        divided: Numbers that it divides or averages, where the warehouse rounds by their scale.
    """

    collated: frozenset[str] = frozenset()
    divided: frozenset[str] = frozenset()


def inexact_uses(sql: str, dialect: str, schemas: Schemas) -> InexactUses:
    try:
        written = parse_query(sql, dialect)
    except TranslationError:
        return InexactUses()  # It won't be run at all.
    query, warehouse = annotated(written, dialect, schemas), traits(dialect)
    join_keys = [
        exp.column(key.name) for join in written.find_all(exp.Join) for key in join.args.get("using") or ()
    ]
    operands = [] if warehouse.text_sorts_by_bytes else list(_sorted(query))
    if warehouse.text_ignores_case or warehouse.text_ignores_trailing_spaces:
        operands += [*_grouped(query, warehouse), *join_keys]
    texts = [each for each in operands if is_text(kind := type_of(each, {})) or kind.this == Type.UNKNOWN]
    return InexactUses(
        _inputs_of(texts, query, schemas), _inputs_of(_quotients(written, warehouse), written, schemas)
    )


def _sorted(query: exp.Query) -> Iterator[exp.Expr]:
    """What is ordered, where the order decides a value. A table's rows have no order of their own."""
    for node in query.walk():
        if isinstance(node, exp.Order):
            select = node.parent
            if not isinstance(select, exp.Query):
                yield from (key.this for key in node.expressions)
            elif any(select.args.get(clause) for clause in ("limit", "offset", "distinct")):
                yield from (_selected(key.this, select) for key in node.expressions)
        elif isinstance(node, exp.Min | exp.Max | exp.Greatest | exp.Least):
            yield from node.iter_expressions()
        elif isinstance(node, exp.LT | exp.LTE | exp.GT | exp.GTE | exp.Between):
            sides = list(node.iter_expressions())
            # Dates that are written as text sort alike in every collation.
            if not any(side.is_number or (side.is_string and side.name[:1].isdigit()) for side in sides):
                yield from sides


def _grouped(query: exp.Query, warehouse: Traits) -> Iterator[exp.Expr]:
    """What is tested for equality in a way that the translator can't make ignore case, accents or spaces."""
    for node in query.walk():
        if isinstance(node, exp.Group | exp.Distinct):
            yield from node.expressions
        elif isinstance(node, exp.Window):
            yield from node.args.get("partition_by") or ()
        elif isinstance(node, exp.Select | exp.SetOperation) and node.args.get("distinct"):
            yield from (each.unalias() for select in node.find_all(exp.Select) for each in select.selects)
        elif isinstance(node, exp.Like) and warehouse.text_ignores_accents:
            yield node.this
        elif isinstance(node, exp.In) and node.args.get("query") and warehouse.text_ignores_trailing_spaces:
            yield from (node.this, *node.args["query"].selects)


def _quotients(query: exp.Query, warehouse: Traits) -> Iterator[exp.Expr]:
    for node in query.find_all(exp.Div, exp.Avg) if warehouse.quotient_scale != "fixed" else ():
        divisor = node.args.get("expression")
        is_exact = divisor is not None and divisor.is_number and divisor.to_py() in _EXACT_DIVISORS
        if not (is_exact and warehouse.quotient_scale == "wider"):
            yield node


def _selected(key: exp.Expr, select: exp.Query) -> exp.Expr:
    """What a sort key means, where it names a column of the result."""
    named = (each.unalias() for each in select.selects if each.alias_or_name == key.name)
    return next(named, key) if isinstance(key, exp.Column) and not key.table else key


def _inputs_of(operands: Iterable[exp.Expr], query: exp.Query, schemas: Schemas) -> frozenset[str]:
    """The input columns behind the operands. Aliases are followed by name, so there may be too many."""
    every = frozenset(column.name.lower() for columns in schemas.values() for column in columns)
    pending = list(operands)
    if pending and (query.find(exp.SetOperation) or any(a.columns for a in query.find_all(exp.TableAlias))):
        return every  # Columns are then named by position.
    names: set[str] = set()
    while pending:
        found = {column.name.lower() for column in pending.pop().find_all(exp.Column)} - names
        names |= found
        pending += [alias.this for alias in query.find_all(exp.Alias) if alias.alias.lower() in found]
    return every & names
