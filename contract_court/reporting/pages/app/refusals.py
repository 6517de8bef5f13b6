"""The pages that say no. They show nothing of the project, since the visitor may be anyone."""

from enum import Enum
from pathlib import Path

from contract_court.reporting.pages.app.frame import explain
from contract_court.reporting.pages.environment import fill


class Refusal(Enum):
    WRONG_HOST = (
        400,
        "The app is not served under this name",
        "Open the address that it printed. A proxy must pass on the Host header.",
    )
    NO_TOKEN = (
        401,
        "This browser needs the app's token",
        "Open the whole address that was printed when the app started. It is new at each start.",
    )
    NOT_THE_PROXY = (403, "The app answers its proxy only", "Open it at the address where you sign in.")
    NO_USER = (401, "The proxy did not name exactly one user", "Sign in, or tell whoever runs the proxy.")
    FOREIGN = (
        403,
        "This did not come from a page of the app, so nothing was changed",
        "If the app has been restarted, go back, reload the page and send the form again.",
    )
    TOO_LARGE = (413, "The form is too large, so nothing was changed", "Go back and shorten the text.")
    NO_PAGE = (404, "There is no such page", "The address may be mistyped, or cut short.")

    def __init__(self, status: int, heading: str, remedy: str) -> None:
        self.status = status
        self.heading = heading
        self.remedy = remedy


def refusal_page(refusal: Refusal) -> str:
    may_enter = refusal in (Refusal.FOREIGN, Refusal.TOO_LARGE, Refusal.NO_PAGE)
    return fill("app/refusal.html", heading=refusal.heading, text=refusal.remedy, may_enter=may_enter)


def error_page(error: Exception, values: bool, project_dir: Path) -> str:
    text = explain(error, values, project_dir)
    return fill("app/refusal.html", heading="This page can't be shown", text=text, may_enter=True)
