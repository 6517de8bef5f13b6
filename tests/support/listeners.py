"""A mail server and a webhook on loopback, which keep what they are sent."""

import email
import email.policy
import json
import threading
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, HTTPServer

from aiosmtpd.controller import Controller

from tests.support.dagster_server import free_port

SECRET = "s3cret-token"


@dataclass
class Listeners:
    """`mail` and `posts` hold (title, body). The webhook answers 500 while `is_down`."""

    variables: dict = field(default_factory=dict)
    mail: list = field(default_factory=list)
    posts: list = field(default_factory=list)
    is_down: bool = False
    refused: int = 0

    async def handle_DATA(self, server, session, envelope):
        message = email.message_from_bytes(envelope.content, policy=email.policy.default)
        self.mail.append((message["Subject"], message.get_body(("plain", "html")).get_content()))
        return "250 OK"


@contextmanager
def listening():
    heard = Listeners()

    class Webhook(BaseHTTPRequestHandler):
        def do_POST(self):
            post, is_down = json.loads(self.rfile.read(int(self.headers["Content-Length"]))), heard.is_down
            heard.refused += is_down
            heard.posts += [] if is_down else [(post["title"], post["message"])]
            self.send_response(500 if is_down else 200)
            self.end_headers()

        def log_message(self, *_):
            pass

    mail = Controller(
        heard, hostname="127.0.0.1", port=free_port(), server_hostname="localhost", ready_timeout=60
    )
    mail.start()
    with HTTPServer(("127.0.0.1", 0), Webhook) as web:
        threading.Thread(target=web.serve_forever, daemon=True).start()
        heard.variables = {
            "TEAM_MAIL": f"mailto://127.0.0.1:{mail.port}?from=court@example.com&to=team@example.com&mode=insecure",
            "TEAM_HOOK": f"json://127.0.0.1:{web.server_port}/{SECRET}",
            "NO_PROXY": "127.0.0.1",
            "no_proxy": "127.0.0.1",
        }
        try:
            yield heard
        finally:
            web.shutdown()
            mail.stop()
