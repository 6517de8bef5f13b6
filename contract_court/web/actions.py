"""The routes that write. Each has passed `Access`, and leaves the rest of the judging to the court."""

from collections.abc import Callable

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from contract_court.court.board.board_court import BoardCourt
from contract_court.reporting.pages.app.frame import page_path
from contract_court.web.forms import Fields, decision_from, needs_from
from contract_court.web.jobs import Queue
from contract_court.web.site import Submission, site_of


def decide(request: Request) -> Response:
    return _submit(request, lambda court, form, user: court.decide(decision_from(form), user))


def keep_needs(request: Request) -> Response:
    return _submit(
        request,
        lambda court, form, user: court.keep_needs(
            form.get("team", ""), needs_from(form), form.get("shown", ""), user
        ),
    )


def measure_again(request: Request) -> Response:
    site_of(request).court().measure_again()
    return RedirectResponse("/", 303)


def sweep(request: Request) -> Response:
    site = site_of(request)
    site.jobs.again(Queue.SWEEP, site.court().inputs, lambda job: site.court(job).update_sweep())
    return RedirectResponse("/sweep", 303)


def _submit(request: Request, act: Callable[[BoardCourt, Fields, str | None], object]) -> Response:
    """The same form, sent twice, is one job. Each showing of a page has its own `page_id`."""
    site, form, user = site_of(request), request.state.form, request.state.user
    sent = Submission(user, _page_of(form), tuple(form.multi_items()))
    job = site.jobs.once(Queue.DECISION, sent, lambda job: act(site.court(job), form, user), sent)
    return RedirectResponse(f"/submitted/{job.id}", 303)


def _page_of(form: Fields) -> str:
    kind = next((kind for kind in ("change", "contract", "team") if form.get(kind)), None)
    return page_path(kind, form[kind]) if kind else "/"
