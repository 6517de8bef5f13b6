"""A project with two teams, and a visitor who fills in the app's own forms."""

import time
from contextlib import contextmanager
from functools import partial

from bs4 import BeautifulSoup
from starlette.testclient import TestClient

from contract_court.settings.load import load_settings
from contract_court.web.access import Access, proxy_from
from contract_court.web.server import build_app
from contract_court.web.site import Site
from tests.support.cases import METAS, MODELS, SOURCE, TO_DOLLARS, day
from tests.support.projects import make_project, write_migration

SETTINGS = """\
# Who needs what.
teams:
  finance:
    approval: human  # Since the audit.
    members: [fay@example.com]
  growth:
    approval: human
    members: [gus@example.com]

# The CTO.
arbiters: [cto@example.com]
"""
PROXY = "127.0.0.2"
BY = {"by": "the controller", "reason": "Read and agreed"}


def make_shop(root, migration=TO_DOLLARS, settings=SETTINGS):
    """Finance's `mrr` and growth's `regions` both read the column that 001_change turns into dollars."""
    models = MODELS | {"regions": "select region, max(dollars) as top from {{ ref('stg_plans') }} group by 1"}
    make_project(root, SOURCE, models, nodes=METAS | {"regions": {"meta": {"owner": "growth"}}})
    write_migration(root, migration)
    (root / "court.yml").write_text(settings)
    return root


def site_on(root, offset=0, **options):
    return Site(root, partial(load_settings, root, today=day(offset), cache=False), **options)


def project_files(root):
    """Everything that a person would review, by path."""
    files = [path for path in root.rglob("*") if path.is_file() and ".court" not in path.parts]
    return {path: path.read_bytes() for path in files}


class Visitor:
    def __init__(self, client):
        self.client = client

    def open(self, path):
        return self.settled(self.client.get(path))

    def settled(self, response):
        """The page once its work is done, as its script would reload it."""
        deadline = time.monotonic() + 120
        while working := (page := BeautifulSoup(response.text, "html.parser")).select_one(".working"):
            while self.client.get(f"/progress/{working['data-job']}").json()["running"]:
                assert time.monotonic() < deadline
                time.sleep(0.05)
            response = self.client.get(response.url)
        return page

    def send(self, page, action, team="", **typed):
        target, fields = form_of(page, action, team)
        return self.settled(self.client.post(target, data=fields | typed))

    def act(self, action, team="", path="/cases/001_change", **typed):
        return self.send(self.open(path), action, team, **typed)


def form_of(page, action, team=""):
    for form in page.select("form[method=post]"):
        fields = {}
        for field in form.select("input, select"):
            chosen = field.select_one("[selected]") if field.name == "select" else field
            fields.setdefault(field["name"], []).append(chosen.get("value", ""))
        if fields.get("action", [form["action"]]) == [action] and fields.get("team", [""]) == [team]:
            return form["action"], fields
    raise LookupError(f"no form to {action} {team}: {words(page)[:600]}")


def words(page, selector="body"):
    for script in page.select("script"):
        script.decompose()
    return " ".join(" ".join(part.get_text() for part in page.select(selector)).split())


@contextmanager
def app_on(root, proxy=False, **options):
    """Gives a function that makes visitors: the token's holder, or behind the proxy the user who is named."""
    site = site_on(root, **options)
    behind = proxy_from("127.0.0.1", "X-User", [PROXY], "https://court.test") if proxy else None
    access = Access(3030, behind)
    app = build_app(site, access)

    def visitor(user=None, enter=True, address=PROXY):
        headers = {"X-User": user} if user else {}
        client = TestClient(app, access.url, headers=headers, client=(address, 50000))
        if enter and not proxy:
            client.get(f"/try?token={access.token}", follow_redirects=False)
        return Visitor(client)

    try:
        yield visitor
    finally:
        site.jobs.close()
