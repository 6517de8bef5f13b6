"""What has to be found out about a promised successor: whether it holds its values, and who moves to it."""

from functools import partial

from contract_court.contracts.format.clauses import same
from contract_court.contracts.format.document import Promise
from contract_court.contracts.plan.spelling import cast
from contract_court.engines.differences import FLOAT_TOLERANCE
from contract_court.negotiation.sql_words import mentions
from contract_court.project.graph import Project
from contract_court.sql.relations import quote


def reports_moving_to(promise: Promise, deployed: Project, current: Project) -> set[str]:
    """The reports behind each model that names the successor more often, or in the old column's stead."""
    read = {relation for model in current.models.values() for relation in model.inputs}
    count = partial(mentions, dialect=current.dialect)
    movers = []
    for model in current.downstream(relation for relation in read if same(str(relation), promise.table)):
        before = deployed.models[model.id].sql if model.id in deployed.models else ""
        if model.sql == before or not count(model.sql, promise.successor):
            continue
        takes_up = count(model.sql, promise.successor) > count(before, promise.successor)
        if takes_up or count(model.sql, promise.column) < count(before, promise.column):
            movers.append(model)
    behind = current.downstream(model.relation for model in movers)
    return {model.name for model in (*movers, *behind) if model.is_report}


def drift_query(promise: Promise, table: str) -> str:
    """A DuckDB query for the number of rows whose successor holds another value than promised, and NULL."""
    found, promised = quote(promise.successor), cast(promise.expression or "", promise.type)
    differs = f"{found} IS DISTINCT FROM {promised}"
    if promise.type.upper() in ("DOUBLE", "FLOAT"):
        # The warehouse may have worked in decimals where we work in floats.
        differs += (
            f" AND NOT coalesce(abs({found} - {promised}) <= {FLOAT_TOLERANCE} * abs({promised}), FALSE)"
        )
    return (
        f"SELECT count(*) AS disagreeing, count(*) - count({found}) AS unfilled FROM {table} WHERE {differs}"
    )
