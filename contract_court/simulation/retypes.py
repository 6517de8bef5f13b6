"""What a column's new type can do to values and expressions, judged by the two types alone."""

import re

from contract_court.engines.pairing import digits
from contract_court.sql.relations import split_collation

_WIDER = {
    ("FLOAT", "DOUBLE"),
    ("DATE", "TIMESTAMP"),
    ("TIMESTAMP_S", "TIMESTAMP"),
    ("TIMESTAMP_MS", "TIMESTAMP"),
}


def crosses_families(old: str, new: str) -> bool:
    """Whether a warehouse may have other functions and operators for it, as for text and JSON."""
    return _family(old) != _family(new)


def may_alter_values(old: str, new: str) -> bool:
    """Whether some value of the old type reads differently in the new one. One that fails is no matter."""
    old, new = split_collation(old)[0], split_collation(new)[0]
    if (was := digits(old)) and (now := digits(new)):
        return now[1] < was[1]
    return old != new and (old, new) not in _WIDER and not {_family(old), _family(new)} <= {"ENUM", "VARCHAR"}


def computes_otherwise(old: str, new: str) -> bool:
    """Whether an expression may give another result on equal values, as whole numbers do when divided."""
    return (
        crosses_families(old, new)
        or old.startswith("DECIMAL") != new.startswith("DECIMAL")
        or split_collation(old)[1] != split_collation(new)[1]
    )


def _family(declared_type: str) -> str:
    type_ = split_collation(declared_type)[0]
    if type_.endswith("]"):
        return f"{_family(type_.rpartition('[')[0])}[]"
    if digits(type_):
        return "exact number"
    if type_ in ("FLOAT", "DOUBLE"):
        return "float"
    return re.split(r"[(_]", type_)[0]
