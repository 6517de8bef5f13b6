"""Telling a real change from a tie that fell the other way."""

import re
from collections.abc import Mapping

from contract_court.engines.differences import TableDiff
from contract_court.project.graph import Build, Model
from contract_court.simulation.query_runner import QueryRunner
from contract_court.sql.relations import Relation, Table, quote

_ORDER_MATTERS = re.compile(
    r"\b(over|limit|distinct\s+on|random|uuid\w*|gen_random_uuid|sample|tablesample|first|last|any_value|arbitrary"
    r"|arg_?m(in|ax)|m(in|ax)_by|mode|list|listagg|array_agg|string_agg|group_concat|collect_\w+)\b",
    re.IGNORECASE,
)
_PLACE = quote("row in the baseline")


def only_ties_moved(
    runner: QueryRunner, model: Model, inputs: Mapping[Relation, Table], baseline: Table, diff: TableDiff
) -> bool:
    """Whether merely reading the baseline's `inputs` backwards moves every column that `diff` shows.

    Ask this only when no input value changed, or it would explain a real change away.
    """
    if diff.missing or not (model.build is Build.DBT or _ORDER_MATTERS.search(model.sql)):
        return False
    backwards = {}
    for relation, table in inputs.items():
        listed = ", ".join(quote(column.name) for column in table.columns)
        turned = runner.derive(
            lambda name, listed=listed: (
                f"SELECT {listed} FROM (SELECT *, row_number() OVER () AS {_PLACE} FROM {name}) AS numbered "
                f"ORDER BY {_PLACE} DESC"
            ),
            table,
        )
        if not isinstance(turned, Table):
            return False
        backwards[relation] = turned
    control = runner.build_model(model, backwards)
    drift = runner.compare(baseline, control) if isinstance(control, Table) else None
    return isinstance(drift, TableDiff) and {c.name for c in diff.columns} <= {c.name for c in drift.columns}
