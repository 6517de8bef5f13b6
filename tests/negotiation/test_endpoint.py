"""The ways in which hosts of language models differ."""

import json
from contextlib import closing

import pytest

from contract_court.negotiation.endpoint import Endpoint, NoReply
from contract_court.negotiation.model_calls import on_model_call
from contract_court.negotiation.voice import Reading
from tests.support.chat_server import chat_server

READING = Reading(summary="It renames a column.", keeps_values=True)
TEXT = READING.model_dump_json()
REASONING = {"type": "reasoning", "summary": [{"type": "summary_text", "text": '{"summary": "A draft"}'}]}


@pytest.fixture(scope="module")
def shared_server():
    with chat_server() as running:
        yield running


@pytest.fixture
def server(shared_server):
    shared_server.requests.clear()
    return shared_server


def reply(content, finish_reason="stop", usage=None, **message):
    choice = {"message": {"content": content, **message}, "finish_reason": finish_reason}
    return 200, json.dumps({"choices": [choice], "usage": usage})


def ask(server, times=1, **settings):
    with closing(Endpoint(server.settings(**settings))) as endpoint:
        return [endpoint.ask("Read it.", {}, Reading) for _ in range(times)]


def limits(server):
    return [{key: value for key, value in each.items() if "tokens" in key} for each in server.requests]


@pytest.mark.parametrize(
    "refusal",
    [
        (400, '{"error": {"message": "Unsupported parameter: \'max_tokens\' is not supported."}}'),
        (400, '{"error": {"message": "Unsupported parameter.", "param": "max_tokens"}}'),
        (422, '{"detail": [{"type": "extra_forbidden", "loc": ["body", "max_tokens"]}]}'),
        (400, "unknown field max_tokens"),
    ],
)
def test_a_host_that_refuses_max_tokens_gets_the_newer_name_from_then_on(server, refusal):
    server.script = lambda *_: refusal if "max_tokens" in server.requests[-1] else reply(TEXT)
    assert ask(server, 2) == [READING] * 2
    assert limits(server) == [{"max_tokens": 300}, *[{"max_completion_tokens": 4000}] * 2]


@pytest.mark.parametrize(
    ("body", "calls"), [("No such model", 1), ("Neither max_tokens nor max_completion_tokens", 2)]
)
def test_a_refusal_that_no_other_limit_mends_is_not_repeated(server, body, calls):
    server.script = lambda *_: (400, body)
    with pytest.raises(NoReply, match="status 400"):
        ask(server)
    assert len(server.requests) == calls


def test_a_repeated_call_stays_within_the_budget(server):
    server.script = lambda *_: (400, "max_tokens")
    with pytest.raises(NoReply, match="budget"):
        ask(server, max_calls=1)
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    "content",
    [
        [REASONING, {"type": "text", "text": TEXT}],
        [{"type": "thinking", "text": "Hm."}, {"type": "output_text", "text": TEXT}],
        [{"type": "text", "text": TEXT[:9]}, {"type": "text", "text": TEXT[9:]}],
        [TEXT],
        {"type": "text", "text": TEXT},
        f"<think>\nIs it {{}}?\n</think>\n{TEXT}",
    ],
)
def test_the_text_is_found_among_parts_and_reasoning(server, content):
    server.script = lambda *_: reply(content)
    assert ask(server) == [READING]


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        ([{"type": "refusal", "refusal": "No."}], "refused"),
        ([REASONING], "not the JSON"),
        ([], "not the JSON"),
    ],
)
def test_parts_without_a_text_are_no_reply(server, content, reason):
    server.script = lambda *_: reply(content)
    with pytest.raises(NoReply, match=reason):
        ask(server)


@pytest.mark.parametrize(
    "cut",
    [
        reply(None, "length"),
        reply([REASONING, {"type": "text", "text": '{"su'}], "length"),
        reply('{"su', "length", reasoning_content="Hm."),
        reply('{"su', "length", {"completion_tokens_details": {"reasoning_tokens": 297}}),
        reply("<think>Hm", "length"),
    ],
)
def test_a_model_that_reasons_is_given_room(server, cut):
    server.script = lambda *_: cut if server.requests[-1]["max_tokens"] == 300 else reply(TEXT)
    assert ask(server, 2) == [READING] * 2
    assert [each["max_tokens"] for each in limits(server)] == [300, 4000, 4000]


@pytest.mark.parametrize(("content", "calls"), [('{"summary": "On and on', 1), (None, 2)])
def test_a_model_that_never_ends_is_given_up(server, content, calls):
    server.script = lambda *_: reply(content, "length")
    with pytest.raises(NoReply, match="cut short"):
        ask(server)
    assert len(server.requests) == calls


def test_a_listener_hears_each_call_and_never_the_key(server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-hush")
    echo = reply(TEXT.replace("a column", "sk-hush"), usage={"prompt_tokens": 7, "completion_tokens": 3})
    server.script = lambda *_: echo if len(server.requests) > 1 else (400, "max_tokens, with sk-hush")
    calls = []
    token = on_model_call.set(calls.append)
    try:
        ask(server)
    finally:
        on_model_call.reset(token)
    assert [(call.problem, call.input_tokens, call.output_tokens) for call in calls] == [
        ("the endpoint doesn't take max_tokens", 0, 0),
        ("", 7, 3),
    ]
    assert list(calls[1].messages) == server.requests[1]["messages"]
    assert "It renames" in calls[1].reply
    assert "hush" not in repr(calls)
