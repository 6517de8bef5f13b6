"""A Postgres URL, whose password must never be shown."""

import re
from dataclasses import dataclass, field
from urllib.parse import unquote

from contract_court.errors import CourtError

_URL = re.compile(
    r"postgres(?:ql)?(?:\+\w+)?://(?:(?P<user>[^:@/]*)(?::(?P<password>[^@/]*))?@)?"
    r"(?P<place>[^@/?]*(?:/[^@?]*)?)(?:\?(?P<options>[^@]*))?",
    re.IGNORECASE,
)
_SECRET_OPTION = re.compile(r"password=([^&]*)", re.IGNORECASE)
_CONNECT_SECONDS = 15


@dataclass(frozen=True)
class PostgresUrl:
    shown: str
    full: str = field(repr=False)
    secrets: tuple[str, ...] = field(repr=False)

    @classmethod
    def parse(cls, text: str) -> "PostgresUrl":
        parts = _URL.fullmatch(text)
        # Past a stray `@` or `/`, libpq would quote the rest of the password as a host's name.
        if parts is None:
            raise CourtError(
                "The source is not a URL of the form postgresql://user:password@host:port/database",
                remedy="In a user name or a password, write @ as %40 and / as %2F.",
            )
        options = parts["options"] or ""
        secrets = [parts["password"] or "", *_SECRET_OPTION.findall(options)]
        if "connect_timeout=" not in options:
            options = f"{options}&connect_timeout={_CONNECT_SECONDS}".lstrip("&")
        address = text[: parts.end("place")].partition("://")[2]
        user = f"{parts['user']}@" if parts["user"] else ""
        return cls(
            shown=f"postgresql://{user}{parts['place']}",
            full=f"postgresql://{address}?{options}",
            secrets=tuple(spelling for secret in secrets if secret for spelling in (secret, unquote(secret))),
        )

    def scrub(self, message: str) -> str:
        for secret in self.secrets:
            message = message.replace(secret, "***")
        return message
