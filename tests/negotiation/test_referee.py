import pytest

from contract_court.negotiation import referee
from contract_court.negotiation.bargaining import bargain
from contract_court.negotiation.terms import Limits, Need, Terms
from contract_court.settings.talks import MOST_DAYS, Freeze
from tests.support.bargains import best_deal, days_past_limits, every_offer, meets_needs, seeded_case
from tests.support.cases import SIGNED_ON, day

MRR = Need("mrr", "finance", 14, 21)
SIGNUPS = Need("signups", "growth", 2, 3)


def frozen(first, last):
    return Need("mrr", "finance", 14, 21, freezes=(Freeze(day(first), day(last)),))


def test_talks_end_in_the_cheapest_deal_whenever_brute_force_finds_one():
    endings = []
    for seed in range(1200):
        needs, limits = seeded_case(seed)
        rounds = bargain(needs, limits, SIGNED_ON)
        assert rounds.terms == best_deal(needs, limits), seed
        assert (rounds.escalation is None) == (rounds.terms is not None), seed
        for offer in (turn.terms for turn in rounds.turns if turn.action == "offer"):
            assert not days_past_limits(offer.notice_days, offer.overlap_days, offer.view, limits), seed
        endings.append(rounds.terms and rounds.terms.view)
    assert min(map(endings.count, (None, True, False))) > 100


def test_an_escalation_names_the_smallest_concession_and_only_true_blockers():
    cases = [case for case in map(seeded_case, range(200)) if best_deal(*case) is None]
    assert len(cases) > 50
    for needs, limits in cases:
        found = referee.escalate(needs, limits, SIGNED_ON)
        terms = found.terms
        least = min(
            days_past_limits(*offer, limits)
            for offer in every_offer(limits, 26)
            if meets_needs(*offer[:2], needs)
        )
        assert meets_needs(terms.notice_days, terms.overlap_days, needs)
        assert days_past_limits(terms.notice_days, terms.overlap_days, terms.view, limits) == least
        rest = [need for need in needs if need.name not in found.blockers]
        assert bool(found.blockers) == bool(best_deal([], limits))
        if found.blockers:
            assert best_deal(rest, limits)
            assert not any(best_deal([*rest, need], limits) for need in needs if need not in rest)


@pytest.mark.parametrize(
    ("need", "limits", "terms"),
    [
        (MRR, Limits(), Terms(14, 21)),
        (MRR, Limits("billing", 14, 21, day(35)), Terms(14, 21)),
        (MRR, Limits(deadline=day(34)), None),
        (frozen(14, 16), Limits(), Terms(17, 21)),
        (frozen(35, 39), Limits(), Terms(14, 26)),
        (frozen(35, 39), Limits(max_overlap_days=21), Terms(19, 21)),
        (frozen(15, 34), Limits(), Terms(14, 21)),
        (MRR, Limits(max_view_days=30), Terms(14, 21)),
        (MRR, Limits(max_overlap_days=0, deadline=day(14), max_view_days=21), Terms(14, 21, view=True)),
        (frozen(0, 2 * MOST_DAYS), Limits("billing", MOST_DAYS, MOST_DAYS), None),
        (frozen(15, 2 * MOST_DAYS), Limits("billing", MOST_DAYS, MOST_DAYS), None),
        (
            Need("a", "b", MOST_DAYS, MOST_DAYS),
            Limits("c", MOST_DAYS, MOST_DAYS),
            Terms(MOST_DAYS, MOST_DAYS),
        ),
    ],
)
def test_the_cheapest_terms(need, limits, terms):
    assert referee.cheapest([need], limits, SIGNED_ON) == terms


def test_a_view_is_acceptable_only_where_the_owner_allows_one():
    assert not referee.accepts(Terms(0, 0, view=True), [], Limits(), SIGNED_ON)
    assert referee.accepts(Terms(0, 1, view=True), [], Limits(max_view_days=1), SIGNED_ON)


def test_an_escalation_says_who_blocks_and_what_each_side_could_give():
    found = referee.escalate([MRR, SIGNUPS], Limits("billing", 10, 60, day(30)), SIGNED_ON)
    assert found.reason == "No terms within the limits of billing meet the needs of finance."
    assert found.blockers == ("mrr",)
    assert found.concession == (
        f"billing would have to move max_notice_days from 10 to 14 "
        f"and the deadline from {day(30)} to {day(35)}."
    )
    assert found.alternative == "Every other party would sign 2 days of notice and 3 days of overlap."


@pytest.mark.parametrize(
    ("limits", "concession"),
    [
        (Limits(max_overlap_days=5), "move max_overlap_days from 5 to 21."),
        (Limits(max_overlap_days=5, max_view_days=20), "move max_view_days from 20 to 21."),
    ],
)
def test_a_concession_names_the_setting_to_raise(limits, concession):
    found = referee.escalate([MRR], limits, SIGNED_ON)
    assert found.concession.endswith(concession)
    assert found.alternative == ""


def test_of_two_parties_that_clash_the_more_demanding_one_blocks():
    needs = [Need("large", "a", 1, 9), Need("small", "b", 6, 1)]
    assert referee.escalate(needs, Limits(deadline=day(12)), SIGNED_ON).blockers == ("large",)
    needs = [Need("large", "a", 9, 1), Need("small", "b", 1, 6)]
    assert referee.escalate(needs, Limits(deadline=day(12)), SIGNED_ON).blockers == ("large",)


def test_blocking_teams_are_named_in_order():
    needs = [Need(team, team, 31, 1) for team in "fedcba"]
    assert referee.escalate(needs, Limits(), SIGNED_ON).reason.endswith("a, b, c, d, e and f.")


def test_a_deadline_that_has_passed_is_no_teams_fault():
    found = referee.escalate([MRR], Limits(deadline=day(-1)), SIGNED_ON)
    assert (found.reason, found.blockers) == (f"The deadline of {day(-1)} has passed.", ())
    assert (found.terms, str(day(35)) in found.concession) == (Terms(14, 21), True)


def test_an_endless_freeze_leaves_nothing_to_concede():
    found = referee.escalate([frozen(0, 2 * MOST_DAYS)], Limits(), SIGNED_ON)
    assert (found.blockers, found.concession, found.terms) == (("mrr",), "", None)


def test_a_party_says_all_that_it_still_needs():
    assert referee.shortfalls(Terms(1, 1), frozen(0, 5), SIGNED_ON) == [
        "14 days of notice",
        f"a start outside the freeze of {day(0)} to {day(5)}",
        "21 days of overlap",
        f"an end outside the freeze of {day(0)} to {day(5)}",
    ]


def test_the_owner_concedes_a_later_start_then_a_longer_overlap_then_a_view():
    rounds = bargain([MRR, SIGNUPS], Limits("billing", 30, 7, max_view_days=30), SIGNED_ON)
    offers = [turn.terms for turn in rounds.turns if turn.role == "owner"]
    assert offers == [Terms(1, 1), Terms(14, 1), Terms(14, 7), Terms(14, 21, view=True)]
    assert [turn.action for turn in rounds.turns if turn.speaker == "signups"] == [
        "counter",
        "counter",
        "sign",
        "sign",
    ]
    assert (rounds.turns[-1].role, rounds.turns[-1].action) == ("referee", "accept")
