"""The plan's last step, where incremental models or snapshots would keep rows in the old form."""

from dataclasses import replace

from contract_court.contracts.format.document import Plan
from contract_court.contracts.format.store import file_name
from contract_court.contracts.plan.steps import script
from contract_court.negotiation.terms import listed
from contract_court.simulation.results import FullRefresh, Measurement

_WHEN = "right after the retire step and the edits to the models have shipped, and before dbt's next run"


def only_stored_rows_are_wrong(measurement: Measurement) -> bool:
    """Whether the models rebuild to the right numbers, and a step is proven to mend their stored rows."""
    return bool(measurement.conversion or measurement.full_refresh)


def stored_rows_text(measurement: Measurement, contract: str) -> str:
    """The step's file. A conversion is preferred, because it loses no row. Empty if neither is proven."""
    if conversion := measurement.conversion:
        remark = (
            f"Conversion step of the contract {contract}, for the stored rows of "
            f"{listed(conversion.models)}. "
            f"It is for the warehouse, and is no migration. Run it exactly once, {_WHEN}."
        )
        return script((), "", "", [remark]) + conversion.sql
    return _refresh_text(measurement.full_refresh, contract) if measurement.full_refresh else ""


def with_stored_rows_step(
    plan: Plan, measurement: Measurement, contract: str, version: int
) -> tuple[Plan, dict[str, str]]:
    """The plan with that step in place of any earlier one, and the step's text by its file's name."""
    converts = measurement.conversion is not None
    name = file_name(contract, version, "convert.sql" if converts else "refresh.txt")
    plan = replace(plan, convert=name if converts else None, refresh=None if converts else name)
    # The models that were measured have been mended already.
    plan = replace(plan, by_hand=(), moved_reports=None)
    return plan, {name: stored_rows_text(measurement, contract)}


def _refresh_text(refresh: FullRefresh, contract: str) -> str:
    """No counts: they move with the data, and the file is never written again."""
    lines = [
        f"Refresh step of the contract {contract}.",
        f"These incremental models need a full refresh, {_WHEN}:",
        *(f"  {model}" for model in refresh.models),
        "A refresh loses for good the stored rows that the source no longer has. `simulate` counts them.",
    ]
    if refresh.lost:
        lines.append(f"When this was written, {listed([each.model for each in refresh.lost])} had such rows.")
    return "".join(f"{line}\n" for line in lines)
