"""The tables that a model's Jinja looks at while it compiles, even where it computes their names.

The Jinja is followed and never run. Each expression stands for the set of texts that it could give, on
any branch that the project's vars leave open, with `UNKNOWN` for a part that only dbt could supply.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from jinja2 import nodes

from contract_court.project.graph import UnrecordedRead
from contract_court.project.macros import Macros
from contract_court.project.template import Unreadable, called_name, parsed
from contract_court.project.unrecorded import UNKNOWN, catalog_reads, read_of, table_patterns

Texts = frozenset[str]
Variables = dict[str, Texts]

# Stands for a table that is already accounted for, such as one from `ref`.
_SEEN = "__seen__"
_ANY: Texts = frozenset((UNKNOWN,))
_NOTHING: Texts = frozenset()
_MOST_TEXTS = 32
_MOST_CALLS = 2000
_CLAUSE = re.compile(r"\b(?:extract\s*\(\s*\S+\s+|distinct\s+)?(?:from|join)\s+[^\s;()]+", re.IGNORECASE)
_QUERIES = frozenset(("run_query", "execute", "get_columns_in_query", "get_column_schema_from_query"))
_RELATION_LOOKUPS = frozenset(("get_columns_in_relation", "load_relation", "load_cached_relation"))
_SAME_TABLE = frozenset(("lower", "upper", "trim", "strip", "string", "list", "render", "include", "quote"))


class Lookups:
    """`reads` are patterns for the tables that are looked at, and `sources` the arguments of `source()`."""

    def __init__(self, macros: Macros, variables: Mapping[str, Any] | None) -> None:
        self.reads: dict[UnrecordedRead, None] = {}
        self.sources: set[tuple[str, str]] = set()
        self._macros = macros
        self._vars = variables
        self._open: list[str] = []
        self._calls_left = _MOST_CALLS

    def follow(self, jinja: str) -> None:
        try:
            self._block(parsed(jinja).body, {})
        except (Unreadable, RecursionError):
            self.reads[UnrecordedRead()] = None

    def _block(self, body: Iterable[nodes.Node], variables: Variables) -> Texts:
        return _joined(self._statement(statement, variables) for statement in body)

    def _statement(self, node: nodes.Node, variables: Variables) -> Texts:
        """What it prints. A variable keeps every value that it is given."""
        match node:
            case nodes.Output():
                return _joined(self._value(part, variables) for part in node.nodes)
            case nodes.If():
                truth = self._truth(node.test, variables)
                branches: list[Sequence[nodes.Node]] = [
                    node.body,
                    *([each] for each in node.elif_),
                    node.else_,
                ]
                taken = branches if truth is None else branches[:1] if truth else branches[1:]
                return _NOTHING.union(*(self._block(body, variables) for body in taken if body), {""})
            case nodes.For():
                listed = self._value(node.iter, variables)
                _assign(node.target, listed, variables)
                return self._block([*(node.body if listed else ()), *node.else_], variables)
            case nodes.Assign():
                _assign(node.target, self._value(node.node, variables), variables)
            case nodes.AssignBlock():
                _assign(node.target, self._block(node.body, variables), variables)
            case nodes.CallBlock() if called_name(node.call) == "statement":
                self._query(self._block(node.body, variables))
            case nodes.ExprStmt():
                self._value(node.node, variables)
            case _:
                return self._block(getattr(node, "body", ()), variables)
        return _NOTHING

    def _truth(self, test: nodes.Node, variables: Variables) -> bool | None:
        """The value of a condition on one var, such as a package's switch; None for any other."""
        self._value(test, variables)
        operands = test.ops if isinstance(test, nodes.Compare) else []
        call = test.expr if isinstance(test, nodes.Compare) else test
        if self._vars is None or not (
            isinstance(call, nodes.Call) and called_name(call) == "var" and call.args
        ):
            return None
        names = self._value(call.args[0], variables)
        if (
            len(names) != 1
            or UNKNOWN in min(names)
            or [each.op for each in operands] not in ([], ["eq"], ["ne"])
        ):
            return None
        try:
            value = self._vars[min(names)] if min(names) in self._vars else _constant(call.args[1])
            if isinstance(value, str) and "{" in value:
                return None
            return (
                (value == _constant(operands[0].expr)) == (operands[0].op == "eq")
                if operands
                else bool(value)
            )
        except (IndexError, nodes.Impossible):
            return None

    def _value(self, node: nodes.Node, variables: Variables) -> Texts:
        """A list stands for the texts of its items."""
        match node:
            case nodes.TemplateData():
                return frozenset((node.data,))
            case nodes.Const():
                return _texts_of(node.value)
            case nodes.Name():
                return variables.get(node.name, frozenset((_SEEN,)) if node.name == "this" else _ANY)
            case nodes.Call():
                return self._call(node, variables)
            case nodes.Pair():
                return self._value(node.key, variables) | self._value(node.value, variables)
        parts = [self._value(child, variables) for child in node.iter_child_nodes()]
        match node:
            case nodes.Concat():
                return _joined(parts)
            case nodes.Add():  # It joins lists as well as texts.
                return _joined(parts).union(*(part for part in parts if _is_list(node)))
            case nodes.CondExpr():
                return _NOTHING.union(*parts[1:])
            case nodes.List() | nodes.Tuple() | nodes.Dict() | nodes.Or() | nodes.And():
                return _NOTHING.union(*parts)
            case nodes.Getitem() if not isinstance(node.arg, nodes.Slice):
                return parts[0] if UNKNOWN not in parts[0] else _ANY
            case nodes.Getattr():
                return parts[0] if node.attr != "schema" else _ANY
            case nodes.Filter() if node.name in _SAME_TABLE and parts:
                return parts[0]
            case nodes.Mod():
                return frozenset(text.replace("%s", UNKNOWN) for text in parts[0])
        return _ANY

    def _call(self, call: nodes.Call, variables: Variables) -> Texts:
        name = called_name(call)
        args = [self._value(argument, variables) for argument in call.args]
        named = {keyword.key: self._value(keyword.value, variables) for keyword in call.kwargs}

        def argument(position: int, keyword: str) -> Texts:
            missing = _ANY if call.dyn_args or call.dyn_kwargs else _NOTHING
            return args[position] if position < len(args) else named.get(keyword, missing)

        first = args[0] if args else next(iter(named.values()), _NOTHING)
        if isinstance(call.node, nodes.Call) and called_name(call.node) == "dispatch":
            dispatched = [*call.node.args, *(each.value for each in call.node.kwargs)][:1]
            name = min(_NOTHING.union(*(self._value(each, variables) for each in dispatched)), default="")
        match name:
            case "ref":
                return frozenset((_SEEN,))
            case "source":
                tables = argument(1, "table_name")
                self.sources.update(
                    (source, table) for source in argument(0, "source_name") for table in tables
                )
                return frozenset((_SEEN,))
            case "get_relation" | "create":
                tables = _joined((argument(1, "schema") or _ANY, frozenset("."), argument(2, "identifier")))
                if name == "get_relation":
                    self._look_at(tables)
                return tables
            case "var":
                return self._var(first, argument(1, "default"))
            case "return":
                variables["return"] = variables.get("return", _NOTHING) | first
                return _NOTHING
            case _ if name in _QUERIES:
                self._query(first)
                return _ANY
            case _ if name in _RELATION_LOOKUPS:
                self._look_at(first)
                return _ANY if name == "get_columns_in_relation" else first
            case "list_relations_without_caching":
                self._look_at(_ANY)
                return _ANY
        if definitions := self._macros.definitions(name):
            return _NOTHING.union(*(self._macro(each.id, each.sql, args, named) for each in definitions))
        return self._method(call, name, first, variables)

    def _method(self, call: nodes.Call, name: str, first: Texts, variables: Variables) -> Texts:
        if not isinstance(call.node, nodes.Getattr):
            return _ANY
        owner = self._value(call.node.node, variables)
        if name in ("append", "extend", "update"):
            _assign(call.node.node, first, variables)
            return _NOTHING
        if name == "format":
            return frozenset(re.sub(r"\{\w*\}", UNKNOWN, text) for text in owner)
        if name == "quote":
            return first or owner
        return owner if name in (*_SAME_TABLE, "items", "keys", "values") else _ANY

    def _macro(self, macro_id: str, sql: str, args: Sequence[Texts], named: Mapping[str, Texts]) -> Texts:
        macro = parsed(sql).find(nodes.Macro)
        self._calls_left -= 1
        if macro is None or self._calls_left < 0:
            raise Unreadable
        if macro_id in self._open:
            return _ANY
        names = [parameter.name for parameter in macro.args]
        if len(args) > len(names):
            # No parameter says what these mean, so two in a row may name a source.
            pairs = zip(args[len(names) :], args[len(names) + 1 :], strict=False)
            self.sources.update((a, b) for left, right in pairs for a in left - _ANY for b in right - _ANY)
        variables = dict.fromkeys(names, _NOTHING)
        for name, default in zip(reversed(names), reversed(macro.defaults), strict=False):
            variables[name] = self._value(default, {})
        variables |= {**dict(zip(names, args, strict=False)), **named}
        self._open.append(macro_id)
        printed = self._block(macro.body, variables)
        self._open.pop()
        return variables.get("return", printed)

    def _var(self, names: Texts, default: Texts) -> Texts:
        if self._vars is None or any(UNKNOWN in name for name in names):
            return _ANY | default
        values = (_texts_of(self._vars[name]) if name in self._vars else default for name in names)
        texts = _NOTHING.union(*values)
        # dbt renders a var's value, so that it can be a `ref` or a `source`.
        return _NOTHING.union(*(self._block(parsed(t).body, {}) if "{{" in t else {t} for t in texts))

    def _query(self, queries: Texts) -> None:
        for query in queries:
            sql = query.replace(f"{_SEEN}.", f"{UNKNOWN}.")
            reads = [UnrecordedRead()] if sql.strip() == UNKNOWN else table_patterns(sql)
            catalog = catalog_reads(sql)
            self._add(read for read in reads if not (catalog and read.schema == "information_schema"))
            self._add(catalog)

    def _look_at(self, tables: Texts) -> None:
        self._add(read_of(table.replace(f"{_SEEN}.", f"{UNKNOWN}."), shape_only=True) for table in tables)

    def _add(self, reads: Iterable[UnrecordedRead]) -> None:
        self.reads |= dict.fromkeys(read for read in reads if read.name and _SEEN not in read.name)


def _assign(target: nodes.Node, texts: Texts, variables: Variables) -> None:
    for name in (target, *target.find_all(nodes.Name)):
        if isinstance(name, nodes.Name | nodes.NSRef):
            variables[name.name] = variables.get(name.name, _NOTHING) | texts


def _constant(node: nodes.Expr) -> object:
    if isinstance(node, nodes.Const):
        return node.value
    if isinstance(node, nodes.List):
        return [_constant(item) for item in node.items]
    raise nodes.Impossible


def _is_list(node: nodes.Node) -> bool:
    return any(isinstance(side, nodes.List) for side in node.iter_child_nodes())


def _texts_of(value: object) -> Texts:
    if isinstance(value, dict):
        return _texts_of([*value, *value.values()])
    if isinstance(value, list):
        return _NOTHING.union(*map(_texts_of, value))
    return _NOTHING if value is None or isinstance(value, bool) else frozenset((str(value),))


def _joined(parts: Iterable[Texts]) -> Texts:
    """Each way to set the parts end to end."""
    texts = frozenset(("",))
    for part in filter(None, parts):
        texts = frozenset(start + end for start in _shortened(texts) for end in _shortened(part))
    return texts


def _shortened(texts: Texts) -> Texts:
    """Many queries as a few, which keep their FROM clauses and the last words, where one may be opening."""
    if len(texts) <= _MOST_TEXTS or not any(len(text.split()) > 1 for text in texts):
        return texts if len(texts) <= _MOST_TEXTS**2 else _ANY
    clauses = " ".join(sorted({clause for text in texts for clause in _CLAUSE.findall(text)}))
    ends = {" ".join(re.split(r"\s+", text)[-2:]) for text in texts}
    return frozenset(f" {clauses} {end}" for end in (ends if len(ends) <= _MOST_TEXTS else _ANY))
