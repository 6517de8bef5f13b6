"""A client for OpenAI's chat protocol, with a budget of calls and time. No other module imports openai."""

import json
import os
import threading
import time
from concurrent.futures import Future
from functools import cache
from typing import Any, TypeVar

import openai
from pydantic import BaseModel, ValidationError

from contract_court.errors import CourtError
from contract_court.settings.talks import LanguageModelSettings

_MAX_TOKENS = 300
# OpenAI's own models want the limit under its newer name, and count their reasoning towards it.
_MAX_TOKENS_AT_OPENAI = 4000
_OUTAGES_IN_A_ROW = 3

Reply = TypeVar("Reply", bound=BaseModel)


class NoReply(Exception):
    """The model gave nothing usable. The message is shown in the transcript, so it quotes no reply."""


class Endpoint:
    def __init__(self, settings: LanguageModelSettings) -> None:
        key = os.environ.get(settings.api_key_env)
        if not key and not settings.base_url:
            raise CourtError(
                f"llm.model is set, but the variable {settings.api_key_env} holds no key",
                remedy="Set it, or give llm.base_url for a local server, or remove llm.model.",
            )
        if key and not (key.isascii() and key.isprintable()):
            raise CourtError(f"The key in {settings.api_key_env} is not plain text", remedy="Set it again.")
        self._settings = settings
        self._client = openai.OpenAI(api_key=key or "none", base_url=settings.base_url, max_retries=0)
        self._deadline = time.monotonic() + settings.total_seconds
        self._calls = 0
        self._outages = 0

    def close(self) -> None:
        self._client.close()

    def ask(self, instructions: str, facts: dict[str, Any], shape: type[Reply]) -> Reply:
        seconds = min(self._settings.call_seconds, self._deadline - time.monotonic())
        if self._calls >= self._settings.max_calls or seconds <= 0:
            raise NoReply("the budget of calls or time is spent")
        if self._outages >= _OUTAGES_IN_A_ROW:
            raise NoReply("the endpoint keeps failing")
        self._calls += 1
        try:
            body = self._post(instructions, facts, shape, seconds)
        except (TimeoutError, openai.OpenAIError) as error:
            self._outages += 1
            raise NoReply(_outage(error)) from error
        self._outages = 0
        return _parse(body, shape)

    def _post(
        self, instructions: str, facts: dict[str, Any], shape: type[BaseModel], seconds: float
    ) -> bytes:
        """The client's timeout starts anew with each byte, so a trickling reply is cut off from outside."""
        body: Future[bytes] = Future()
        at_openai = self._client.base_url.host == "api.openai.com"

        def call() -> None:
            try:
                response = self._client.chat.completions.with_raw_response.create(
                    model=self._settings.model or "",
                    messages=[
                        {"role": "system", "content": instructions},
                        {"role": "user", "content": json.dumps(facts, default=str)},
                    ],
                    response_format={
                        "type": "json_schema",
                        "json_schema": {
                            "name": shape.__name__,
                            "strict": True,
                            "schema": _schema(shape),
                        },
                    },
                    max_tokens=openai.omit if at_openai else _MAX_TOKENS,
                    max_completion_tokens=_MAX_TOKENS_AT_OPENAI if at_openai else openai.omit,
                    timeout=seconds,
                )
                body.set_result(response.content)
            except openai.OpenAIError as error:
                body.set_exception(error)

        threading.Thread(target=call, daemon=True).start()
        return body.result(seconds)


@cache
def _schema(shape: type[BaseModel]) -> dict[str, Any]:
    return shape.model_json_schema()


class _Message(BaseModel):
    content: str | None = None
    refusal: str | None = None


class _Choice(BaseModel):
    message: _Message
    finish_reason: str | None = None


class _Completion(BaseModel):
    choices: list[_Choice]


def _parse(body: bytes, shape: type[Reply]) -> Reply:
    try:
        choice = _Completion.model_validate_json(body).choices[0]
    except (ValidationError, IndexError) as error:
        raise NoReply("the endpoint's answer is not a chat completion") from error
    if choice.message.refusal or choice.finish_reason == "content_filter":
        raise NoReply("the model refused")
    if choice.finish_reason == "length":
        raise NoReply("the reply was cut short")
    try:
        return shape.model_validate_json(choice.message.content or "", strict=True)
    except ValidationError as error:
        raise NoReply("the reply is not the JSON that was asked for") from error


def _outage(error: Exception) -> str:
    if isinstance(error, openai.APIStatusError):
        return f"the endpoint answered with status {error.status_code}"
    if isinstance(error, TimeoutError | openai.APITimeoutError):
        return "the call timed out"
    return "the endpoint could not be reached"
