"""How the diff's queries spell a column. The two tables go by `b` and `a` in every one."""

import re

from contract_court.engines.comparison import Side, column_on
from contract_court.engines.pairing import Pair
from contract_court.sql.relations import quote

# DuckDB holds 1 month equal to 30 days, also inside a list or a struct.
_LOOSELY_EQUAL = re.compile(r"\b(INTERVAL|VARIANT)\b")


def stored(pair: Pair, side: Side) -> str:
    return f"{side[0]}.{quote(column_on(pair, side).name)}"


def compared(pair: Pair, side: Side) -> str:
    """The column as it is compared: in the common type, with no collation or loose equality."""
    column = stored(pair, side)
    if pair.type == "VARCHAR" and pair.numeric:
        return f"regexp_replace({column}::VARCHAR, '(\\.\\d*[1-9])0+$|\\.0+$', '\\1')"
    if pair.type in ("VARCHAR", '"NULL"') or _LOOSELY_EQUAL.search(pair.type):
        return f'({column}::VARCHAR COLLATE "binary")'
    return column if pair.before.type == pair.after.type == pair.type else f"{column}::{pair.type}"
