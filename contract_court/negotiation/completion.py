"""A chat completion, in the forms that hosts give it."""

import re
from typing import Any

from pydantic import BaseModel, Field

# Servers that don't set a model's reasoning apart leave it at the start of the text.
_THINKING = re.compile(r"\A\s*<think>.*?(</think>|\Z)", re.DOTALL)


class _Part(BaseModel):
    type: str = "text"
    text: Any = None


class _Message(BaseModel):
    content: str | list[_Part | str] | _Part | None = None
    refusal: str | None = None
    reasoning: Any = None
    reasoning_content: Any = None


class _Choice(BaseModel):
    message: _Message
    finish_reason: str | None = None


class Usage(BaseModel):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    completion_tokens_details: dict[str, Any] | None = None


class Completion(BaseModel):
    choices: list[_Choice] = Field(min_length=1)
    usage: Usage | None = None

    @property
    def text(self) -> str:
        """The reply, without the reasoning that led to it."""
        return _THINKING.sub("", self._written)

    @property
    def is_refusal(self) -> bool:
        choice = self.choices[0]
        in_parts = any(part.type == "refusal" for part in self._parts)
        return bool(choice.message.refusal) or in_parts or choice.finish_reason == "content_filter"

    @property
    def is_cut(self) -> bool:
        return self.choices[0].finish_reason == "length"

    @property
    def has_reasoned(self) -> bool:
        """Whether tokens went on something other than the reply. Some hosts show only that it is empty."""
        message = self.choices[0].message
        details = (self.usage and self.usage.completion_tokens_details) or {}
        return bool(
            message.reasoning
            or message.reasoning_content
            or details.get("reasoning_tokens")
            or any(part.type in ("reasoning", "thinking") for part in self._parts)
            or _THINKING.match(self._written)
            or not self._written
        )

    @property
    def _parts(self) -> list[_Part]:
        content = self.choices[0].message.content or []
        parts = content if isinstance(content, list) else [content]
        return [_Part(text=part) if isinstance(part, str) else part for part in parts]

    @property
    def _written(self) -> str:
        texts = (part.text for part in self._parts if part.type in ("text", "output_text"))
        return "".join(text for text in texts if isinstance(text, str))
