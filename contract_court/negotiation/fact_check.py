"""Whether a language model's line sticks to the facts that it was given."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import date

from contract_court.negotiation.terms import Terms

LINE_LENGTH = 400

_DATE = re.compile(r"\d{4}-\d{2}-\d{2}")
_NUMBER = re.compile(r"(?<!\w)-\d+|\d+(?:[.,]\d+)*")
# Amounts and dates in words can't be checked, so they aren't allowed. "May" counts only with its capital.
_IN_WORDS = re.compile(
    r"""\b(?:zero|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|\w+teen|twenty|thirty|forty
    |fifty|sixty|seventy|eighty|ninety|hundred\w*|thousand\w*|million\w*|billion\w*|dozen|half|twice|double
    |hours?|weeks?|fortnights?|months?|years?|today|tomorrow|yesterday|percent|an?\ day
    |(?:mon|tues|wednes|thurs|fri|satur|sun)day|jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|(?-i:May)
    |june?|july?|aug(?:ust)?|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\b|%""",
    re.IGNORECASE | re.VERBOSE,
)
_BEFORE_TERM = re.compile(r"(\d+)[ -]days?'? (?:of )?(notice|overlap)", re.IGNORECASE)
_AFTER_TERM = re.compile(r"(notice|overlap)(?: period)?(?: of| is| to|:)? (\d+)", re.IGNORECASE)
_DATED = re.compile(r"\b(start|begin|from|end|until)\w*(?: on)? (\d{4}-\d{2}-\d{2})", re.IGNORECASE)


@dataclass(frozen=True)
class Facts:
    """What a line may cite. `names` may hold digits of their own; `quoted` texts are true as they stand."""

    terms: Terms
    signed_on: date
    names: Sequence[str] = ()
    quoted: Collection[str] = ()


def misstatement(line: str, facts: Facts) -> str:
    """What is wrong with the line; empty if nothing is."""
    if not line.strip() or len(line) > LINE_LENGTH or not line.isprintable():
        return "the line is empty, too long or not plain text"
    for known in sorted([*facts.names, *facts.quoted], key=len, reverse=True):
        line = re.sub(rf"(?<!\w){re.escape(known)}(?!\w)", "_", line) if not known.isdigit() else line
    if _IN_WORDS.search(line) or any(sign.isnumeric() and not sign.isascii() for sign in line):
        return "the line gives a number or a date in a form that can't be checked"

    starts_on, ends_on = (
        str(facts.terms.starts_on(facts.signed_on)),
        str(facts.terms.ends_on(facts.signed_on)),
    )
    swapped = any(
        day != (ends_on if word.lower() in ("end", "until") else starts_on)
        for word, day in _DATED.findall(line)
    )
    if swapped or not set(_DATE.findall(line)) <= {starts_on, ends_on}:
        return "the line misstates a date"

    line = _DATE.sub("_", line)
    true = {"notice": str(facts.terms.notice_days), "overlap": str(facts.terms.overlap_days)}
    cited = [(term, count) for count, term in _BEFORE_TERM.findall(line)]
    cited += _AFTER_TERM.findall(_BEFORE_TERM.sub("_", line))
    swapped = any(true[term.lower()] != count for term, count in cited)
    if swapped or not set(_NUMBER.findall(line)) <= set(true.values()):
        return "the line misstates a number"
    return ""
