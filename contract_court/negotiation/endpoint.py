"""A client for OpenAI's chat protocol, with a budget of calls and time. No other module imports openai."""

import json
import os
import threading
import time
from concurrent.futures import Future
from contextlib import suppress
from functools import cache
from typing import Any, TypeVar

import openai
from pydantic import BaseModel, ValidationError

from contract_court.errors import CourtError
from contract_court.negotiation.completion import Completion, Usage
from contract_court.negotiation.model_calls import ModelCall, on_model_call
from contract_court.settings.talks import LanguageModelSettings

# Hosts know the limit on a reply by one name or the other. At Azure it depends on the model.
_OLD_NAME, _NEW_NAME = "max_tokens", "max_completion_tokens"
_TOKENS = 300
# A model's reasoning counts towards the limit.
_TOKENS_TO_REASON = 4000
_OUTAGES_IN_A_ROW = 3

Reply = TypeVar("Reply", bound=BaseModel)


class NoReply(Exception):
    """The model gave nothing usable. The message is shown in the transcript, so it quotes no reply."""


class _WrongLimit(NoReply):
    """The limit on the reply didn't suit this model. It has been changed, so the call is worth repeating."""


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
        self._key = key
        at_openai = self._client.base_url.host == "api.openai.com"
        self._limit_names = [_NEW_NAME, _OLD_NAME] if at_openai else [_OLD_NAME, _NEW_NAME]
        self._tokens = _TOKENS_TO_REASON if at_openai else _TOKENS

    def close(self) -> None:
        self._client.close()

    def ask(self, instructions: str, facts: dict[str, Any], shape: type[Reply]) -> Reply:
        messages = (
            {"role": "system", "content": instructions},
            {"role": "user", "content": json.dumps(facts, default=str)},
        )
        # The limit changes at most twice, and every call counts towards the budget.
        while True:
            with suppress(_WrongLimit):
                return self._call(messages, shape)

    def _call(self, messages: tuple[dict[str, str], ...], shape: type[Reply]) -> Reply:
        started = time.monotonic()
        seconds = min(self._settings.call_seconds, self._deadline - started)
        if self._calls >= self._settings.max_calls or seconds <= 0:
            raise NoReply("the budget of calls or time is spent")
        if self._outages >= _OUTAGES_IN_A_ROW:
            raise NoReply("the endpoint keeps failing")
        self._calls += 1
        text, problem, usage = "", "", Usage()
        try:
            completion = self._completion(messages, shape, seconds)
            text, usage = completion.text, completion.usage or usage
            if completion.is_cut and completion.has_reasoned and self._tokens < _TOKENS_TO_REASON:
                self._tokens = _TOKENS_TO_REASON
                raise _WrongLimit("the model's reasoning left no room for the reply")
            return _reply(completion, shape)
        except NoReply as reason:
            problem = str(reason)
            raise
        finally:
            if listener := on_model_call.get():
                text = text.replace(self._key, "***") if self._key else text
                tokens = usage.prompt_tokens or 0, usage.completion_tokens or 0
                listener(ModelCall(messages, text, problem, time.monotonic() - started, *tokens))

    def _completion(self, messages: Any, shape: type[BaseModel], seconds: float) -> Completion:
        try:
            body = self._post(messages, shape, seconds)
        except (TimeoutError, openai.OpenAIError) as error:
            if len(self._limit_names) > 1 and _refuses(error, self._limit_names[0]):
                refused = self._limit_names.pop(0)
                self._tokens = _TOKENS_TO_REASON
                raise _WrongLimit(f"the endpoint doesn't take {refused}") from error
            self._outages += 1
            raise NoReply(_outage(error)) from error
        self._outages = 0
        try:
            return Completion.model_validate_json(body)
        except ValidationError as error:
            raise NoReply("the endpoint's answer is not a chat completion") from error

    def _post(self, messages: Any, shape: type[BaseModel], seconds: float) -> bytes:
        """The client's timeout starts anew with each byte, so a trickling reply is cut off from outside."""
        body: Future[bytes] = Future()
        limit = {self._limit_names[0]: self._tokens}

        def call() -> None:
            try:
                response = self._client.chat.completions.with_raw_response.create(
                    model=self._settings.model or "",
                    messages=messages,
                    response_format={
                        "type": "json_schema",
                        "json_schema": {
                            "name": shape.__name__,
                            "strict": True,
                            "schema": _schema(shape),
                        },
                    },
                    extra_body=limit,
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


def _reply(completion: Completion, shape: type[Reply]) -> Reply:
    if completion.is_refusal:
        raise NoReply("the model refused")
    if completion.is_cut:
        raise NoReply("the reply was cut short")
    try:
        return shape.model_validate_json(completion.text, strict=True)
    except ValidationError as error:
        raise NoReply("the reply is not the JSON that was asked for") from error


def _refuses(error: Exception, parameter: str) -> bool:
    """Hosts word this in many ways, and all name the parameter."""
    if not isinstance(error, openai.BadRequestError | openai.UnprocessableEntityError):
        return False
    return parameter in error.response.text


def _outage(error: Exception) -> str:
    if isinstance(error, openai.APIStatusError):
        return f"the endpoint answered with status {error.status_code}"
    if isinstance(error, TimeoutError | openai.APITimeoutError):
        return "the call timed out"
    return "the endpoint could not be reached"
