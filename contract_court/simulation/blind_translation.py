"""The blind spots of a model that was translated or had another locale, where the change meets that."""

from collections.abc import Iterator, Mapping

from contract_court.blind_spots import BlindSpot, BlindSpotKind
from contract_court.engines.pairing import digits
from contract_court.simulation.deltas import BlindReach, Causes, Delta, TableState
from contract_court.simulation.model_lineage import ModelLineage
from contract_court.sql.dialects import traits
from contract_court.sql.relations import Relation


def of_translation(
    lineage: ModelLineage, inputs: Mapping[Relation, TableState], engine_dialect: str
) -> Iterator[BlindReach]:
    model, dialect, schemas = lineage.model, lineage.dialect, lineage.schemas
    if traits(dialect).family in ("duckdb", traits(engine_dialect).family) or not schemas:
        return
    texts, rescaled = _changed_texts(lineage, inputs), list[tuple[str, Causes]]()
    for relation, state in inputs.items():
        for old in schemas[relation] if state.delta else ():
            name, delta = old.name.lower(), state.delta
            new = state.table and state.table.column(state.renames.get(old.name, old.name))
            if new and name in delta.types and _scale(old.type) != _scale(new.type):
                rescaled.append((name, delta.types[name]))
    if not (texts or rescaled):
        return
    # Only a translated project pays for this import.
    from contract_court.sql.translation.limits import inexact_uses

    uses = inexact_uses(model.sql, dialect, schemas)
    collated = Causes().union(*(causes for name, causes in texts if name in uses.collated))
    divided = Causes().union(*(causes for name, causes in rescaled if name in uses.divided))
    remedy = f"Build it on a {dialect} copy that has the change."
    if collated:
        reason = f"{model.name} sorts or groups changed text: by bytes here, and by a collation in {dialect}."
        yield BlindReach(BlindSpot(BlindSpotKind.COLLATION, model.name, reason, remedy), Delta(rows=collated))
    if divided:
        reason = f"{model.name} divides a number whose scale changes, and {dialect} rounds by that scale."
        yield BlindReach(BlindSpot(BlindSpotKind.RETYPE, model.name, reason, remedy), Delta(rows=divided))


def of_missing_locale(lineage: ModelLineage, inputs: Mapping[Relation, TableState]) -> Iterator[BlindReach]:
    """For a model that ran on a scratch server whose locale only resembles the source's."""
    if not (lineage.schemas and (texts := _changed_texts(lineage, inputs))):
        return
    from contract_court.sql.translation.limits import inexact_uses

    model = lineage.model
    ordered = inexact_uses(model.sql, lineage.dialect, lineage.schemas).collated
    if causes := Causes().union(*(causes for name, causes in texts if name in ordered)):
        reason = f"{model.name} sorts changed text, and the scratch server lacks the source's locale."
        remedy = "Install that locale, or give a server that has it as scratch_url."
        yield BlindReach(BlindSpot(BlindSpotKind.COLLATION, model.name, reason, remedy), Delta(rows=causes))


def _changed_texts(lineage: ModelLineage, inputs: Mapping[Relation, TableState]) -> list[tuple[str, Causes]]:
    """The inputs' text columns that hold other values or rows, by lower-case name, with the causes."""
    texts = []
    for relation, state in inputs.items():
        for old in lineage.schemas[relation] if lineage.schemas and state.delta else ():
            name, delta = old.name.lower(), state.delta
            new = state.table and state.table.column(state.renames.get(old.name, old.name))
            if new and "VARCHAR" in (old.type, new.type) and (delta.rows or name in delta.values):
                texts.append((name, delta.rows | delta.values.get(name, Causes())))
    return texts


def _scale(type_: str) -> int | None:
    return found[1] if (found := digits(type_)) else None
