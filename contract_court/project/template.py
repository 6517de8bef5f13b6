"""A model's Jinja as text with holes. The template is parsed and never run."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from jinja2 import Environment, TemplateSyntaxError, nodes

from contract_court.project.nodes import Node

# Each call's answer in an incremental run; in a full one it is the opposite.
_GATES = {"is_incremental": True, "should_full_refresh": False}
_SILENT = (nodes.Assign, nodes.AssignBlock, nodes.ExprStmt, nodes.Macro)
_MOST_OUTLINES = 64


class Unreadable(Exception):
    """Only dbt can say what this template gives."""


@dataclass(frozen=True, eq=False)
class Hole:
    """Text that only dbt can work out."""

    node: nodes.Node


Outline = tuple[str | Hole, ...]


class Template:
    def __init__(self, model: Node, parents: Sequence[Node]) -> None:
        try:
            self._tree = Environment(extensions=["jinja2.ext.do", "jinja2.ext.loopcontrols"]).parse(model.raw)
        except (TemplateSyntaxError, RecursionError) as error:
            raise Unreadable from error
        self._model = model
        self._parents = parents
        self._holes: dict[int, Hole] = {}

    def outlines(self, incremental: bool) -> list[Outline]:
        """What the template could give in this kind of run. A hole is the same object in every outline."""
        return self._outlines(self._tree.body, incremental)

    def shares_variables(self, outline: Outline) -> bool:
        """Whether a hole may depend on a variable that differs between the two kinds of run."""
        gated = [block for block in self._tree.find_all(nodes.If) if _is_gated(block.test)]
        written = _names(statement for block in gated for statement in block.find_all(_SILENT))
        written -= {"this", "ref", "source", "var", "config"}
        for statement in self._tree.find_all(_SILENT):
            if not written.isdisjoint(_names([statement])):
                written |= _names([statement]) - {"this", "ref", "source", "var", "config"}
        return not written.isdisjoint(_names(piece.node for piece in outline if isinstance(piece, Hole)))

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
            return [tuple(self._piece(part) for part in statement.nodes)]
        if not _is_gated(statement):
            return [()] if isinstance(statement, _SILENT) else [(self._hole(statement),)]
        if not isinstance(statement, nodes.If):
            raise Unreadable
        outlines = []
        for branch in (statement, *statement.elif_):
            truth = _truth(branch.test, incremental)
            if truth is not False:
                outlines += self._outlines(branch.body, incremental)
            if truth:
                return outlines
        return outlines + self._outlines(statement.else_, incremental)

    def _piece(self, part: nodes.Node) -> str | Hole:
        if isinstance(part, nodes.TemplateData):
            return part.data
        if _called(part) == "config":
            return ""
        if isinstance(part, nodes.Name) and part.name == "this":
            return self._model.written
        if _is_gated(part):
            raise Unreadable
        if isinstance(part, nodes.Call) and _called(part) in ("ref", "source"):
            names = [argument.value if isinstance(argument, nodes.Const) else None for argument in part.args]
            if _called(part) == "source":
                meant = [node for node in self._parents if [node.source_name, node.name] == names]
            else:
                meant = [node for node in self._parents if not node.source_name and [node.name] == names[-1:]]
            if len(meant) == 1:
                return meant[0].written
        return self._hole(part)

    def _hole(self, node: nodes.Node) -> Hole:
        return self._holes.setdefault(id(node), Hole(node))


def _called(node: nodes.Node) -> str:
    if isinstance(node, nodes.Call) and isinstance(node.node, nodes.Name):
        return node.node.name
    if isinstance(node, nodes.Call) and isinstance(node.node, nodes.Getattr):
        return node.node.attr if node.node.attr in _GATES else ""
    return ""


def _is_gated(node: nodes.Node) -> bool:
    return any(_called(call) in _GATES for call in (node, *node.find_all(nodes.Call)))


def _truth(test: nodes.Node, incremental: bool) -> bool | None:
    """A condition's value in this kind of run, or None if that depends on something else."""
    if _called(test) in _GATES:
        return _GATES[_called(test)] == incremental
    if isinstance(test, nodes.Name) and test.name == "execute":
        return True
    if isinstance(test, nodes.Not):
        inner = _truth(test.node, incremental)
        return None if inner is None else not inner
    if isinstance(test, nodes.And | nodes.Or):
        sides = {_truth(test.left, incremental), _truth(test.right, incremental)}
        deciding = isinstance(test, nodes.Or)
        return deciding if deciding in sides else None if None in sides else not deciding
    if _is_gated(test):
        raise Unreadable
    return None


def _names(trees: Iterable[nodes.Node]) -> set[str]:
    return {
        name.name
        for tree in trees
        for name in (tree, *tree.find_all(nodes.Name))
        if isinstance(name, nodes.Name)
    }
