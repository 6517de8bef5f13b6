"""The references inside an expression, and the columns that a star stands for."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

from sqlglot import exp

from contract_court.lineage.resolved import ColumnReference, Role, WalkState
from contract_court.lineage.scope import ColumnList, Field, FromItem, NameMatch, NameScope
from contract_court.lineage.text import UnresolvedError

_TAKES_LAMBDA = re.compile(r"transform|filter|reduce|apply|aggregate|exists|forall|sort|zip|columns", re.I)

# Bare words that parse as columns and are not.
_BUILT_IN = re.compile(
    r"rowid|user|sysdate|current_\w+|session_user|local(time|timestamp)|(iso)?(year|week)s?|day(of\w+)?"
    r"|(quarter|month|day|hour|minute|(milli|micro|nano)?second)s?|epoch"
)

# Places where an identifier declares or labels something.
_LABELS = {
    (exp.Alias, "alias"),
    (exp.PivotAlias, "alias"),
    (exp.Aliases, "expressions"),
    (exp.Anonymous, "this"),
    (exp.Collate, "expression"),
    (exp.Dot, "expression"),
    (exp.PropertyEQ, "this"),
    (exp.Window, "this"),
    (exp.Window, "alias"),
}


def resolve_expression(root: exp.Expr, scope: NameScope, walk: WalkState, role: Role = "value") -> None:
    # A loop, because generated SQL chains more ORs than Python allows nested calls.
    pending = [(root, scope, role)]
    while pending:
        node, scope, role = pending.pop()
        if is_star(node):
            if not (isinstance(node, exp.Star) and isinstance(node.parent, exp.Count)):
                walk.resolved.use_names(expand_star(node, scope, walk))
        elif isinstance(node, exp.Column):
            resolve_column(node, scope, walk, role)
        elif isinstance(node, exp.Columns):
            expand_columns(node, scope, walk)
        elif isinstance(node, exp.Select | exp.SetOperation | exp.Subquery | exp.Pivot):
            columns = walk.query(node, scope, walk)
            if not isinstance(node.parent, exp.Exists):
                walk.resolved.use_all(columns)
        elif isinstance(node, exp.PositionalColumn):
            walk.resolved.use_names(_whole_scope(node, scope, walk))
        elif isinstance(node, exp.Parameter | exp.DynamicIdentifier | exp.Table):
            raise UnresolvedError(f"{node.sql(walk.dialect)} can stand for any column")
        elif parts := _dotted(node):
            _resolve_bare_name(node, parts, scope, walk, role)
        elif not isinstance(node, exp.DataType):
            pending += _operands(node, scope, role)


def resolve_column(column: exp.Column, scope: NameScope, walk: WalkState, role: Role) -> NameMatch:
    parts = [part for part in column.parts if isinstance(part, exp.Identifier)]
    if not isinstance(column.this, exp.Identifier):
        raise UnresolvedError(f"{column.sql(walk.dialect)} can stand for any column")
    match = add_reference(parts, scope, walk, role)
    if (
        not match.fields
        and not scope.from_item(_lowered(parts))
        and not _BUILT_IN.fullmatch(column.name.lower())
    ):
        raise UnresolvedError(f"{column.sql(walk.dialect)} is no known column")
    return match


def add_reference(
    parts: Sequence[exp.Identifier], scope: NameScope, walk: WalkState, role: Role
) -> NameMatch:
    names = _lowered(parts)
    match = scope.lookup(names)
    if (whole_row := scope.from_item(names)) and not scope.is_local(match):
        walk.resolved.use_names(whole_row.columns)
        role = "fixed"
    if role == "output" and match.part < len(parts) - 1:
        role = "value"  # `s.member` is named after the member
    walk.resolved.references.append(ColumnReference(tuple(parts), scope, match, role))
    return match


def is_star(node: exp.Expr) -> bool:
    return isinstance(node.this if isinstance(node, exp.Column) else node, exp.Star)


def expand_star(node: exp.Expr, scope: NameScope, walk: WalkState) -> ColumnList:
    """The columns of `*` or `t.*`, after EXCLUDE, REPLACE and RENAME."""
    if isinstance(node, exp.Column):
        star, qualifier = node.this, [part for part in node.parts if isinstance(part, exp.Identifier)]
        from_item = scope.from_item(_lowered(qualifier))
        if from_item is None:
            if not add_reference(qualifier, scope, walk, "name").fields:
                raise UnresolvedError(f"{node.sql(walk.dialect)} is no known table or struct")
            from_item = FromItem((), ColumnList(may_have_more=True))
        within = NameScope((from_item,))
    else:
        star, within = node, NameScope(scope.from_items, scope.hidden_keys)
        _whole_scope(node, scope, walk)

    columns = within.star()
    instead: dict[Field, Field | None] = {}
    for column in star.args.get("except_") or ():
        instead |= dict.fromkeys(resolve_column(column, within, walk, "name").fields)
    for item in star.args.get("replace") or ():
        resolve_expression(item.this, scope, walk)
        add_reference([item.args["alias"]], within, walk, "name")
    for item in star.args.get("rename") or ():
        instead |= {old: Field(item.alias) for old in resolve_column(item.this, within, walk, "name").fields}
    kept = tuple(new for old in columns.fields if (new := instead.get(old, old)) is not None)
    columns = replace(
        columns, fields=kept, may_have_more=columns.may_have_more or bool(star.args.get("ilike"))
    )
    # A star that EXCLUDE has cut down to one column fails when that column goes.
    if star.args.get("ilike") or (instead and len(kept) == 1):
        walk.resolved.use_all(columns)
    return columns


def expand_columns(node: exp.Columns, scope: NameScope, walk: WalkState) -> ColumnList:
    """The columns that COLUMNS(...) may select. Only a run shows which it selects after a change."""
    selector = node.this
    if is_star(selector):
        columns = expand_star(selector, scope, walk)
        walk.resolved.use_all(columns)
        return columns
    columns = _whole_scope(node, scope, walk)
    walk.resolved.use_all(columns)
    if isinstance(selector, exp.Array) and all(item.is_string for item in selector.expressions):
        listed = {item.name.lower() for item in selector.expressions}
        columns = ColumnList(tuple(field for field in columns.fields if field.name.lower() in listed))
        walk.resolved.use_names(columns)
        return columns
    for star in selector.find_all(exp.Star):
        expand_star(star.parent if isinstance(star.parent, exp.Column) else star, scope, walk)
    fields = _matching(selector.name, columns.fields) if selector.is_string else columns.fields
    return replace(columns, fields=fields, may_have_more=True)


def _matching(pattern: str, fields: tuple[Field, ...]) -> tuple[Field, ...]:
    try:
        return tuple(field for field in fields if re.search(pattern, field.name))
    except re.error:  # RE2 has syntax that Python lacks
        return fields


def _whole_scope(node: exp.Expr, scope: NameScope, walk: WalkState) -> ColumnList:
    walk.resolved.selects_needing_using.add(id(node.parent_select))
    return scope.star()


def _lowered(parts: Iterable[exp.Identifier]) -> list[str]:
    return [part.name.lower() for part in parts]


def _dotted(node: exp.Expr) -> list[exp.Identifier]:
    """The parts of `x` or `x.y` where sqlglot made no column of it: in a lambda, or before `.lower()`."""
    if isinstance(node, exp.Identifier):
        return [node]
    if isinstance(node, exp.Dot) and isinstance(node.expression, exp.Identifier):
        before = _dotted(node.this)
        return [*before, node.expression] if before else []
    return []


def _resolve_bare_name(
    node: exp.Expr, parts: list[exp.Identifier], scope: NameScope, walk: WalkState, role: Role
) -> None:
    if isinstance(node.parent, exp.Dot) or node.find_ancestor(exp.Lambda):
        add_reference(parts, scope, walk, "name" if role == "value" else role)
    else:
        add_reference(parts, scope, walk, "fixed")


def _operands(node: exp.Expr, scope: NameScope, role: Role) -> list[tuple[exp.Expr, NameScope, Role]]:
    if isinstance(node, exp.Lambda) and _is_function(node, scope):
        return [(node.this, _with_variables(node.expressions, scope), role)]
    if isinstance(node, exp.Comprehension):
        variables = [node.args[key] for key in ("expression", "position") if node.args.get(key)]
        inner = _with_variables(variables, scope)
        return [
            (child, scope if child.arg_key == "iterator" else inner, role)
            for child in node.iter_expressions()
            if child.arg_key not in ("expression", "position")
        ]
    if isinstance(node, exp.AggFunc) and scope.precedence == "either":
        scope = replace(scope, precedence="columns")
    return [
        # struct_pack(a) names its member after the column.
        (child, scope, "fixed" if isinstance(node, exp.Struct) and isinstance(child, exp.Column) else role)
        for child in node.iter_expressions()
        if (type(node), child.arg_key) not in _LABELS or not isinstance(child, exp.Identifier | exp.Column)
    ]


def _is_function(node: exp.Lambda, scope: NameScope) -> bool:
    """False for `f(payload -> 'key')`, which parses as a lambda and reads a JSON column."""
    caller = node.parent
    name = caller.name if isinstance(caller, exp.Anonymous) else type(caller).__name__
    if _TAKES_LAMBDA.search(name) and node.arg_key != "this" and node.index != 0:
        return True
    return len(node.expressions) > 1 or not scope.lookup([node.expressions[0].name.lower()]).fields


def _with_variables(variables: Iterable[exp.Expr], scope: NameScope) -> NameScope:
    return NameScope(
        (FromItem((), ColumnList(tuple(Field(variable.name) for variable in variables))),), outer=scope
    )
