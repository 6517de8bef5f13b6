"""Holds each verdict against what really happened, and counts."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

FAULTS = ("false safe", "false alarm", "crash", "missed refusal")
UNDECIDED = ("refused", "inconclusive")
MOST_UNDECIDED = 0.02


@dataclass(frozen=True)
class Result:
    """One case. From `refusal` to `dbt_errors` it is what the oracle saw, and the rest is the product's.

    `harm_in_rebuild` is looked for only where the ordinary build shows none.
    """

    case: int
    engine: str
    forms: list[str]
    sql: str
    has_rows: bool
    refusal: str
    harm: dict[str, str]
    harm_in_rebuild: dict[str, str]
    dbt_errors: list[str]
    verdict: str
    statuses: dict[str, str]
    detail: str
    seconds: float

    @property
    def truth(self) -> str:
        if self.refusal:
            return "invalid"
        return "harmful" if self.harm or self.harm_in_rebuild else "harmless"

    @property
    def score(self) -> str:
        if self.verdict in ("crash", "inconclusive"):
            return self.verdict
        if self.verdict == "error":
            return "right" if self.truth == "invalid" else "refused"
        if self.verdict == "safe" and self.truth == "invalid":
            return "missed refusal"
        if self.verdict == "safe":
            return "right" if self.truth == "harmless" else "false safe"
        return "false alarm" if self.truth == "harmless" else "right"

    @property
    def is_fault(self) -> bool:
        return self.score in FAULTS

    @property
    def misjudged_reports(self) -> list[str]:
        """The measured reports whose status in the next run is not the one that dbt's build gave them."""
        if self.refusal or self.verdict in ("error", "crash"):
            return []
        reports = {name for name in (*self.harm, *self.statuses) if name.startswith(("rpt_", "fct_"))}
        return sorted(
            name for name in reports if self.statuses.get(name) not in ("unmeasured", self.harm.get(name))
        )

    @property
    def needs_a_look(self) -> bool:
        excused = self.score in UNDECIDED and not self.has_rows
        return (self.score != "right" and not excused) or bool(self.misjudged_reports)


def counts(results: Sequence[Result]) -> dict[str, int]:
    truths, scores = Counter(each.truth for each in results), Counter(each.score for each in results)
    with_rows = [each for each in results if each.has_rows]
    return {
        "cases": len(results),
        "harmless": truths["harmless"],
        "harmful": truths["harmful"],
        "  only in a rebuild": sum(bool(each.harm_in_rebuild) for each in results),
        "invalid": truths["invalid"],
        **{score: scores[score] for score in ("right", *FAULTS, *UNDECIDED)},
        "  and harmful": sum(each.score == "inconclusive" and each.truth == "harmful" for each in results),
        "with rows": len(with_rows),
        "  and refused or inconclusive": sum(each.score in UNDECIDED for each in with_rows),
        "with a misjudged report": sum(bool(each.misjudged_reports) for each in results),
    }


def passes(results: Sequence[Result]) -> bool:
    undecided = [each.score in UNDECIDED for each in results if each.has_rows]
    is_decisive = not any(undecided) or sum(undecided) < MOST_UNDECIDED * len(undecided)
    return is_decisive and not any(each.is_fault for each in results)


def summary(results: Sequence[Result]) -> str:
    engines = sorted({each.engine for each in results})
    columns = {engine: counts([each for each in results if each.engine == engine]) for engine in engines}
    columns["all"] = counts(results)
    lines = [
        f"case {each.case} on {each.engine}: {each.score}; {each.truth}, called {each.verdict} "
        f"({'; '.join(each.forms)}) {' '.join(each.misjudged_reports)}".rstrip()
        for each in sorted(results, key=lambda each: each.case)
        if each.needs_a_look
    ]
    lines.append(" " * 30 + "".join(f"{name:>10}" for name in columns))
    lines += [f"{row:30}" + "".join(f"{each[row]:10}" for each in columns.values()) for row in columns["all"]]
    return "\n".join(lines)
