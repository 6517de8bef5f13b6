"""What a language model was asked and what it replied, for whoever keeps a log of the talks."""

from collections.abc import Callable, Mapping
from contextvars import ContextVar
from dataclasses import dataclass


@dataclass(frozen=True)
class ModelCall:
    """One request. `problem` says why its reply was of no use; an endpoint's own error text is never kept."""

    messages: tuple[Mapping[str, str], ...]
    reply: str
    problem: str
    seconds: float
    input_tokens: int = 0
    output_tokens: int = 0


on_model_call: ContextVar[Callable[[ModelCall], None] | None] = ContextVar("on_model_call", default=None)
