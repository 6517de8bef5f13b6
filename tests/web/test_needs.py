from datetime import date

import pytest

from contract_court.court.board.standing_needs import keep, stated_for
from contract_court.errors import CourtError
from contract_court.settings.load import load_settings
from tests.support.cases import court_on
from tests.web.support import SETTINGS, form_of, project_files, words

CASE = "/cases/001_change"
CLOSE = {"start": "2026-03-28", "end": "2026-04-03", "reason": "Quarter close"}
CLOSE_LINE = "- {start: 2026-03-28, end: 2026-04-03, reason: Quarter close}"


def kept(root, text, **needs):
    if text is not None:
        (root / "court.yml").write_bytes(text.encode())
    settings = load_settings(root)
    keep(settings, "finance", needs, stated_for(settings, "finance").version, "the app")
    return (root / "court.yml").read_bytes().decode()


def test_a_preview_shows_the_deal_that_keeping_the_needs_then_gives(root, visitor):
    page, before = visitor.open(CASE), project_files(root)
    typed = {"notice_days": "20", "freeze_start": "2026-04-10", "freeze_end": "2026-04-15"}
    preview = visitor.settled(
        visitor.client.get("/preview", params=form_of(page, "needs", "finance")[1] | typed)
    )
    assert project_files(root) == before
    visitor.send(page, "needs", "finance", **typed)
    terms = court_on(root).negotiate("001_change").settlement.contract.terms
    assert terms.ends_on(date(2026, 3, 2)) == date(2026, 4, 16)
    assert all(part in words(preview, "#deal") for part in (str(terms), "2026-04-16"))
    assert load_settings(root).teams["finance"].members == ("fay@example.com",)


def test_a_preview_says_when_there_is_no_deal_or_a_field_is_wrong(visitor):
    visitor.open(CASE)
    for query, said in [
        ("notice_days=45", "no deal"),
        ("freeze_start=2026-04-10", "A freeze's last day must be a date"),
    ]:
        assert said in words(visitor.open(f"/preview?change=001_change&team=finance&{query}"), "#deal")


def test_no_deal_is_explained_without_the_names_of_settings(root, visitor):
    (root / "court.yml").write_text("owner: {name: platform, max_notice_days: 2}")
    pages = [visitor.open(CASE), visitor.open("/preview?change=001_change&team=finance&notice_days=45")]
    assert ["max_notice_days" in words(page) for page in pages] == [False, False]
    assert "would have to give 45 days of notice and 21 days of overlap" in words(pages[1])
    assert "It offers at most 2 days of notice" in words(pages[0], ".next")


def test_refused_freezes_come_back_as_they_were_typed(visitor):
    typed = {
        "freeze_start": ["2026-04-10", "2026-04-10", ""],
        "freeze_end": ["2026-04-11", "2026-04-15", "2026-05-01"],
        "freeze_reason": ["Close", "Audit", "Launch"],
    }
    fields = form_of(visitor.act("needs", "finance", **typed), "needs", "finance")[1]
    assert {name: fields[name][:-1] for name in typed} == typed


def test_two_teams_edits_both_stay_and_a_stale_edit_of_one_team_is_refused(root, visitor):
    page = visitor.open(CASE)
    visitor.send(page, "needs", "finance", notice_days="20")
    visitor.send(page, "needs", "growth", overlap_days="9")
    refused = visitor.send(page, "needs", "finance", notice_days="5")
    teams = load_settings(root).teams
    assert (teams["finance"].notice_days, teams["growth"].overlap_days) == (20, 9)
    assert "not those that your page showed" in words(refused, "[role=alert]")
    assert form_of(refused, "needs", "finance")[1]["notice_days"] == ["5"]


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_only_the_edited_lines_change(tmp_path, line_end):
    added = f"  finance:\n    notice_days: 20\n    freezes:\n      {CLOSE_LINE}\n"
    text = kept(tmp_path, SETTINGS.replace("\n", line_end), notice_days=20, approval="human", freezes=[CLOSE])
    assert text == SETTINGS.replace("  finance:\n", added).replace("\n", line_end)


def test_the_files_own_indentation_and_spellings_stay(tmp_path):
    before = """\
---
applied_through: 010
placeholders: {version: 1.10, "on": 'yes'}
readers:
- dashboards/*.sql
teams:
    Finance:
        notice_days: 3  # Weekly.
        freezes:
        - start: 28 Mar 2026  # As the auditors ask.
          end: 3 Apr 2026
          reason: Quarter close
"""
    assert kept(tmp_path, before, notice_days=4, freezes=[CLOSE]) == before.replace("days: 3", "days: 4")


def test_comments_around_a_value_that_goes_stay(tmp_path):
    before = f"""\
teams:
  finance:
    # Before.
    notice_days: 3  # Beside.
    overlap_days: 5
    freezes:
      {CLOSE_LINE}  # Each quarter.

# About the owner.
owner: {{name: platform}}
"""
    assert kept(tmp_path, before, overlap_days=5) == (
        "teams:\n  finance:\n    # Before.\n    # Beside.\n    overlap_days: 5\n      # Each quarter.\n"
        "\n# About the owner.\nowner: {name: platform}\n"
    )


@pytest.mark.parametrize(
    "text",
    [
        None,
        "",
        "# Nothing yet.",
        "teams:\n  # None.\n",
        "teams:\n  finance:\n",
        "teams: {growth: {}}  # Flow.",
    ],
)
def test_needs_are_added_to_a_file_that_has_none(tmp_path, text):
    reason = "no: #1, {really} 'yes' é"
    after = kept(tmp_path, text, notice_days=0, freezes=[CLOSE | {"reason": reason}])
    finance = load_settings(tmp_path).teams["finance"]
    assert (finance.notice_days, finance.freezes[0].reason) == (0, reason)
    assert (text or "").partition("#")[2].strip() in after


def test_needs_that_another_team_shares_through_an_anchor_are_left_alone(tmp_path):
    text = "teams:\n  finance: &slow {notice_days: 9}\n  growth: *slow\n"
    with pytest.raises(CourtError, match="by hand"):
        kept(tmp_path, text, notice_days=1)
    assert (tmp_path / "court.yml").read_text() == text


def test_the_form_cannot_add_a_member(tmp_path):
    with pytest.raises(CourtError, match="Unknown key members"):
        kept(tmp_path, SETTINGS, members=["eve@example.com"])
