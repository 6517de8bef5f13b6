"""Which models and tests call a function, going by the words of their SQL."""

import re
from collections.abc import Mapping, Sequence

from contract_court.blind_spots import BlindSpot
from contract_court.project.graph import DataTest, Model
from contract_court.sql.relations import Relation

_CALL = re.compile(r'([\w$]+)["`\]]?\s*\(')
_CAST = "::"


def as_model(test: DataTest) -> Model:
    """The test as a model that nothing reads."""
    relation = Relation("", "", test.id)
    return Model(test.id, test.name, relation, test.sql, test.inputs, reads_indirectly=test.reads_indirectly)


def all_sql(model: Model) -> str:
    """All that dbt may run for the model: its full build, its next run and its hooks."""
    full = model.sql or f"{model.frozen_sql} {model.raw_sql}"
    return "\n;".join((full, model.step.sql if model.step else "", model.hook_sql))


def called_names(sql: str) -> list[str]:
    """Each word before a bracket, in lower case and without its schema."""
    return _CALL.findall(sql.lower())


def cast_to(type_name: str) -> str:
    """The name under which a cast to a stored type counts as a call of a function."""
    return f"{_CAST}{type_name}"


def calls(sql: str, function: str) -> bool:
    if function.startswith(_CAST):
        name = rf'(?:[\w$"]+\.)*"?{re.escape(function.removeprefix(_CAST))}"?(?![\w$.])'
        return re.search(rf"(?i)::\s*{name}|cast\s*\([^;]*?\bas\s+{name}[\s\[\]]*\)", sql) is not None
    return re.search(rf"(?i)(?<![\w$]){re.escape(function)}[\"`\]]?\s*\(", sql) is not None


def with_callers(functions: Mapping[str, BlindSpot], preamble: Sequence[str]) -> dict[str, BlindSpot]:
    """The functions, and those of the project's hooks and headers that call one, with its blind spot."""
    found = dict(functions)
    while more := {
        own: spot
        for name, spot in found.items()
        for sql in preamble
        for own in called_names(sql)[:1]
        if own not in found and calls(sql, name)
    }:
        found |= more
    return found
