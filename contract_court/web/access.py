"""Who gets in: the holder of the token on this machine, or else the user whom a trusted proxy names."""

import hmac
import secrets
from dataclasses import dataclass, field
from ipaddress import IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network
from urllib.parse import parse_qsl, urlsplit

from starlette.datastructures import FormData
from starlette.middleware.base import RequestResponseEndpoint
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response

from contract_court.errors import CourtError
from contract_court.reporting.pages.app.refusals import Refusal, refusal_page

LOOPBACK = "127.0.0.1"
_FORM_BYTES = 64 * 1024
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "frame-ancestors 'none'",
    # With no-referrer a browser would send our own forms with the origin `null`.
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


@dataclass(frozen=True)
class Proxy:
    """It signs users in, names them in `header`, connects from `networks`, and serves the app at `url`."""

    header: str
    networks: tuple[IPv4Network | IPv6Network, ...]
    url: str

    def is_at(self, host: str) -> bool:
        try:
            address = ip_address(host)
        except ValueError:
            return False
        address = (isinstance(address, IPv6Address) and address.ipv4_mapped) or address
        return any(address in network for network in self.networks)


def proxy_from(host: str, header: str | None, addresses: list[str], url: str | None) -> Proxy | None:
    """The proxy that the options describe. Without one, the app listens on this machine only."""
    if host == LOOPBACK and not (header or addresses or url):
        return None
    if not (header and addresses and url):
        raise CourtError(
            f"The app listens on {LOOPBACK} with a token, or else behind a proxy that signs users in",
            remedy="For a proxy, give all of --user-header, --trusted-proxy and --url.",
        )
    try:
        networks = tuple(ip_network(address, strict=False) for address in addresses)
        parts = urlsplit(url.lower())
        is_default_port = parts.port == {"http": 80, "https": 443}.get(parts.scheme)
    except ValueError as error:
        raise CourtError(str(error), remedy="Correct --trusted-proxy or --url.") from None
    if any(network.prefixlen == 0 for network in networks):
        raise CourtError(
            "--trusted-proxy would let anyone claim any name", remedy="Give the proxy's address."
        )
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.path.strip("/") or parts.username:
        raise CourtError(f"--url can't be {url}", remedy="Give one with no path: https://court.example.com")
    return Proxy(
        header,
        networks,
        f"{parts.scheme}://{parts.netloc.rpartition(':')[0] if is_default_port else parts.netloc}",
    )


@dataclass(frozen=True)
class Access:
    """Stands before every route. It leaves `user`, `form_key` and a POST's `form` in the request's state."""

    port: int
    proxy: Proxy | None = None
    token: str = field(default_factory=lambda: secrets.token_urlsafe(24), repr=False)

    @property
    def url(self) -> str:
        return self.proxy.url if self.proxy else f"http://{LOOPBACK}:{self.port}"

    @property
    def entrance(self) -> str:
        """The address to print."""
        return self.url if self.proxy else f"{self.url}/?token={self.token}"

    async def __call__(self, request: Request, call_next: RequestResponseEndpoint) -> Response:
        answer = await self._intercepted(request) or await call_next(request)
        if isinstance(answer, Refusal):
            answer = HTMLResponse(refusal_page(answer), answer.status)
        answer.headers.update(_HEADERS)
        return answer

    async def _intercepted(self, request: Request) -> Refusal | Response | None:
        origin = self._origin(request)
        if origin is None:
            return Refusal.WRONG_HOST
        user = None
        if self.proxy:
            if not (request.client and self.proxy.is_at(request.client.host)):
                return Refusal.NOT_THE_PROXY
            # A second value would be the visitor's own, which the proxy failed to remove.
            names = request.headers.getlist(self.proxy.header)
            if len(names) != 1 or not (user := names[0].encode("latin-1").decode(errors="replace").strip()):
                return Refusal.NO_USER
        elif request.method == "GET" and _equal(request.query_params.get("token", ""), self.token):
            return self._welcome(request)
        elif not _equal(request.cookies.get(self._cookie, ""), self.token):
            return Refusal.NO_TOKEN
        request.state.user = user
        request.state.form_key = hmac.new(self.token.encode(), repr(user).encode(), "sha256").hexdigest()
        is_foreign = request.headers.get("sec-fetch-site", "none") not in ("none", "same-origin")
        if request.method in ("GET", "HEAD"):
            # Another site may link to a page. It may not set work going from an image or a script.
            return (
                Refusal.FOREIGN
                if is_foreign and request.headers.get("sec-fetch-mode") != "navigate"
                else None
            )
        if is_foreign or request.headers.get("origin", origin) != origin:
            return Refusal.FOREIGN
        body = b""
        async for chunk in request.stream():
            if len(body := body + chunk) > _FORM_BYTES:
                return Refusal.TOO_LARGE
        form = request.state.form = FormData(parse_qsl(body.decode(errors="replace"), keep_blank_values=True))  # type: ignore[arg-type]
        return None if _equal(str(form.get("form_key", "")), request.state.form_key) else Refusal.FOREIGN

    def _origin(self, request: Request) -> str | None:
        """Our own origin, or None if the request is for a name that somebody else has pointed at us."""
        host = request.headers.get("host", "").lower()
        if self.proxy:
            return self.proxy.url if host == urlsplit(self.proxy.url).netloc else None
        # Any port, since a tunnel may have another at its near end.
        name, _, port = host.partition(":")
        return f"http://{host}" if name in (LOOPBACK, "localhost") and (not port or port.isdigit()) else None

    @property
    def _cookie(self) -> str:
        """Browsers share cookies between ports, and two projects may be served at once."""
        return f"court-{self.port}"

    def _welcome(self, request: Request) -> Response:
        """Moves the token from the address into a cookie."""
        response = RedirectResponse(str(request.url.remove_query_params("token")), 303)
        response.set_cookie(self._cookie, self.token, httponly=True, samesite="lax")
        return response


def _equal(given: str, secret: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), secret.encode())
