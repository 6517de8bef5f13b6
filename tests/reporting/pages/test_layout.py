import random
from itertools import combinations

from contract_court.reporting.graph import reached_graph
from contract_court.reporting.pages.layout import BOX_HEIGHT, draw
from contract_court.simulation.results import Outcome, Status
from tests.support.results import measured, report


def tangle(chance):
    names = ["raw.t"]
    findings = []
    for index in range(chance.randint(1, 60)):
        parents = tuple(chance.sample(names, min(len(names), chance.randint(1, 3))))
        names.append(f"m{index}" + "x" * chance.randint(0, 40))
        findings.append(
            report(names[-1], Outcome(chance.choice([Status.BROKEN, Status.UNCHANGED])), parents=parents)
        )
    chance.shuffle(findings)
    return measured(*findings)


def test_boxes_lie_inside_the_drawing_apart_and_after_what_they_read():
    chance = random.Random(1)
    for _ in range(40):
        measurement = tangle(chance)
        graph = reached_graph(measurement, 24)
        drawing = draw(graph)
        boxes = {box.name: box for box in drawing.boxes}
        assert len(graph.models) + drawing.left_out == len(measurement.findings)
        assert {child for _, child in graph.edges} == {model.name for model in graph.models}
        for box in drawing.boxes:
            assert 0 <= box.x <= drawing.width - box.width
            assert 0 <= box.y <= drawing.height - BOX_HEIGHT
        for one, other in combinations(drawing.boxes, 2):
            assert one.x != other.x or abs(one.y - other.y) >= BOX_HEIGHT
        for parent, child in graph.edges:
            assert boxes[parent].x + boxes[parent].width < boxes[child].x
