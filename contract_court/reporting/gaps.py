"""Blind spots, cautions and what was measured, in the words that every view shares."""

from collections.abc import Iterable
from dataclasses import dataclass

from contract_court.blind_spots import BlindSpot, Caution
from contract_court.reporting.faults import faults, without_query
from contract_court.reporting.phrases import agreeing, count, listed, sentence
from contract_court.simulation.results import Measurement, Status, Sweep

MOST_NAMES = 8


@dataclass(frozen=True)
class Gap:
    """One reason why reports were not measured. `kind` is empty if no blind spot came with it."""

    kind: str
    subjects: tuple[str, ...]
    reason: str
    remedy: str = ""
    reports: tuple[str, ...] = ()

    @property
    def title(self) -> str:
        return f"{listed(self.subjects, 4)}{f' ({self.kind})' if self.kind else ''}"

    @property
    def behind(self) -> str:
        if not self.reports or self.reports == self.subjects:
            return ""
        return f"{count(len(self.reports), 'report')} behind it: {listed(self.reports, MOST_NAMES)}."

    @property
    def closing(self) -> str:
        return f"To close it: {self.remedy}" if self.remedy else ""

    @property
    def sentence(self) -> str:
        return " ".join(filter(None, (f"{self.title}:", self.reason, self.behind, self.closing)))


def gaps_of(result: Measurement | Sweep) -> list[Gap]:
    """Each cause once, the one that hides the most reports first."""
    gaps = grouped(result.blind_spots)
    if isinstance(result, Measurement):
        # A result that an earlier version stored has the reasons on its models, and no blind spots.
        unexplained = {report.name for report in result.reports} - {n for gap in gaps for n in gap.reports}
        for fault in faults(result, Status.UNMEASURED):
            if reports := tuple(name for name in fault.models if name in unexplained):
                gaps.append(Gap("", (fault.finding.name,), sentence(fault.reason), reports=reports))
    return gaps


def grouped(blind_spots: Iterable[BlindSpot]) -> list[Gap]:
    """Blind spots that differ only in their subject are one cause."""
    alike: dict[tuple[str, str, str], list[BlindSpot]] = {}
    for spot in blind_spots:
        alike.setdefault((spot.kind, spot.reason, spot.remedy), []).append(spot)
    gaps = [
        Gap(
            kind,
            _distinct(spot.subject for spot in spots),
            sentence(without_query(reason)),
            remedy,
            _distinct(name for spot in spots for name in spot.reports),
        )
        for (kind, reason, remedy), spots in alike.items()
    ]
    return sorted(gaps, key=lambda gap: -len(gap.reports))


def _caution_words(caution: Caution) -> str:
    reports = caution.reports
    noun = agreeing(len(reports), "report", "reports")
    readers = f" Read by the {noun} {listed(reports, MOST_NAMES)}." if reports else ""
    subject = "" if caution.subject in caution.message else f"{caution.subject}: "
    return f"{subject}{sentence(caution.message)}{readers}"


def cautions_of(cautions: Iterable[Caution]) -> list[str]:
    return list(dict.fromkeys(map(_caution_words, cautions)))


def coverage(result: Measurement | Sweep) -> str:
    """The tables that were measured, the engine, and the dialect that was assumed."""
    tables = listed(result.measured_tables, MOST_NAMES) or "no source table"
    engine = f" on {result.engine}" if result.engine else ""
    dialect = f", assuming the {result.dialect} dialect" if result.dialect else ""
    return f"Measured {tables}{engine}{dialect}."


def _distinct(names: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(names))
