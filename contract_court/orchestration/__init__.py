"""The Dagster shell. Dagster is imported only when one of its modules is."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from contract_court.orchestration.build import build_definitions
    from contract_court.orchestration.component import ContractCourtComponent
    from contract_court.orchestration.resources import SparkResource

__all__ = ["ContractCourtComponent", "SparkResource", "build_definitions"]

_MODULES = {"ContractCourtComponent": "component", "SparkResource": "resources", "build_definitions": "build"}


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
