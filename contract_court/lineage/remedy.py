"""Edits that give a model back the column it used to read. Each is a candidate until it is measured.

With `amount_cents` replaced by `amount`, a hundredth of it, `amount_cents / 100.0 as mrr` becomes:

    amount as mrr
    cast(amount as DOUBLE) as mrr
    cast(round(amount * 100) as BIGINT) / 100.0 as mrr

A macro's call is replaced, or its argument edited.
The last resort leaves the references alone and reads the table through a subquery.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import partial
from itertools import product

from sqlglot import exp
from sqlglot.errors import SqlglotError
from sqlglot.tokenizer_core import TokenType

from contract_court.lineage.macro_calls import edit_with_calls
from contract_court.lineage.places import named_in_idle_branch
from contract_court.lineage.queries import resolve
from contract_court.lineage.resolved import ColumnReference, ResolvedQuery, Schemas
from contract_court.lineage.respell import respell, substitute, wrap_in_subquery
from contract_court.lineage.scope import Origin
from contract_court.lineage.template import INJECTED_PREFIX
from contract_court.lineage.text import ParsedSql, Splice, UnresolvedError, parse, span, spell, spliced
from contract_court.project.graph import Model
from contract_court.sql.relations import Column, Relation


@dataclass(frozen=True)
class Restoration:
    """`new` holds what `old` held, times `factor` if there is one. They may have the same name.

    `labels` pairs old values with the new ones that stand for them. `lossless` is false if some of the
    old values can't be had back.
    """

    relation: Relation
    old: Column
    new: Column
    factor: float | None = None
    labels: tuple[tuple[str, str], ...] = ()
    lossless: bool = True

    @property
    def rescales(self) -> bool:
        return self.factor not in (None, 1)

    @property
    def only_renames(self) -> bool:
        return not self.rescales and not self.labels and self.old.type == self.new.type

    @property
    def keeps_values(self) -> bool:
        return self.lossless and not self.rescales and not self.labels

    @property
    def followed(self) -> "Restoration":
        """One whose edits take the new values as they are, though in the old unit and with the old labels."""
        return (
            self if self.rescales or self.labels else replace(self, old=replace(self.old, type=self.new.type))
        )


@dataclass(frozen=True)
class Edit:
    """`raw_sql` is the model's file with its Jinja intact, and compiles to `sql`."""

    sql: str
    raw_sql: str


_Restored = Mapping[Origin, Restoration]
_CONVERTING = (
    *(exp.Column, exp.Identifier, exp.Literal, exp.Paren, exp.Mul, exp.Div),
    *(exp.Cast, exp.DataType, exp.DataTypeParam, exp.Round),
)


def restore_edits(
    model: Model, dialect: str, schemas: Schemas, restorations: Sequence[Restoration]
) -> Iterator[Edit]:
    """Candidates, the most natural first. There are none if the model needs no edit, or its file allows none.

    `schemas` are the model's inputs in the baseline. They may hold the new column beside the old one.
    What an ephemeral parent reads is left as it is: that edit belongs in the parent's file.
    """
    resolved = resolve(model.sql, dialect, schemas)
    restored = _restored(resolved, restorations) if resolved else {}
    if resolved is None or not restored or any(r.factor == 0 for r in restored.values()):
        return
    attempts: list[Callable[[], list[Splice]]] = [partial(_through_subquery, resolved, restored)]
    # No pass can see a reference in a branch that was not compiled, and only a subquery serves that too.
    if not any(named_in_idle_branch(model, origin.name) for origin in restored):
        attempts[:0] = [
            partial(_in_place, resolved, restored, cancel=True, as_double=False),
            partial(_in_place, resolved, restored, cancel=True, as_double=True),
            partial(_in_place, resolved, restored, cancel=False, as_double=False),
        ]
    offered = {model.sql}
    shortcuts: list[Callable[[str], str | None]] = [
        partial(_only_scaled, list(restored.values()), dialect),
        lambda _: None,
    ]
    for attempt, shortcut in product(attempts, shortcuts):
        try:
            splices, raw_sql = edit_with_calls(model, attempt(), shortcut)
            sql = spliced(model.sql, splices)
        except UnresolvedError:
            continue
        if sql not in offered:
            offered.add(sql)
            yield Edit(sql, raw_sql)


def _restored(resolved: ResolvedQuery, restorations: Sequence[Restoration]) -> dict[Origin, Restoration]:
    wanted = {(r.relation, r.old.name.lower()): r for r in restorations}
    return {
        origin: restoration
        for origin in resolved.used
        if (restoration := wanted.get((origin.scan.relation, origin.name.lower())))
        and not _is_injected(origin.scan.table)
    }


def _is_injected(node: exp.Expr) -> bool:
    cte = node.find_ancestor(exp.CTE)
    return cte is not None and (cte.alias.startswith(INJECTED_PREFIX) or _is_injected(cte))


def _through_subquery(resolved: ResolvedQuery, restored: _Restored) -> list[Splice]:
    dialect, splices = resolved.parsed.dialect, []
    for scan in {origin.scan for origin in restored}:
        select_list = [
            f"{_inverse(spell(restored[origin].new.name, dialect), restored[origin], dialect)}"
            f" as {spell(origin.name, dialect)}"
            if origin in restored
            else spell(origin.name, dialect)
            for origin in resolved.scans[scan]
            if origin in resolved.used
        ]
        splices += wrap_in_subquery(scan, select_list, resolved)
    return splices


def _in_place(resolved: ResolvedQuery, restored: _Restored, *, cancel: bool, as_double: bool) -> list[Splice]:
    parsed = resolved.parsed
    respelling = respell(resolved, {origin: restoration.new.name for origin, restoration in restored.items()})
    if respelling.unspellable or any(
        origin in resolved.used_unnamed or (origin in resolved.join_keys and not restoration.only_renames)
        for origin, restoration in restored.items()
    ):
        raise UnresolvedError("a column is used without a reference that could be rewritten")

    splices = list(respelling.joins)
    for reference, text in respelling.texts.items():
        restoration = next((restored[origin] for origin in reference.origins if origin in restored), None)
        if restoration and not restoration.only_renames:
            if reference.role == "name" or len(reference.match.fields) > 1:
                raise UnresolvedError("only a name can stand here")
            cancelling = _cancelled_scaling(reference, restoration, parsed) if cancel else None
            if cancel and (relabelled := _relabelled(reference, restoration, parsed)) is not None:
                splices += relabelled
            elif cancelling is None or cancelling in splices:
                text = _cast(text, "VARCHAR", parsed.dialect) if as_double and restoration.labels else text
                text = _inverse(text, restoration, parsed.dialect)
            else:
                text = _cast(text, "DOUBLE", parsed.dialect) if as_double else text
                splices.append(_with_needless_alias(cancelling, reference, text, parsed))
        splices.append(substitute(reference, text, parsed))
    return splices


def _with_needless_alias(
    cancelling: Splice, reference: ColumnReference, text: str, parsed: ParsedSql
) -> Splice:
    """Widen the removal to the alias, where only `amount as amount` would be left."""
    column = reference.identifier.parent
    scaled = column.parent if column else None
    alias = scaled.parent if isinstance(scaled, exp.Mul | exp.Div) and scaled.this is column else None
    if isinstance(alias, exp.Alias) and parsed.text(alias.args["alias"]) == text:
        return Splice(cancelling.start, span(alias.args["alias"])[1], "")
    return cancelling


def _inverse(new: str, restoration: Restoration, dialect: str) -> str:
    """The old value, in the old type, from the text of the new column."""
    if restoration.only_renames:
        return new
    if restoration.labels:
        cases = (
            f"when {_string(now, dialect)} then {_string(was, dialect)}" for was, now in restoration.labels
        )
        return f"case {new} {' '.join(cases)} else {new} end"
    if (factor := restoration.factor) and restoration.rescales:
        is_fraction = math.isclose(1 / factor, round(1 / factor), rel_tol=1e-12)
        # The decimal point keeps Postgres from dividing integers.
        new += f" * {round(1 / factor)}" if is_fraction else f" / {Decimal(repr(float(factor))):f}"
        if "INT" in restoration.old.type.upper():
            new = f"round({new})"
    return _cast(new, restoration.old.type, dialect)


def _relabelled(
    reference: ColumnReference, restoration: Restoration, parsed: ParsedSql
) -> list[Splice] | None:
    """New labels for the constants that the reference is compared with. None if it is used otherwise."""
    column = reference.identifier.parent
    comparison = column.parent if column else None
    if not restoration.labels or not isinstance(comparison, exp.EQ | exp.NEQ | exp.In):
        return None
    constants = [other for other in comparison.iter_expressions() if other is not column]
    labels = dict(restoration.labels)
    if not all(other.is_string and other.name not in labels.values() for other in constants):
        return None
    return [Splice(*span(c), _string(labels[c.name], parsed.dialect)) for c in constants if c.name in labels]


def _only_scaled(restorations: Sequence[Restoration], dialect: str, printed: str) -> str | None:
    """The new column, if this SQL does nothing but convert the old one to the new unit."""
    parsed = parse(f"select {printed}", dialect)
    nodes = list(parsed.tree.walk())[1:] if parsed else []
    columns = [node for node in nodes if isinstance(node, exp.Column)]
    scalings = [node for node in nodes if isinstance(node, exp.Mul | exp.Div)]
    if len(columns) != 1 or len(scalings) != 1 or not all(isinstance(node, _CONVERTING) for node in nodes):
        return None
    for restoration in restorations:
        factor = restoration.factor if restoration.old.name.lower() == columns[0].name.lower() else None
        if factor and any(_scales_by(number, factor) for number in scalings[0].iter_expressions()):
            qualifiers = [part.sql(dialect) for part in columns[0].parts[:-1]]
            return ".".join([*qualifiers, spell(restoration.new.name, dialect)])
    return None


def _string(text: str, dialect: str) -> str:
    return exp.Literal.string(text).sql(dialect)


def _cast(text: str, duckdb_type: str, dialect: str) -> str:
    if dialect == "duckdb":
        return f"cast({text} as {duckdb_type})"
    try:
        return f"cast({text} as {exp.DataType.build(duckdb_type, dialect='duckdb').sql(dialect)})"
    except SqlglotError as error:
        raise UnresolvedError(f"{dialect} has no {duckdb_type}") from error


def _cancelled_scaling(
    reference: ColumnReference, restoration: Restoration, parsed: ParsedSql
) -> Splice | None:
    """The edit that removes a `/ 100` or a `* 0.01` which the migration has now applied to the column."""
    node = reference.identifier.parent
    while restoration.factor and restoration.rescales and node and (parent := node.parent):
        if isinstance(parent, exp.Mul | exp.Div):
            number = parent.expression if node is parent.this else parent.this
            if _scales_by(number, restoration.factor):
                return _removal(number, parsed)
        if not _keeps_scale(parent, node):
            break
        node = parent
    return None


def _scales_by(number: exp.Expr, factor: float) -> bool:
    if not isinstance(number, exp.Literal) or not number.is_number:
        return False
    if isinstance(number.parent, exp.Mul):
        return math.isclose(float(number.name), factor)
    return number.arg_key == "expression" and math.isclose(float(number.name) * factor, 1)


def _keeps_scale(parent: exp.Expr, child: exp.Expr) -> bool:
    """Whether scaling the child scales the parent by as much."""
    if isinstance(parent, exp.Cast):
        return parent.to.is_type(*exp.DataType.REAL_TYPES)
    if isinstance(parent, exp.Coalesce | exp.Nullif):
        return all(other is child or other.name == "0" for other in parent.iter_expressions())
    if isinstance(parent, exp.Div | exp.Window | exp.Filter):
        return child is parent.this
    return isinstance(parent, exp.Paren | exp.Neg | exp.Mul | exp.Abs | exp.Sum | exp.Avg | exp.Min | exp.Max)


def _removal(number: exp.Expr, parsed: ParsedSql) -> Splice | None:
    start, end = span(number)
    is_last = number.arg_key == "expression"
    operator = parsed.neighbour(number, -1 if is_last else 1)
    if operator.token_type not in (TokenType.STAR, TokenType.SLASH):
        return None
    if not is_last:
        return Splice(start, parsed.neighbour(number, 2).start, "")
    before = parsed.neighbour(number, -2).end + 1
    return Splice(operator.start if parsed.sql[before : operator.start].strip(" ") else before, end, "")
