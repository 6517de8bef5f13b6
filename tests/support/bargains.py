"""Seeded bargaining cases, and their answers by brute force. None of the referee's code is used here."""

import random
from itertools import product

from contract_court.negotiation.terms import Limits, Need, Terms
from contract_court.settings.talks import Freeze
from tests.support.cases import day


def seeded_case(seed):
    draw = random.Random(seed)

    def freeze():
        start = draw.randint(-3, 18)
        return Freeze(day(start), day(start + draw.randint(0, 5)))

    needs = [
        Need(
            f"r{n}",
            f"team{n % 2}",
            draw.randint(0, 7),
            draw.randint(0, 9),
            freezes=tuple(freeze() for _ in range(draw.choice([0, 0, 1, 2]))),
        )
        for n in range(draw.randint(1, 4))
    ]
    deadline = draw.choice([None, day(draw.randint(-1, 28))])
    return needs, Limits(
        "billing", draw.randint(3, 14), draw.randint(3, 16), deadline, draw.choice([0, 0, 8, 16])
    )


def meets_needs(notice, overlap, needs):
    moments = (day(notice), day(notice + overlap))
    return all(
        notice >= need.notice_days
        and overlap >= need.overlap_days
        and not any(f.start <= moment <= f.end for f in need.freezes for moment in moments)
        for need in needs
    )


def days_past_limits(notice, overlap, view, limits):
    gone_on = day(notice if view else notice + overlap)
    return (
        max(0, notice - limits.max_notice_days)
        + max(0, overlap - (limits.max_view_days if view else limits.max_overlap_days))
        + max(0, (gone_on - (limits.deadline or gone_on)).days)
    )


def every_offer(limits, most=16):
    return product(range(most + 1), range(most + 1), {False, limits.max_view_days > 0})


def best_deal(needs, limits):
    deals = [
        (view, notice + overlap, notice)
        for notice, overlap, view in every_offer(limits)
        if not days_past_limits(notice, overlap, view, limits) and meets_needs(notice, overlap, needs)
    ]
    if not deals:
        return None
    view, total, notice = min(deals)
    return Terms(notice, total - notice, view)
