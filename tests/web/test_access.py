import pytest

from contract_court.errors import CourtError
from contract_court.web.access import proxy_from
from tests.support.cases import court_on
from tests.web.support import BY, app_on, form_of, make_shop, project_files, words

CASE = "/cases/001_change"


@pytest.fixture(scope="module")
def awaiting(tmp_path_factory):
    """A contract that awaits both teams. No test that uses it may change a file."""
    root = make_shop(tmp_path_factory.mktemp("shop"))
    court_on(root).negotiate("001_change")
    return root


@pytest.fixture
def untouched(awaiting):
    before = project_files(awaiting)
    yield awaiting
    assert project_files(awaiting) == before


def test_without_the_token_nothing_is_shown_or_changed(untouched):
    with app_on(untouched) as visitor:
        target, fields = form_of(visitor().open(CASE), "sign", "finance")
        stranger = visitor(enter=False).client
        for path in ("/", CASE, "/teams/finance", "/progress/x", "/nowhere", "/?token=wrong", "/?token=é"):
            reply = stranger.get(path)
            assert (reply.status_code, "finance" in reply.text) == (401, False)
        assert stranger.post(target, data=fields | BY).status_code == 401
        assert (
            stranger.post(target, data=fields | BY, headers={"X-User": "fay@example.com"}).status_code == 401
        )


def test_the_token_moves_to_a_cookie_and_is_on_no_page(untouched):
    with app_on(untouched) as visitor:
        client = visitor().client
        (token,) = client.cookies.values()
        reply = client.get(f"{CASE}?token={token}", follow_redirects=False)
        assert reply.headers["location"] == f"http://127.0.0.1:3030{CASE}"
        assert "HttpOnly" in reply.headers["set-cookie"]
        assert token not in client.get(CASE).text


@pytest.mark.parametrize(
    ("headers", "typed"),
    [
        ({}, {"form_key": ""}),
        ({}, {"form_key": "0" * 64}),
        ({"Origin": "http://127.0.0.1:3000"}, {}),
        ({"Origin": "null"}, {}),
        ({"Sec-Fetch-Site": "same-site"}, {}),
    ],
)
def test_a_foreign_form_changes_nothing(untouched, headers, typed):
    with app_on(untouched) as visitor:
        holder = visitor()
        page = holder.open(CASE)
        for action, filled in (("sign", BY), ("needs", {"notice_days": "0"})):
            target, fields = form_of(page, action, "finance")
            assert (
                holder.client.post(target, data=fields | filled | typed, headers=headers).status_code == 403
            )


def test_other_sites_may_link_to_a_page_but_not_load_or_frame_it(untouched):
    with app_on(untouched) as visitor:
        client = visitor().client
        image = client.get(CASE, headers={"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Mode": "no-cors"})
        link = client.get(CASE, headers={"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Mode": "navigate"})
    assert (image.status_code, link.status_code) == (403, 200)
    assert link.headers["content-security-policy"] == "frame-ancestors 'none'"


@pytest.mark.parametrize("proxy", [False, True])
def test_another_host_name_is_refused(untouched, proxy):
    with app_on(untouched, proxy) as visitor:
        client = visitor("fay@example.com").client
        for host in ("other.test", "127.0.0.1.other.test:3030", "localhost:3030@other.test"):
            assert client.get("/", headers={"Host": host}).status_code == 400


def test_an_oversized_form_is_refused(untouched):
    with app_on(untouched) as visitor:
        holder = visitor()
        target, fields = form_of(holder.open(CASE), "sign", "finance")
        assert holder.client.post(target, data=fields | BY | {"reason": "x" * 70_000}).status_code == 413


def test_the_header_is_trusted_from_the_proxy_alone_and_only_once(untouched):
    with app_on(untouched, proxy=True) as visitor:
        direct = visitor("fay@example.com", address="127.0.0.1").client
        assert direct.get("/", headers={"X-Forwarded-For": "127.0.0.2"}).status_code == 403
        assert visitor().client.get("/").status_code == 401
        both = [("X-User", "fay@example.com"), ("X-User", "gus@example.com")]
        assert visitor().client.get("/", headers=both).status_code == 401


def test_a_member_of_another_team_changes_nothing(untouched):
    with app_on(untouched, proxy=True) as visitor:
        gus = visitor("gus@example.com")
        page = gus.open(CASE)
        with pytest.raises(LookupError):
            form_of(page, "sign", "finance")
        _, own = form_of(page, "sign", "growth")
        _, needs = form_of(page, "needs", "finance")
        tried = [("/needs", needs | {"notice_days": "0"}, "no member of finance")]
        for action in ("sign", "accept"):
            tried.append(("/decide", own | {"action": action, "team": "finance"}, "no member of finance"))
        for action in ("impose", "reject", "waive", "withdraw"):
            days = {"notice_days": "0", "overlap_days": "0"}
            tried.append(("/decide", own | days | {"action": action, "team": ""}, "no arbiter"))
        for target, fields, cause in tried:
            assert cause in words(gus.settled(gus.client.post(target, data=fields | BY)), "[role=alert]")


def test_one_users_form_is_no_good_to_another(untouched):
    with app_on(untouched, proxy=True) as visitor:
        target, fields = form_of(visitor("gus@example.com").open(CASE), "sign", "growth")
        fay = visitor("fay@example.com").client
        assert fay.post(target, data=fields | BY | {"team": "finance"}).status_code == 403


def test_behind_the_proxy_the_record_has_its_name_for_the_user(root):
    with app_on(root, proxy=True) as visitor:
        visitor("fay@example.com").act("record")
        visitor("fay@example.com").act("sign", "finance", by="somebody else", reason="Fine")
        (contract,) = court_on(root).contracts()
        assert [(each.by, each.reason) for each in contract.signatures[1:]] == [("fay@example.com", "Fine")]
        visitor("cto@example.com").act("reject", reason="Not now")
    assert court_on(root).contracts()[0].ruling.by == "cto@example.com"


@pytest.mark.parametrize(
    "options",
    [
        ("0.0.0.0", None, [], None),
        ("0.0.0.0", "X-User", [], "https://court.test"),
        ("127.0.0.1", "X-User", ["0.0.0.0/0"], "https://court.test"),
        ("127.0.0.1", "X-User", ["the-proxy"], "https://court.test"),
        ("127.0.0.1", "X-User", ["127.0.0.1"], "https://court.test/app"),
        ("127.0.0.1", "X-User", ["127.0.0.1"], "court.test"),
    ],
)
def test_a_proxy_that_is_not_fully_described_is_refused(options):
    with pytest.raises(CourtError, match="--"):
        proxy_from(*options)


def test_the_proxys_address_is_spelt_as_a_browser_sends_it():
    assert proxy_from("127.0.0.1", "X", ["127.0.0.1"], "https://Court.test:443/").url == "https://court.test"
