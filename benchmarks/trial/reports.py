"""Draws the query of a report, in one of the shapes that dbt projects have."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from random import Random

from benchmarks.trial.expressions import CONDITIONS, GROUPS, TOTALS, draw_expression
from benchmarks.trial.tables import Column, Table

MACROS = """
{% macro to_dollars(cents) %}round({{ cents }} / 100.0, 2){% endmacro %}

{% macro all_columns(relation, but=[]) %}
  {%- if execute -%}
    {%- for column in adapter.get_columns_in_relation(relation) if column.name not in but -%}
      {{ adapter.quote(column.name) }}{{ ", " if not loop.last }}
    {%- else -%} * {%- endfor -%}
  {%- else -%} * {%- endif -%}
{% endmacro %}

{% macro count_each(relation, column) %}
  {%- if execute and load_relation(relation) -%}
    {%- set found = run_query("select distinct cast(" ~ column ~ " as text) from " ~ relation
                              ~ " where " ~ column ~ " is not null order by 1") -%}
    {%- for label in found.columns[0].values() -%}
      sum(case when cast({{ column }} as text) = '{{ label }}' then 1 else 0 end) as "n_{{ label }}",
    {%- endfor -%}
  {%- endif -%}
{% endmacro %}
"""


@dataclass(frozen=True)
class Input:
    """What a model selects from. `call` is its `ref()` or `source()`, and `table` the table behind it."""

    call: str
    columns: tuple[Column, ...]
    table: Table
    is_ephemeral: bool = False

    def __str__(self) -> str:
        return f"{{{{ {self.call} }}}}"

    def under(self, alias: str) -> list[Column]:
        return [replace(column, name=f"{alias}.{column.name}") for column in self.columns]


def draw_query(chance: Random, rows: Input, has_function: bool) -> str:
    """A report on one input."""
    shapes: list[Callable[[Random, Input], str]] = [_totals] * 5 + [_listing, _listing, _ranking, _running]
    shapes += [_everything, _distinct, _union, _above_average, _looped]
    shapes += [_by_macro] * 2 * (not rows.is_ephemeral)
    shapes += [_fees] * 4 * (has_function and any(column.kind == "amount" for column in rows.columns))
    return chance.choice(shapes)(chance, rows)


def draw_join(chance: Random, child: Input, parent: Input, key: str) -> str:
    """A report on two inputs, of which the first points at the second by `key`."""
    group = draw_expression(chance, GROUPS, parent.under("p"))
    total = draw_expression(chance, TOTALS, child.under("c"))
    condition = draw_expression(chance, CONDITIONS, child.under("c"))
    join = chance.choice(("join", "left join"))
    joined = (
        f"select {group} as bucket, {total} as figure\nfrom {child} c\n{join} {parent} p on p.id = c.{key}"
    )
    return chance.choice(
        (
            f"{joined}\ngroup by 1",
            f"{joined}\nwhere {condition}\ngroup by 1",
            f"select {group} as bucket, count(*) as figure from {parent} p\nwhere not exists "
            f"(select 1 from {child} c where c.{key} = p.id and ({condition}))\ngroup by 1",
            f"with each_parent as (select c.{key}, {total} as figure from {child} c group by 1)\n"
            f"select p.id, {group} as bucket, e.figure\n"
            f"from {parent} p left join each_parent e on e.{key} = p.id",
        )
    )


def where(chance: Random, rows: Input, share: float = 0.4) -> str:
    return f"\nwhere {draw_expression(chance, CONDITIONS, rows.columns)}" if chance.random() < share else ""


def _totals(chance: Random, rows: Input) -> str:
    count = chance.randrange(1, 4)
    totals = ", ".join(f"{draw_expression(chance, TOTALS, rows.columns)} as figure_{n}" for n in range(count))
    if chance.random() < 0.15:
        return f"select {totals}\nfrom {rows}{where(chance, rows)}"
    group = draw_expression(chance, GROUPS, rows.columns)
    having = "\nhaving count(*) > 1" if chance.random() < 0.1 else ""
    return f"select {group} as bucket, {totals}\nfrom {rows}{where(chance, rows)}\ngroup by 1{having}"


def _listing(chance: Random, rows: Input) -> str:
    names = ", ".join(column.name for column in chance.sample(rows.columns, chance.randrange(2, 4)))
    return f"select {names}\nfrom {rows}{where(chance, rows)}"


def _everything(chance: Random, rows: Input) -> str:
    return f"with final as (select * from {rows}{where(chance, rows)})\nselect * from final"


def _distinct(chance: Random, rows: Input) -> str:
    first, second = (draw_expression(chance, GROUPS, rows.columns) for _ in range(2))
    return f"select distinct {first} as bucket, {second} as part from {rows}"


def _order(chance: Random, rows: Input) -> str:
    return chance.choice(
        [c for c in rows.columns if c.kind in ("amount", "created", "updated", "label")]
    ).name


def _ranking(chance: Random, rows: Input) -> str:
    group, order = draw_expression(chance, GROUPS, rows.columns), _order(chance, rows)
    place = f"row_number() over (partition by {group} order by {order} desc, id)"
    return chance.choice(
        (
            f"select id from (select id, {place} as place from {rows}) ranked where place = 1",
            f"select id from {rows} order by {order} desc, id limit 5",
        )
    )


def _running(chance: Random, rows: Input) -> str:
    group, order = draw_expression(chance, GROUPS, rows.columns), _order(chance, rows)
    return f"select id, count(*) over (partition by {group} order by {order}) as so_far from {rows}"


def _union(chance: Random, rows: Input) -> str:
    parts = (f"select {n} as part, count(*) as figure from {rows}{where(chance, rows, 1)}" for n in (1, 2))
    return "\nunion all\n".join(parts)


def _above_average(chance: Random, rows: Input) -> str:
    name = chance.choice([c for c in rows.columns if c.kind in ("amount", "count", "key")]).name
    return f"select id from {rows} where {name} > (select avg({name}) from {rows})"


def _looped(chance: Random, rows: Input) -> str:
    label = next((column for column in rows.columns if column.kind == "label"), None)
    if label is None:
        return _totals(chance, rows)
    return (
        f"select\n{{% for each in {list(label.labels)} %}}"
        f"  count(case when {label.name} = '{{{{ each }}}}' then 1 end) as n_{{{{ each }}}},\n"
        f"{{% endfor %}}  count(*) as n\nfrom {rows}"
    )


def _by_macro(chance: Random, rows: Input) -> str:
    """The macro asks the warehouse for columns or values, so the SQL depends on the migration."""
    label = next((column for column in rows.columns if column.kind == "label"), None)
    if label and chance.random() < 0.5:
        return f"select {{{{ count_each({rows.call}, '{label.name}') }}}} count(*) as n from {rows}"
    left_out = [column.name.strip('"') for column in chance.sample(rows.columns, 2)]
    return f"select {{{{ all_columns({rows.call}, but={left_out}) }}}} from {rows}"


def _fees(chance: Random, rows: Input) -> str:
    amount = chance.choice([column for column in rows.columns if column.kind == "amount"])
    return f"select sum({rows.table.schema}.fee({amount.name})) as fees from {rows}{where(chance, rows)}"
