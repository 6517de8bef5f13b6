"""Places a lineage graph on a plane: sources on the left, each model to the right of all that it reads."""

from dataclasses import dataclass
from graphlib import TopologicalSorter
from itertools import pairwise
from statistics import fmean

from contract_court.reporting.graph import Graph
from contract_court.simulation.results import Finding

BOX_HEIGHT = 46
_LANE_HEIGHT = 2
_ROW_GAP = 12
_LAYER_GAP = 44
_MARGIN = 4
_PADDING = 24
_CHARACTER_WIDTH = 7.6
_SHORTEST_LABEL = 15
_LONGEST_LABEL = 30

# A node in its own layer, or the lane that its edges take through a later one.
_Slot = tuple[str, int]


@dataclass(frozen=True)
class Box:
    """A model, or a source table when `finding` is None."""

    name: str
    label: str
    x: int
    y: int
    width: int
    finding: Finding | None


@dataclass(frozen=True)
class Drawing:
    width: int
    height: int
    boxes: tuple[Box, ...]
    paths: tuple[str, ...]
    left_out: int


def draw(graph: Graph) -> Drawing:
    findings = {model.name: model for model in graph.models}
    layers = _layers(graph)
    # An edge that skips layers gets a lane in each, so that it never passes behind a box.
    feeds: dict[_Slot, list[_Slot]] = {slot: [] for slot in layers.items()}
    for parent, child in graph.edges:
        lanes = [(parent, layer) for layer in range(layers[parent], layers[child])]
        for earlier, later in pairwise([*lanes, (child, layers[child])]):
            if earlier not in feeds.setdefault(later, []):
                feeds[later].append(earlier)

    middles = _middles(feeds, layers)
    widths = [0] * (max(layers.values()) + 1)
    for name, layer in layers.items():
        characters = max(len(_label(name)), _SHORTEST_LABEL)
        widths[layer] = max(widths[layer], round(characters * _CHARACTER_WIDTH) + _PADDING)
    lefts = [_MARGIN + sum(widths[:layer]) + _LAYER_GAP * layer for layer in range(len(widths))]

    def path(earlier: _Slot, later: _Slot) -> str:
        name, layer = later
        start, bend, end = lefts[layer] - _LAYER_GAP, lefts[layer] - _LAYER_GAP // 2, lefts[layer]
        curve = f"M{start} {middles[earlier]}C{bend} {middles[earlier]} {bend} {middles[later]} {end} "
        return f"{curve}{middles[later]}" + ("" if layers[name] == layer else f"h{widths[layer]}")

    boxes = tuple(
        Box(
            name,
            _label(name),
            lefts[layer],
            middles[name, layer] - BOX_HEIGHT // 2,
            widths[layer],
            findings.get(name),
        )
        for name, layer in layers.items()
    )
    return Drawing(
        width=lefts[-1] + widths[-1] + _MARGIN,
        height=max(max(box.y for box in boxes) + BOX_HEIGHT, *middles.values()) + _MARGIN,
        boxes=boxes,
        paths=tuple(path(earlier, later) for later, earliers in feeds.items() for earlier in earliers),
        left_out=graph.left_out,
    )


def _label(name: str) -> str:
    """Cut in the middle, since similar models mostly differ at one end."""
    half = _LONGEST_LABEL // 2
    return name if len(name) <= _LONGEST_LABEL else f"{name[: half - 1]}…{name[-half:]}"


def _layers(graph: Graph) -> dict[str, int]:
    parents: dict[str, list[str]] = {name: [] for name in (*graph.tables, *(m.name for m in graph.models))}
    for parent, child in graph.edges:
        parents[child].append(parent)
    layers: dict[str, int] = {}
    for name in TopologicalSorter(parents).static_order():
        layers[name] = max((layers[parent] + 1 for parent in parents[name]), default=0)
    return layers


def _middles(feeds: dict[_Slot, list[_Slot]], layers: dict[str, int]) -> dict[_Slot, int]:
    """Each layer is ordered by where its inputs lie, which avoids most crossings, and is then centred."""
    middles: dict[_Slot, float] = {}
    tallest = 0.0
    for layer in range(max(layers.values()) + 1):
        slots = [slot for slot in feeds if slot[1] == layer]
        slots.sort(key=lambda slot: fmean([middles[earlier] for earlier in feeds[slot]] or [0]))
        heights = [BOX_HEIGHT if layers[name] == layer else _LANE_HEIGHT for name, _ in slots]
        total = sum(heights) + _ROW_GAP * (len(slots) - 1)
        top = -total / 2
        for slot, height in zip(slots, heights, strict=True):
            middles[slot] = top + height / 2
            top += height + _ROW_GAP
        tallest = max(tallest, total)
    return {slot: round(middle + tallest / 2) + _MARGIN for slot, middle in middles.items()}
