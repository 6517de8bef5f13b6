"""Whether the steps that dbt runs beside a model's SQL, such as hooks and constraints, would still work."""

from collections.abc import Iterator, Mapping

from contract_court.blind_spots import BlindSpot, BlindSpotKind
from contract_court.engines.protocol import Failure
from contract_court.project.graph import EVERY_COLUMN, Model, Requirement
from contract_court.simulation.deltas import BlindReach, Delta, TableState
from contract_court.simulation.query_runner import QueryRunner
from contract_court.simulation.results import Outcome, Status
from contract_court.sql.relations import Relation, Table


def unmet_requirements(
    runner: QueryRunner,
    model: Model,
    before: Mapping[Relation, Table],
    after: Mapping[Relation, TableState],
    patched: bool,
) -> Iterator[Outcome | BlindReach]:
    """A broken outcome for each step that now fails, and a blind spot for each that may.

    `before` and `after` hold the model's own table and its inputs. With `patched`, steps follow renames.
    """
    requirements = [each for each in model.requirements if each.table in after]
    if not any(after[each.table].delta for each in requirements):
        return
    old = {relation: before[relation] for relation in after if relation in before}
    new = {}
    for relation, state in after.items():
        undone = state.old_names if patched else {}
        if state.table and isinstance(table := runner.renamed(state.table, undone), Table):
            new[relation] = table
    for each in requirements:
        delta = after[each.table].delta
        if delta and each.table in old and (fault := _fault(runner, each, delta, old, new)):
            sentence, is_certain = fault
            if is_certain and each.is_certain:
                yield Outcome(Status.BROKEN, reason=f"{each.step} {sentence}")
            else:
                reason = f"{each.step} may fail or give other rows: it {sentence}"
                spot = BlindSpot(BlindSpotKind.UNRUNNABLE_MODEL, model.name, reason, "Check it by hand.")
                yield BlindReach(spot, Delta(rows=delta.causes))


def _fault(
    runner: QueryRunner,
    requirement: Requirement,
    delta: Delta,
    old: Mapping[Relation, Table],
    new: Mapping[Relation, Table],
) -> tuple[str, bool] | None:
    """What is wrong, as the rest of a sentence, and whether that was seen."""
    table, named = requirement.table, requirement.columns
    if EVERY_COLUMN in named:
        return "does more than create a table, and only dbt can run it on the changed result.", False
    now = new.get(table)
    if gone := [
        c.name for c in old[table].columns if c.name.lower() in named and not (now and now.column(c.name))
    ]:
        return f"names {', '.join(gone)}, which {table} no longer has.", True
    if not requirement.violations or (not delta.rows and named.isdisjoint([*delta.values, *delta.types])):
        return None
    earlier = runner.build(requirement.violations, old)
    if isinstance(earlier, Failure):
        # An uncertain requirement that can't run today was a wrong guess at the step's columns.
        return (f"can't be checked here. {earlier.message}", False) if requirement.is_certain else None
    later = runner.build(requirement.violations, new)
    if isinstance(later, Failure):
        return f"no longer runs. {later.message}", later.kind == "error"
    return (
        (f"is violated by the new rows of {table}.", not earlier.rows) if later.rows > earlier.rows else None
    )
