"""The referee: pure functions that say which terms are acceptable, and which of those cost least."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import date

from contract_court.negotiation.terms import Limits, Need, Terms, days, listed
from contract_court.negotiation.transcript import Escalation
from contract_court.settings.talks import MOST_DAYS, Freeze


def notice_shortfalls(terms: Terms, need: Need, signed_on: date) -> list[str]:
    short = [f"{days(need.notice_days)} of notice"] if terms.notice_days < need.notice_days else []
    start = terms.starts_on(signed_on)
    return short + [f"a start outside the freeze of {freeze}" for freeze in need.freezes if start in freeze]


def overlap_shortfalls(terms: Terms, need: Need, signed_on: date) -> list[str]:
    short = [f"{days(need.overlap_days)} of overlap"] if terms.overlap_days < need.overlap_days else []
    end = terms.ends_on(signed_on)
    return short + [f"an end outside the freeze of {freeze}" for freeze in need.freezes if end in freeze]


def shortfalls(terms: Terms, need: Need, signed_on: date) -> list[str]:
    """What this party still needs. It may sign when there is nothing."""
    return notice_shortfalls(terms, need, signed_on) + overlap_shortfalls(terms, need, signed_on)


def excesses(terms: Terms, limits: Limits, signed_on: date) -> dict[str, int]:
    """For each limit that the terms go past: what it would have to become, and how many days more that is."""
    # Behind a view the column itself is gone from the start, and the column is what a deadline is about.
    gone_on = terms.starts_on(signed_on) if terms.view else terms.ends_on(signed_on)
    overlap_limit = "max_view_days" if terms.view else "max_overlap_days"
    most_overlap = limits.max_view_days if terms.view else limits.max_overlap_days
    past = {
        f"max_notice_days from {limits.max_notice_days} to {terms.notice_days}": (
            terms.notice_days - limits.max_notice_days
        ),
        f"{overlap_limit} from {most_overlap} to {terms.overlap_days}": terms.overlap_days - most_overlap,
    }
    if limits.deadline:
        past[f"the deadline from {limits.deadline} to {gone_on}"] = (gone_on - limits.deadline).days
    return {change: count for change, count in past.items() if count > 0}


def within_limits(terms: Terms, limits: Limits, signed_on: date) -> bool:
    return (limits.max_view_days > 0 or not terms.view) and not excesses(terms, limits, signed_on)


def accepts(terms: Terms, needs: Sequence[Need], limits: Limits, signed_on: date) -> bool:
    """Whether the terms meet every need within every limit."""
    met = not any(shortfalls(terms, need, signed_on) for need in needs)
    return met and within_limits(terms, limits, signed_on)


def cost(terms: Terms) -> tuple[bool, int, int]:
    """The owner would rather have no view, then the earliest end, then the earliest start."""
    return terms.view, terms.notice_days + terms.overlap_days, terms.notice_days


def cheapest(needs: Sequence[Need], limits: Limits, signed_on: date) -> Terms | None:
    """The acceptable terms that cost the owner least; None if there are none."""
    options = _options(needs, limits, signed_on)
    return min(
        (terms for terms in options if within_limits(terms, limits, signed_on)), key=cost, default=None
    )


def escalate(needs: Sequence[Need], limits: Limits, signed_on: date) -> Escalation:
    """For a case with no deal: who blocks it, and the fewest days that the owner would have to add."""
    nearest = min(
        _options(needs, limits, signed_on),
        key=lambda terms: (sum(excesses(terms, limits, signed_on).values()), cost(terms)),
        default=None,
    )
    concession = ""
    if nearest:
        concession = (
            f"{limits.owner} would have to move {' and '.join(excesses(nearest, limits, signed_on))}."
        )
    if cheapest((), limits, signed_on) is None:
        return Escalation(f"The deadline of {limits.deadline} has passed.", (), concession, nearest)

    blockers = _blockers(needs, limits, signed_on)
    teams = listed(sorted({need.team for need in blockers}))
    without = cheapest([need for need in needs if need not in blockers], limits, signed_on)
    return Escalation(
        reason=f"No terms within the limits of {limits.owner} meet the needs of {teams}.",
        blockers=tuple(need.name for need in blockers),
        concession=concession,
        terms=nearest,
        alternative=f"Every other party would sign {without}." if len(blockers) < len(needs) else "",
    )


def _blockers(needs: Sequence[Need], limits: Limits, signed_on: date) -> list[Need]:
    """Parties without whom there is a deal, and with any one of whom there is none."""
    satisfied: list[Need] = []
    blockers = []
    for need in sorted(needs, key=lambda need: (need.notice_days + need.overlap_days, len(need.freezes))):
        if cheapest([*satisfied, need], limits, signed_on):
            satisfied.append(need)
        else:
            blockers.append(need)
    return blockers


def _options(needs: Sequence[Need], limits: Limits, signed_on: date) -> Iterator[Terms]:
    """For each start that could be best, the shortest overlap that meets every need."""
    least_notice = max((need.notice_days for need in needs), default=0)
    least_overlap = max((need.overlap_days for need in needs), default=0)
    frozen = sorted({_span(freeze, signed_on) for need in needs for freeze in need.freezes})
    # Once the last freeze is over, a later start only costs more.
    last_notice = max([least_notice, *(last + 1 for _, last in frozen)])
    for notice in range(least_notice, min(last_notice, MOST_DAYS) + 1):
        overlap = _first_unfrozen_day(notice + least_overlap, frozen) - notice
        if _first_unfrozen_day(notice, frozen) == notice and overlap <= MOST_DAYS:
            terms = Terms(notice, overlap)
            yield terms
            if limits.max_view_days:
                yield replace(terms, view=True)


def _span(freeze: Freeze, signed_on: date) -> tuple[int, int]:
    return (freeze.start - signed_on).days, (freeze.end - signed_on).days


def _first_unfrozen_day(day: int, frozen: Sequence[tuple[int, int]]) -> int:
    """The first day from `day` on that lies in none of these spans, which are in order."""
    for first, last in frozen:
        if first <= day <= last:
            day = last + 1
    return day
