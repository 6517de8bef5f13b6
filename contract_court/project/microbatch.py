"""A microbatch model's SQL as one batch that starts at its `begin` date."""

import re
from collections.abc import Sequence
from datetime import datetime

from contract_court.project.nodes import Node

_RESET = {"hour": 4, "day": 3, "month": 2, "year": 1}


def from_its_beginning(sql: str, model: Node, parents: Sequence[Node], dialect: str) -> str:
    """dbt reads a parent that has an `event_time` only from the start of the first batch on."""
    try:
        begin = datetime.fromisoformat(str(model.config.get("begin"))).timetuple()[:4]
    except ValueError:
        return sql
    kept = _RESET.get(str(model.config.get("batch_size")), 4)
    year, month, day, hour = (*begin[:kept], *(1, 1, 1, 0)[kept:])
    start = f"{year:04}-{month:02}-{day:02} {hour:02}:00:00"
    for parent in parents:
        column = parent.config.get("event_time")
        opts_out = re.search(rf"""{re.escape(parent.name)}['"]\s*\)\s*\.render\(""", model.raw)
        if column and not opts_out:
            name = parent.relation.sql() if parent.is_file else parent.written
            # dbt names the subquery only where the warehouse insists.
            alias = f" _dbt_et_filter_subq_{parent.relation.name}" if dialect == "postgres" else ""
            filtered = f"(select * from {name} where {column} >= '{start}'){alias}"
            sql = re.sub(rf"(?<![\w.]){re.escape(name)}(?![\w.]| as \()", filtered.replace("\\", r"\\"), sql)
    return sql
