import pytest

from contract_court.simulation.simulator import Simulator
from tests.web.support import app_on, make_shop


@pytest.fixture
def root(tmp_path):
    return make_shop(tmp_path / "shop")


@pytest.fixture
def visitor(root):
    with app_on(root) as visitors:
        yield visitors()


@pytest.fixture
def measured(monkeypatch):
    """The names of the changes that have really been measured, in order."""
    names, measure = [], Simulator.measure

    def counted(self, *changes, **options):
        names.append("+".join(change.name for change in changes))
        return measure(self, *changes, **options)

    monkeypatch.setattr(Simulator, "measure", counted)
    return names
