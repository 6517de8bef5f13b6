import dagster as dg
import pytest

from tests.support.dagster_runs import Deployment, tiny_project


@pytest.fixture
def instance():
    with dg.DagsterInstance.ephemeral() as instance:
        yield instance


@pytest.fixture
def deployment(example, instance, monkeypatch):
    monkeypatch.setenv("CONTRACT_COURT_TODAY", "2027-01-04")
    return Deployment(example, instance)


@pytest.fixture
def tiny(tmp_path, instance, monkeypatch):
    monkeypatch.setenv("CONTRACT_COURT_TODAY", "2027-01-04")
    return Deployment(tiny_project(tmp_path / "tiny"), instance)
