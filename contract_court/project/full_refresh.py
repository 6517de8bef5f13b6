"""A model's SQL for a full or an incremental run, when the manifest holds that of the other kind or none.

The compiled text is laid against the template to learn what each hole gave. The template's
other outline is then filled with those same texts. Any doubt gives None.
"""

from collections.abc import Mapping, Sequence

from contract_court.project.nodes import Node
from contract_court.project.template import Hole, Outline, Template, Unreadable

# Fewer characters than this may turn up in a macro's output by chance.
_COINCIDENCE = 6


def without_compiling(model: Node, parents: Sequence[Node]) -> str | None:
    """The SQL of a model whose only Jinja is `config`, `ref` and `source`."""
    if any(parent.is_ephemeral for parent in parents):
        return None
    try:
        outlines = Template(model, parents, {}).outlines(incremental=False)
    except Unreadable:
        return None
    return _filled(outlines[0], {}) if len(outlines) == 1 else None


def recovered(
    model: Node, parents: Sequence[Node], gated_macros: Mapping[str, Sequence[str]], incremental: bool = False
) -> str | None:
    """An incremental model's SQL for this kind of run, whichever way it was compiled."""
    compiled = model.compiled or ""
    for text, position, ctes in _without_ephemerals(compiled, model.injected):
        try:
            sql = _recovered(Template(model, parents, gated_macros), text, incremental)
        except Unreadable:
            return None
        if sql is None:
            continue
        if not ctes or sql[: position + 6] == text[: position + 6]:
            return sql[:position] + ctes + sql[position:]
        return f"with {model.injected}\nselect * from (\n{sql}\n) as full_refresh"
    return None


def _without_ephemerals(compiled: str, injected: str) -> list[tuple[str, int, str]]:
    """The ways in which dbt may have added ephemeral parents: the text before, the place, the addition."""
    if not injected:
        return [(compiled, 0, "")]
    additions = (f"{injected}, ", f"with{injected} ")
    return [
        (compiled.replace(ctes, "", 1), compiled.index(ctes), ctes) for ctes in additions if ctes in compiled
    ]


def _recovered(template: Template, compiled: str, incremental: bool) -> str | None:
    wanted = template.outlines(incremental)
    outlines = dict.fromkeys([*wanted, *template.outlines(not incremental)])
    fitting = {
        outline: _fixed_length(outline) for outline in outlines if _aligned(outline, compiled) is not None
    }
    if not fitting or any(template.shares_variables(outline) for outline in wanted):
        return None
    # A hole can swallow any text, so the outline that explains clearly more of it is the one that was used.
    likely = [outline for outline, length in fitting.items() if length > max(fitting.values()) - _COINCIDENCE]
    if all(outline in wanted for outline in likely):
        return compiled
    if len(wanted) > 1:
        return None
    # Where a hole's edge is uncertain, the earliest and the latest reading must agree.
    results = {
        _filled(wanted[0], _aligned(outline, compiled, backwards) or {})
        for outline in likely
        for backwards in (False, True)
    }
    return results.pop() if len(results) == 1 else None


def _fixed_length(outline: Outline) -> int:
    return sum(len("".join(piece.split())) for piece in outline if isinstance(piece, str))


def _aligned(outline: Outline, text: str, backwards: bool = False) -> dict[Hole, str] | None:
    """Each hole's text, with every run of fixed text as early as it fits; None if the text doesn't fit."""
    if backwards:
        mirrored = tuple(piece[::-1] if isinstance(piece, str) else piece for piece in reversed(outline))
        found = _aligned(mirrored, text[::-1])
        return None if found is None else {hole: value[::-1] for hole, value in found.items()}
    holes: list[Hole] = []
    runs = [""]
    for piece in outline:
        if isinstance(piece, Hole):
            holes.append(piece)
            runs.append("")
        else:
            runs[-1] += piece
    if not text.startswith(runs[0]) or not text.endswith(runs[-1]):
        return None
    values, position = {}, len(runs[0])
    for hole, run in zip(holes, runs[1:], strict=True):
        end = len(text) - len(run) if hole is holes[-1] else text.find(run, position)
        if end < position:
            return None
        values[hole], position = text[position:end], end + len(run)
    return values if position == len(text) else None


def _filled(outline: Outline, values: Mapping[Hole, str]) -> str | None:
    parts = []
    for piece in outline:
        if isinstance(piece, str):
            parts.append(piece)
        elif piece in values:
            parts.append(values[piece])
        else:
            # The same expression may stand in the branch that was compiled.
            twins = {value for hole, value in values.items() if hole.node == piece.node}
            if len(twins) != 1:
                return None
            parts.append(twins.pop())
    return "".join(parts)
