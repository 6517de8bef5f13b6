"""The blind spots that begin in a model, and how any blind spot travels through one."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from contract_court.blind_spots import BlindSpot, BlindSpotKind
from contract_court.engines.protocol import Failure
from contract_court.project.graph import Model
from contract_court.project.steps import UnknownStep
from contract_court.simulation.deltas import BlindReach, Causes, Delta, TableState
from contract_court.simulation.model_lineage import ModelLineage
from contract_court.simulation.next_run.statements import UnsettledStep
from contract_court.simulation.results import Outcome, Status
from contract_court.sql.relations import Relation

_ONLY_HIDE = (BlindSpotKind.NO_ROWS, BlindSpotKind.FIXTURE, BlindSpotKind.SAMPLE)


def unmeasured(*blind_spots: BlindSpot, upstream: str | None = None) -> Outcome:
    """The only way to the status `unmeasured`, so that it always has its blind spot."""
    first, *_ = spots = tuple(dict.fromkeys(blind_spots))
    return Outcome(Status.UNMEASURED, reason=str(first), upstream=upstream, blind_spots=spots)


def of_obstacle(model: Model) -> BlindSpot:
    return BlindSpot(model.obstacle_kind, model.name, model.obstacle)


def of_failure(model: Model, failure: Failure) -> BlindSpot:
    """For a query that fails with no migration, or for a reason that is not the model's own."""
    if isinstance(failure, UnsettledStep):
        return of_unknown_step(model, UnknownStep(failure.message, failure.remedy))
    if failure.kind == "limit":
        kind, reason = BlindSpotKind.RESOURCE_LIMIT, "It hit a limit"
        remedy = "Raise memory_limit or query_seconds."
    elif failure.kind == "unsupported":
        kind, reason = BlindSpotKind.UNRUNNABLE_MODEL, "Its SQL can't run in the sandbox"
        remedy = "Try --with-dbt, or check it by hand."
    else:
        kind, reason = BlindSpotKind.FAILING_BASELINE, f"{model.name} already fails without the migration"
        remedy = (
            "Mend it or, if it was edited for the new schema, pass the deployed manifest's folder as --state."
        )
    return BlindSpot(kind, model.name, f"{reason}: {failure.message.rstrip('.')}.", remedy)


def of_row_order(model: Model) -> BlindSpot:
    reason = "Its inputs hold the same values, and its result depends on the order of rows."
    remedy = "Give its windows, limits and ordered aggregates a full ORDER BY."
    return BlindSpot(BlindSpotKind.ROW_ORDER, model.name, reason, remedy)


def of_frozen_sql(model: Model, deltas: Sequence[Delta]) -> Iterator[BlindReach]:
    """SQL that macros wrote from the old columns or values need not be what dbt would write now."""
    if model.introspects == "none":
        return
    causes = Causes().union(*(d.causes if model.introspects == "values" else d.schema_causes for d in deltas))
    reason = (
        f"The SQL of {model.name} was compiled from the old {model.introspects} "
        f"(by {model.macro or 'a macro'}), and dbt may now compile it differently."
    )
    if causes:
        spot = BlindSpot(BlindSpotKind.FROZEN_SQL, model.name, reason, "Run again with --with-dbt.")
        yield BlindReach(spot, Delta(rows=causes))


def of_unknown_step(model: Model, step: UnknownStep) -> BlindSpot:
    reason = f"{model.name} keeps rows from earlier runs, which were not measured. {step.reason}"
    return BlindSpot(BlindSpotKind.STORED_HISTORY, model.name, reason, step.remedy)


def of_empty_result(model: Model) -> BlindSpot:
    reason = f"Changed values flow into {model.name}, which has no rows to show them."
    return BlindSpot(BlindSpotKind.NO_ROWS, model.name, reason, "Use a source with data that it selects.")


def inherited(
    lineage: ModelLineage, inputs: Mapping[Relation, TableState], producers: Mapping[Relation, Model]
) -> Iterator[BlindReach]:
    """The inputs' blind spots that reach the model, with where they end up in it."""
    for relation, state in inputs.items():
        for each in state.blind:
            # A macro that looks at an input may make anything of what is hidden there.
            looks = lineage.model.introspects == "values"
            if reach := Delta(rows=each.reach.causes) if looks else lineage.carry(relation, each.reach):
                root = each.root or (producers[relation].name if relation in producers else None)
                yield BlindReach(each.blind_spot, reach, root)


def excusing(model: Model, blind: Sequence[BlindReach]) -> BlindReach | None:
    """The blind spot, if any, because of which a failure here need not be one in production."""
    for each in blind:
        kind = each.blind_spot.kind
        is_frozen = model.introspects != "none" and kind is BlindSpotKind.FROZEN_SQL
        if is_frozen or (kind is BlindSpotKind.FUNCTION and each.root is None):
            return each
    return None


def merged(blind: Sequence[BlindReach]) -> tuple[BlindReach, ...]:
    """Each blind spot once, though it may arrive by many paths."""
    found: dict[BlindSpot, BlindReach] = {}
    for each in blind:
        first = found.setdefault(each.blind_spot, each)
        old, new = first.reach, each.reach
        reach = Delta({**old.values, **new.values}, {**old.types, **new.types}, rows=old.rows | new.rows)
        found[each.blind_spot] = replace(first, reach=reach)
    return tuple(found.values())


def behind(outcome: Outcome, blind: Sequence[BlindReach]) -> Outcome:
    """The outcome of a model that lies behind these blind spots. A change that was seen stands."""
    hiding = [each for each in blind if each.reach.rows or each.reach.values]
    if not hiding:
        return outcome
    if outcome.status is Status.CHANGED:
        # Too few rows can hide a change, but they don't make one that was seen less certain.
        doubts = (str(e.blind_spot) for e in hiding if e.blind_spot.kind not in _ONLY_HIDE)
        return replace(outcome, notes=(*outcome.notes, *doubts))
    causes = Causes(outcome.causes).union(*(each.reach.causes for each in hiding))
    found = unmeasured(*(each.blind_spot for each in hiding), upstream=hiding[0].root)
    return replace(found, causes=tuple(sorted(causes)))
