"""A scripted server on loopback that speaks OpenAI's chat protocol."""

import json
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from contract_court.settings.talks import LanguageModelSettings


def completion(content, finish_reason="stop", refusal=None):
    text = content if isinstance(content, str | None) else json.dumps(content)
    message = {"role": "assistant", "content": text, "refusal": refusal}
    return 200, json.dumps({"choices": [{"message": message, "finish_reason": finish_reason}]})


def faithful(shape, facts):
    """A model that does as it is told."""
    if shape == "Reading":
        return completion({"summary": "The author changes a column.", "keeps_values": False})
    if shape == "Offer":
        return completion(facts["suggested"] | {"line": "Here is our offer."})
    return completion({"stance": facts["stance"], "line": f"Speaking for {facts['team']}: {facts['draft']}"})


class ChatServer(ThreadingHTTPServer):
    """`script(shape, facts)` gives a status and a body. A body that is no string is sent in pieces."""

    script = staticmethod(faithful)

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.requests = []
        self.closing = threading.Event()

    def settings(self, **fields):
        return LanguageModelSettings("scripted", f"http://127.0.0.1:{self.server_port}/v1", **fields)


class _Handler(BaseHTTPRequestHandler):
    disable_nagle_algorithm = True

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(request)
        shape = request["response_format"]["json_schema"]["name"]
        status, body = self.server.script(shape, json.loads(request["messages"][-1]["content"]))
        with suppress(ConnectionError):
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            for piece in [body] if isinstance(body, str) else body:
                self.wfile.write(piece.encode())

    def log_message(self, *_):
        pass


@contextmanager
def chat_server():
    with ChatServer() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.closing.set()
            server.shutdown()
