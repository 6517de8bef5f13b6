"""The routes that only read. Starlette runs each in a thread."""

from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, RedirectResponse, Response

from contract_court.errors import CourtError
from contract_court.reporting.pages.app import pages
from contract_court.web.forms import needs_from
from contract_court.web.jobs import Job, Queue
from contract_court.web.site import PATIENCE_SECONDS, site_of


def board(request: Request) -> Response:
    site = site_of(request)
    court = site.court()
    found, job = site.board(court)
    return HTMLResponse(pages.board_page(site.frame(request, court, job), found))


def team(request: Request) -> Response:
    site = site_of(request)
    court = site.court()
    found, job = site.board(court)
    frame = site.frame(request, court, job)
    if job and not found.outline.fingerprint:
        return HTMLResponse(pages.waiting_page(frame))
    return HTMLResponse(pages.team_page(frame, found, court.team(request.path_params["team"], found)))


def case(request: Request) -> Response:
    site, change = site_of(request), request.path_params["change"]
    court = site.court()
    fingerprint, record, job = court.fingerprint, court.stored_case(change), None
    if record is None or record.fingerprint != fingerprint:
        key = (change, fingerprint)
        job = site.jobs.again(Queue.CASE, key, lambda job: site.court(job).update_case(change).change)
        if job.ended.wait(PATIENCE_SECONDS) and not job.error:
            record, job = court.stored_case(change), None
    frame = site.frame(request, court, job)
    if record is None:
        return HTMLResponse(pages.waiting_page(frame))
    page = pages.case_page(frame, record, court.outline(), court.standing_needs, site.run_url(change))
    return HTMLResponse(page)


def preview(request: Request) -> Response:
    """The deal under the needs in the query. The case's script takes one part of this page."""
    site, query = site_of(request), request.query_params
    court = site.court()
    frame, record = site.frame(request, court), court.stored_case(query.get("change", ""))
    try:
        talks = court.preview(record, query.get("team", ""), needs_from(query))
    except CourtError as error:
        return HTMLResponse(pages.preview_page(frame, error), 422)
    return HTMLResponse(pages.preview_page(frame, talks, record))


def contract(request: Request) -> Response:
    site = site_of(request)
    court = site.court()
    record = court.contract_with_steps(request.path_params["contract"])
    return HTMLResponse(pages.contract_page(site.frame(request, court), record, court.board()))


def trial(request: Request) -> Response:
    site, query = site_of(request), request.query_params
    court = site.court()
    asked = query.get("table", ""), query.get("column", ""), query.get("kind", "")
    found, job = (court.board(), None) if court.outline().fingerprint else site.board(court)
    tried = None
    if all(asked):
        key = (asked, found.fingerprint)
        job = site.jobs.once(Queue.TRIAL, key, lambda job: site.court(job).try_change(*asked))
        if job.ended.wait(PATIENCE_SECONDS) and not job.error:
            tried, job = job.result, None
    return HTMLResponse(pages.trial_page(site.frame(request, court, job), found.outline, asked, tried))


def sweep(request: Request) -> Response:
    site = site_of(request)
    court = site.court()
    latest: Job | None = next(reversed(site.jobs.of(Queue.SWEEP)), None)
    job = latest if latest and (latest.is_running or latest.error) else None
    return HTMLResponse(pages.sweep_page(site.frame(request, court, job), court.last_sweep(), court.inputs))


def submitted(request: Request) -> Response:
    """Where a form leads. It waits here, so a reload sends nothing again."""
    site = site_of(request)
    job = site.jobs.find(request.path_params["job"])
    if job is None or job.about is None:
        return RedirectResponse("/", 303)
    if job.ended.wait(PATIENCE_SECONDS):
        return RedirectResponse(f"{job.about.page}?after={job.id}", 303)
    return HTMLResponse(pages.waiting_page(site.frame(request, site.court(), job)))


def progress(request: Request) -> Response:
    job = site_of(request).jobs.find(request.path_params["job"])
    return JSONResponse({"running": bool(job and job.is_running), "progress": job.progress if job else ""})
