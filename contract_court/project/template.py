"""A model's Jinja as text with holes. The template is parsed and never run."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

from jinja2 import Environment, TemplateSyntaxError, nodes

from contract_court.project.nodes import Node

# Each call's answer in an incremental run; in a full one it is the opposite.
_GATES = {"is_incremental": True, "should_full_refresh": False}
_SILENT = (nodes.Assign, nodes.AssignBlock, nodes.ExprStmt, nodes.Macro)
_CONSTANTS = frozenset(("this", "ref", "source", "var", "config"))
_MOST_OUTLINES = 64
_MOST_MACRO_CALLS = 32


class Unreadable(Exception):
    """Only dbt can say what this template gives."""


@dataclass(frozen=True, eq=False)
class Hole:
    """Text that only dbt can work out."""

    node: nodes.Node


Outline = tuple[str | Hole, ...]


class Template:
    """`gated_macros` are the macros that ask which kind of run it is: by name, each one's definitions."""

    def __init__(
        self, model: Node, parents: Sequence[Node], gated_macros: Mapping[str, Sequence[str]]
    ) -> None:
        self._tree = parsed(model.raw)
        self._model = model
        self._parents = parents
        self._gated_macros = gated_macros
        self._holes: dict[int, Hole] = {}
        self._inlined: dict[int, nodes.Macro] = {}

    def outlines(self, incremental: bool) -> list[Outline]:
        """What the template could give in this kind of run. A hole is the same object in every outline."""
        return self._outlines(self._tree.body, incremental)

    def shares_variables(self, outline: Outline) -> bool:
        """Whether a hole may depend on a variable that differs between the two kinds of run."""
        trees = [self._tree, *self._inlined.values()]
        gated = [block for tree in trees for block in tree.find_all(nodes.If) if self._is_gated(block.test)]
        written = _variables(statement for block in gated for statement in block.find_all(_SILENT))
        for statement in (statement for tree in trees for statement in tree.find_all(_SILENT)):
            if not written.isdisjoint(_variables([statement])):
                written |= _variables([statement])
        return not written.isdisjoint(_variables(piece.node for piece in outline if isinstance(piece, Hole)))

    def _outlines(self, body: Sequence[nodes.Node], incremental: bool) -> list[Outline]:
        outlines: list[Outline] = [()]
        for statement in body:
            endings = self._statement(statement, incremental)
            outlines = [start + ending for start in outlines for ending in endings]
            if len(outlines) > _MOST_OUTLINES:
                raise Unreadable
        return outlines

    def _statement(self, statement: nodes.Node, incremental: bool) -> list[Outline]:
        if isinstance(statement, nodes.Output):
            return self._outlines(statement.nodes, incremental)
        if not self._is_gated(statement):
            return [()] if isinstance(statement, _SILENT) else [(self._piece(statement),)]
        if called_name(statement) in self._gated_macros:
            return self._outlines(self._inline(statement).body, incremental)
        if not isinstance(statement, nodes.If):
            raise Unreadable
        outlines = []
        for branch in (statement, *statement.elif_):
            truth = self._truth(branch.test, incremental)
            if truth is not False:
                outlines += self._outlines(branch.body, incremental)
            if truth:
                return outlines
        return outlines + self._outlines(statement.else_, incremental)

    def _piece(self, part: nodes.Node) -> str | Hole:
        if isinstance(part, nodes.TemplateData):
            return part.data
        if called_name(part) == "config":
            return ""
        if isinstance(part, nodes.Name) and part.name == "this":
            return self._model.written
        if isinstance(part, nodes.Call) and called_name(part) in ("ref", "source"):
            names = [argument.value if isinstance(argument, nodes.Const) else None for argument in part.args]
            if called_name(part) == "source":
                meant = [node for node in self._parents if [node.source_name, node.name] == names]
            else:
                meant = [node for node in self._parents if not node.source_name and [node.name] == names[-1:]]
            if len(meant) == 1:
                return meant[0].written
        return self._holes.setdefault(id(part), Hole(part))

    def _inline(self, call: nodes.Node) -> nodes.Macro:
        """A copy of the macro for this one call, so that each call has holes of its own."""
        if id(call) not in self._inlined:
            definitions = self._gated_macros[called_name(call)]
            macro = parsed.__wrapped__(definitions[0]).find(nodes.Macro) if len(definitions) == 1 else None
            if macro is None or len(self._inlined) >= _MOST_MACRO_CALLS:
                raise Unreadable
            if any(called_name(inner) == "return" for inner in macro.find_all(nodes.Call)):
                raise Unreadable
            self._inlined[id(call)] = macro
        return self._inlined[id(call)]

    def _is_gated(self, node: nodes.Node) -> bool:
        names = {called_name(call) for call in (node, *node.find_all(nodes.Call))}
        return not names.isdisjoint([*_GATES, *self._gated_macros])

    def _truth(self, test: nodes.Node, incremental: bool) -> bool | None:
        """A condition's value in this kind of run, or None if that depends on something else."""
        if called_name(test) in _GATES:
            return _GATES[called_name(test)] == incremental
        if isinstance(test, nodes.Name) and test.name == "execute":
            return True
        if isinstance(test, nodes.Not):
            inner = self._truth(test.node, incremental)
            return None if inner is None else not inner
        if isinstance(test, nodes.And | nodes.Or):
            sides = {self._truth(test.left, incremental), self._truth(test.right, incremental)}
            deciding = isinstance(test, nodes.Or)
            return deciding if deciding in sides else None if None in sides else not deciding
        if self._is_gated(test):
            raise Unreadable
        return None


@lru_cache(maxsize=1024)
def parsed(jinja: str) -> nodes.Template:
    try:
        return Environment(extensions=["jinja2.ext.do", "jinja2.ext.loopcontrols"]).parse(jinja)
    except (TemplateSyntaxError, RecursionError) as error:
        raise Unreadable from error


def called_name(node: nodes.Node) -> str:
    """The name that a call calls, without its package."""
    if isinstance(node, nodes.Call) and isinstance(node.node, nodes.Name):
        return node.node.name
    if isinstance(node, nodes.Call) and isinstance(node.node, nodes.Getattr):
        return node.node.attr
    return ""


def _variables(trees: Iterable[nodes.Node]) -> set[str]:
    found = (node for tree in trees for node in (tree, *tree.find_all(nodes.Name)))
    return {node.name for node in found if isinstance(node, nodes.Name)} - _CONSTANTS
