"""Models compiled by Jinja itself, with stand-ins for dbt's functions."""

import jinja2

from contract_court.project.graph import Model
from tests.support.lineage import relation

FUNCTIONS = {
    "source": lambda schema, name: relation(name).sql(),
    "ref": lambda name: relation(name.removeprefix("aliased_")).sql(),
    "config": lambda **_: "",
    "is_incremental": lambda: False,
    "dollars": lambda column: f"({column} / 100.0)",
    "everything_in": lambda table: f"select * from {table}",
}


def render(raw):
    return jinja2.Environment().from_string(raw).render(FUNCTIONS)


def compiled(raw, sql=None):
    return Model("model.shop.m", "m", relation("m"), sql or render(raw), (), raw_sql=raw)
