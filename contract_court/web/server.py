"""The routes put together, and served."""

import os
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import uvicorn
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.base import BaseHTTPMiddleware
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import Route

from contract_court.errors import CourtError
from contract_court.reporting.pages.app.refusals import Refusal, error_page, refusal_page
from contract_court.web import actions, views
from contract_court.web.access import Access
from contract_court.web.site import Site, site_of

_ROUTES = (
    Route("/", views.board),
    Route("/teams/{team:path}", views.team),
    Route("/cases/{change:path}", views.case),
    Route("/contracts/{contract:path}", views.contract),
    Route("/preview", views.preview),
    Route("/try", views.trial),
    Route("/sweep", views.sweep),
    Route("/submitted/{job}", views.submitted),
    Route("/progress/{job}", views.progress),
    Route("/decide", actions.decide, methods=["POST"]),
    Route("/needs", actions.keep_needs, methods=["POST"]),
    Route("/measure-again", actions.measure_again, methods=["POST"]),
    Route("/sweep", actions.sweep, methods=["POST"]),
)


def build_app(site: Site, access: Access) -> Starlette:
    app = Starlette(
        routes=_ROUTES,
        middleware=[Middleware(BaseHTTPMiddleware, dispatch=access)],
        exception_handlers={HTTPException: _no_such_page, CourtError: _failed, Exception: _failed},
    )
    app.router.redirect_slashes = False
    app.state.site = site
    return app


def listen(host: str, port: int, flag: str) -> socket.socket:
    """A socket for `serving`. Port 0 is any that is free; `flag` is the option that chooses another."""
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
        raise CourtError(
            f"Port {port} of {host} cannot be used: {reason}", remedy=f"Choose another with {flag}."
        ) from error


@contextmanager
def serving(site: Site, access: Access, listener: socket.socket) -> Iterator[threading.Thread]:
    """Serve in a thread until the block ends. Signals stay with the main thread."""
    config = uvicorn.Config(
        build_app(site, access),
        # The log of requests would hold the token.
        access_log=False,
        log_level="warning",
        # `Access` must see the address that really connects, whatever X-Forwarded-For claims.
        proxy_headers=False,
        server_header=False,
        lifespan="off",
        ws="none",
        timeout_graceful_shutdown=5,
    )
    server = uvicorn.Server(config)
    thread = threading.Thread(target=server.run, args=([listener],), name="court-app")
    with listener:
        thread.start()
        try:
            yield thread
        finally:
            server.should_exit = True
            thread.join()
            site.jobs.close()


def _no_such_page(_request: Request, _error: Exception) -> Response:
    return HTMLResponse(refusal_page(Refusal.NO_PAGE), Refusal.NO_PAGE.status)


def _failed(request: Request, error: Exception) -> Response:
    site, status = site_of(request), 422 if isinstance(error, CourtError) else 500
    return HTMLResponse(error_page(error, site.values, site.project_dir), status)
