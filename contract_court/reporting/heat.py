"""A sweep as a grid of columns against kinds of change."""

from collections import Counter
from dataclasses import dataclass

from contract_court.reporting.gaps import coverage
from contract_court.reporting.phrases import agreeing, count, listed, percent
from contract_court.simulation.results import Sweep, SweepTrial, Verdict

KINDS = ("rename", "drop", "retype", "rescale")
RANKING = "Changes are ranked by the number of reports that they harm, then by how many of those silently."
_DOING = {"rename": "renaming", "drop": "dropping", "retype": "retyping", "rescale": "rescaling"}


@dataclass(frozen=True)
class Cell:
    """A trial, or the reason why it was skipped."""

    trial: SweepTrial | None = None
    skipped: str = ""

    @property
    def reports(self) -> int:
        trial = self.trial
        return len({*trial.changed, *trial.broken, *trial.unmeasured}) if trial else 0

    @property
    def weight(self) -> int:
        """Orders cells: any silent change outranks any crash, since nobody would be told of it."""
        if self.trial is None or self.trial.verdict is Verdict.SAFE:
            return 0
        return len(self.trial.changed) * 10**8 + len(self.trial.broken) * 10**4 + self.reports + 1

    @property
    def words(self) -> str:
        if self.trial is None:
            return "-"
        counts = {
            "silent": self.trial.changed,
            "broken": self.trial.broken,
            "unmeasured": self.trial.unmeasured,
        }
        said = ", ".join(f"{len(names):,} {word}" for word, names in counts.items() if names)
        return said or ("safe" if self.trial.verdict is Verdict.SAFE else f"{self.trial.verdict}, no report")

    @property
    def detail(self) -> str:
        if self.trial is None:
            return f"Skipped: {self.skipped}" if self.skipped else "Not tried"
        lists = {
            "Change silently": self.trial.changed,
            "Fail to build": self.trial.broken,
            "Unmeasured": self.trial.unmeasured,
        }
        said = " ".join(f"{word}: {listed(names, len(names))}." for word, names in lists.items() if names)
        return said or "No report is affected."


@dataclass(frozen=True)
class Row:
    table: str
    column: str
    cells: tuple[Cell, ...]

    @property
    def subject(self) -> str:
        return f"{self.table}.{self.column}"

    @property
    def harmful(self) -> bool:
        return any(cell.weight for cell in self.cells)


def heat_rows(sweep: Sweep) -> list[Row]:
    """One row a column, in the order of its worst trial."""
    grid: dict[tuple[str, str], dict[str, Cell]] = {}
    for trial in sweep.trials:
        grid.setdefault((trial.table, trial.column), {})[trial.kind] = Cell(trial)
    for skip in sweep.skipped:
        grid.setdefault((skip.table, skip.column), {})[skip.kind] = Cell(skipped=skip.reason)
    return [
        Row(table, column, tuple(cells.get(kind, Cell()) for kind in KINDS))
        for (table, column), cells in grid.items()
    ]


def describe_trial(trial: SweepTrial) -> str:
    return f"{_DOING[trial.kind]} {trial.table}.{trial.column}"


def sweep_facts(sweep: Sweep) -> list[str]:
    """The trial that is ranked first, then how many would go unnoticed."""
    untried = list(dict.fromkeys(skip.table for skip in sweep.skipped if skip.column == "*"))
    gaps = [f"{listed(untried, 3)} could not be tried"] if untried else []
    if not sweep.trials:
        return gaps or ["there was no column to try"]
    if sweep.sample is not None:
        gaps.append(f"sampled at {percent(sweep.sample)} of the rows")
    tally = Counter(trial.verdict for trial in sweep.trials)
    worst = next((trial for trial in sweep.trials if Cell(trial).reports), sweep.trials[0])
    harms = {"silently change": worst.changed, "break": worst.broken, "leave unmeasured": worst.unmeasured}
    harm = listed([f"{verb} {count(len(names), 'report')}" for verb, names in harms.items() if names])
    ends = [
        f"{tally[Verdict.SILENT]:,} would change a report silently",
        f"{tally[Verdict.BREAKS]:,} would break a model",
    ]
    if tally[Verdict.INCONCLUSIVE]:
        ends.append(f"{tally[Verdict.INCONCLUSIVE]:,} could not be measured")
    return [
        f"{describe_trial(worst)} would {harm}" if harm else "no trial affects a report",
        f"of {count(len(sweep.trials), 'trial')}, {listed(ends)}",
        *gaps,
    ]


def sweep_caveats(sweep: Sweep) -> list[str]:
    said = [coverage(sweep), RANKING]
    if sweep.sample is not None:
        said.append(f"Sampled: only {percent(sweep.sample)} of the source's rows were read.")
    if skipped := len(sweep.skipped):
        verb = agreeing(skipped, "doesn't", "don't")
        said.append(f"{count(skipped, 'trial')} {verb} apply, shown as a dash.")
    if sweep.resumed:
        said.append(f"{count(sweep.resumed, 'trial')} came from an earlier run on the same inputs.")
    return said
