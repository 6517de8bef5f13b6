"""Follows `upgrade()` or `downgrade()` through the part of Python whose meaning is certain.

That part is constants and the strings, lists and dicts built from them, loops over such lists, calls to the
file's own functions, and calls to `op`. No code of the file is ever compiled, imported or run.
"""

import ast
from collections import ChainMap
from collections.abc import Mapping, Sequence

from contract_court import limits
from contract_court.errors import MigrationError
from contract_court.migrations.alembic.elements import ENUMS, Speller
from contract_court.migrations.alembic.operations import Operations, perform
from contract_court.migrations.alembic.values import (
    Batch,
    Construct,
    Imported,
    Unknown,
    items_of,
    text_of,
    uncertain,
)

Scope = ChainMap[str, object]

_STEPS = 200_000
_CALL_DEPTH = 20
_OP = "alembic.op"
_CONNECTION = Imported("connection")
_CONTEXT = Imported("context")
_GETTERS = {f"{_OP}.get_bind": _CONNECTION, f"{_OP}.get_context": _CONTEXT}
_WITHOUT_EFFECT = ("builtins.print", "logging.", "context.autocommit_block")


class Walker:
    def __init__(
        self, module: ast.Module, speller: Speller, operations: type[Operations] = Operations
    ) -> None:
        self._spell = speller
        self._operations = operations(speller, self._emit)
        self._scripts: list[tuple[str, int]] = []
        self._line = 1
        self._steps = self._characters = self._depth = 0
        self._globals: Scope = ChainMap({"print": Imported("builtins.print")})
        for statement in module.body:
            self._define(statement)

    def scripts(self, function: str) -> list[tuple[str, int]]:
        """The SQL that the function would send, piece by piece, with the line of each call."""
        self._scripts, self._line = [], 1
        definition = self._globals.get(function)
        if not isinstance(definition, ast.FunctionDef):
            raise MigrationError(f"The file has no plain {function}() function", remedy="Define one.")
        try:
            self._enter(definition, [], {})
        except MigrationError as error:
            raise MigrationError(error.cause, line=error.line or self._line, remedy=error.remedy) from error
        return self._scripts

    def _define(self, statement: ast.stmt) -> None:
        """Code outside the functions matters only through the names that it sets or could alter."""
        if isinstance(statement, ast.FunctionDef) and not statement.decorator_list:
            self._globals[statement.name] = statement
            return
        try:
            self._statement(statement, self._globals)
        except MigrationError:
            mentioned = {node.id for node in ast.walk(statement) if isinstance(node, ast.Name)}
            mutable = {name for name in mentioned if isinstance(self._globals.get(name), list | dict)}
            for name in mutable | _names_set_by(statement):
                self._globals[name] = Unknown(f"{name}, as line {statement.lineno} leaves it,")

    def _statement(self, node: ast.stmt, scope: Scope) -> None:
        self._line = node.lineno
        self._spend()
        match node:
            case ast.Import(names=names):
                for alias in names:
                    package = alias.name.partition(".")[0]
                    scope[alias.asname or package] = Imported(alias.name if alias.asname else package)
            case ast.ImportFrom(module=module, names=names):
                scope.update(
                    {alias.asname or alias.name: Imported(f"{module}.{alias.name}") for alias in names}
                )
            case (
                ast.Assign(targets=[target], value=value)
                | ast.AnnAssign(target=target, value=ast.expr() as value)
            ):
                self._assign(target, self._value(value, scope), scope)
            case ast.Expr(value=value):
                result = self._value(value, scope)
                if isinstance(result, Construct) and result.name != "table":
                    raise uncertain(f"The call to {result.name}")
            case ast.For(target=target, iter=items, body=body, orelse=[]):
                for item in items_of(self._value(items, scope), "This loop"):
                    self._assign(target, item, scope)
                    self._block(body, scope)
            case ast.With(items=items, body=body):
                for item in items:
                    manager = self._value(item.context_expr, scope)
                    if item.optional_vars:
                        self._assign(item.optional_vars, manager, scope)
                self._block(body, scope)
            case ast.Pass():
                pass
            case _:
                raise uncertain(f"This {type(node).__name__.lower()} statement")

    def _block(self, body: Sequence[ast.stmt], scope: Scope) -> None:
        for statement in body:
            self._statement(statement, scope)

    def _assign(self, target: ast.expr, value: object, scope: Scope) -> None:
        if isinstance(target, ast.Name):
            scope[target.id] = value
        elif isinstance(target, ast.Tuple) and isinstance(value, list) and len(value) == len(target.elts):
            for part, item in zip(target.elts, value, strict=True):
                self._assign(part, item, scope)
        else:
            raise uncertain("This assignment")

    def _value(self, node: ast.expr, scope: Scope) -> object:
        self._spend()
        match node:
            case ast.Constant(value=constant):
                return constant
            case ast.Name(id=name):
                found = scope.get(name, Unknown(name))
                if isinstance(found, Unknown):
                    raise uncertain(f"The value of {found.description}")
                return found
            case ast.List(elts=items) | ast.Tuple(elts=items):
                return self._values(items, scope)
            case ast.Dict(keys=keys, values=values):
                names = [text_of(key and self._value(key, scope), "This key") for key in keys]
                return dict(zip(names, self._values(values, scope), strict=True))
            case ast.JoinedStr(values=parts):
                return self._joined(self._values(parts, scope))
            case ast.FormattedValue(value=value, conversion=-1, format_spec=None):
                part = self._value(value, scope)
                return str(part) if isinstance(part, int | float) else part
            case ast.BinOp(left=left, op=ast.Add(), right=right):
                return self._joined(self._values([left, right], scope))
            case ast.UnaryOp(op=ast.USub(), operand=ast.Constant(value=int() | float() as number)):
                return -number
            case ast.Attribute(value=value, attr=name) if isinstance(
                owner := self._value(value, scope), Imported
            ):
                return Imported(f"{owner.path}.{name}")
            case ast.Call():
                return self._call(node, scope)
        raise uncertain(f"The expression {ast.unparse(node)[:60]}")

    def _values(self, nodes: Sequence[ast.expr], scope: Scope) -> list[object]:
        values: list[object] = []
        for node in nodes:
            if isinstance(node, ast.Starred):
                items = items_of(self._value(node.value, scope), "This list")
                self._spend(steps=len(items))
                values += items
            else:
                values.append(self._value(node, scope))
        return values

    def _joined(self, parts: list[object]) -> str:
        texts = [text_of(part, "This string") for part in parts]
        self._spend(characters=sum(map(len, texts)))
        return "".join(texts)

    def _call(self, node: ast.Call, scope: Scope) -> object:
        function = node.func
        owner = self._value(function.value if isinstance(function, ast.Attribute) else function, scope)
        method = function.attr if isinstance(function, ast.Attribute) else ""
        arguments = self._values(node.args, scope)
        options = {
            text_of(item.arg, "** in a call"): self._value(item.value, scope) for item in node.keywords
        }
        self._line = node.lineno
        match owner, method:
            case Imported(path=path), _:
                return self._call_imported(f"{path}.{method}".rstrip("."), arguments, options)
            case Batch() as batch, _:
                return perform(self._operations, method, arguments, options, batch)
            case ast.FunctionDef() as definition, "":
                self._enter(definition, arguments, options)
            case Construct(name=name) as enum, "create" | "drop" if name in ENUMS:
                self._emit(self._spell.enum_statement(enum, method))
            case Construct(name="text") as clause, "bindparams" if not arguments:
                return self._spell.bound(clause, options)
            case Construct() as type_, "with_variant":
                return self._spell.variant(type_, arguments)
            case dict() as mapping, "items":
                return [list(pair) for pair in mapping.items()]
            case _:
                raise uncertain(f"The call to {ast.unparse(function)[:60]}")
        return None

    def _call_imported(self, path: str, arguments: list[object], options: Mapping[str, object]) -> object:
        owner, _, name = path.rpartition(".")
        if path in _GETTERS:
            return _GETTERS[path]
        if owner == _OP:
            return perform(self._operations, name, arguments, options)
        if owner == _CONNECTION.path and name in ("execute", "exec_driver_sql"):
            match arguments:
                case [Construct(name="text") as clause, dict() as values]:
                    arguments = [self._spell.bound(clause, values)]
            perform(self._operations, "execute", arguments, options)
            return Unknown("a query's result")
        if path.startswith(("sqlalchemy.", "sqlmodel.")):
            return Construct(f"func.{name}" if owner.endswith(".func") else name, tuple(arguments), options)
        if path.startswith(_WITHOUT_EFFECT):
            return Imported(path)
        raise uncertain(f"The call to {path}")

    def _enter(
        self, definition: ast.FunctionDef, arguments: list[object], options: Mapping[str, object]
    ) -> None:
        names = [parameter.arg for parameter in definition.args.args]
        defaults = self._values(definition.args.defaults, self._globals)
        given = dict(zip(reversed(names), reversed(defaults), strict=False))
        given |= {**dict(zip(names, arguments, strict=False)), **options}
        if given.keys() != set(names) or len(arguments) > len(names) or self._depth >= _CALL_DEPTH:
            raise uncertain(f"The call to {definition.name}")
        self._depth += 1
        try:
            self._block(definition.body, self._globals.new_child(given))
        finally:
            self._depth -= 1

    def _emit(self, sql: str) -> None:
        self._spend(characters=len(sql))
        self._scripts.append((sql, self._line))

    def _spend(self, steps: int = 1, characters: int = 0) -> None:
        self._steps += steps
        self._characters += characters
        if self._steps > _STEPS or self._characters > 2 * limits.MIGRATION_BYTES:
            raise MigrationError("The revision expands past the size limit", remedy="Split it.")


def _names_set_by(statement: ast.stmt) -> set[str]:
    names = set()
    for node in ast.walk(statement):
        if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
            names.add(node.id)
        elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            names.add(node.name)
    return names
