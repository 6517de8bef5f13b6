"""The sweep's page: a heat map of columns against kinds of change."""

from contract_court.contracts.results import Survey
from contract_court.reporting import heat
from contract_court.reporting.pages.environment import fill


def sweep_page(survey: Survey) -> str:
    return fill("sweep.html", "sweep.js", **sweep_context(survey))


def sweep_context(survey: Survey) -> dict[str, object]:
    rows = heat.heat_rows(survey.sweep)
    most = max((cell.reports for row in rows for cell in row.cells), default=0)
    return {"survey": survey, "rows": rows, "most": max(most, 1), "heat": heat}
