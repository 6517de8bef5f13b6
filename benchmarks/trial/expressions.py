"""Draws what models compute from a column: a group, a total or a condition."""

from collections.abc import Sequence
from random import Random

from benchmarks.trial.tables import Column, literal

# By a column's kind. `@` stands for the column, `#` for one of its labels and `?` for a JSON document.
GROUPS = {
    "parent": ("@",),
    "label": ("@", "@", "upper(cast(@ as text))", "coalesce(cast(@ as text), 'none')", "@ = #"),
    "flag": ("@", "coalesce(@, false)"),
    "text": ("lower(trim(@))", "left(@, 1)", "@ is null"),
    "email": ("split_part(@, '@@', 2)", "lower(split_part(@, '@@', 2))"),
    "code": ("left(@, 3)", "@"),
    "amount": ("case when @ >= 300 then 'large' else 'small' end",),
    "count": ("@ / 4", "@ > 5"),
    "day": ("@", "extract(month from @)"),
    "document": ("(? ->> 'plan')", "coalesce(? ->> 'ref', 'direct')"),
    "created": (
        "cast(@ as date)",
        "cast(date_trunc('month', @) as date)",
        "date_trunc('week', @)",
        "extract(hour from @)",
        "cast(@ at time zone 'Asia/Tokyo' as date)",
    ),
    "updated": ("cast(@ as date)", "cast(date_trunc('month', @) as date)"),
}
_SUMS = ("sum(@)", "sum(@)", "sum(@) / 100.0", "sum(@ / 100)", "round(avg(@), 2)", "max(@)")
TOTALS = {
    "key": ("count(*)", "count(distinct @)"),
    "parent": ("count(distinct @)", "count(@)"),
    "amount": (*_SUMS, "sum(coalesce(@, 0))", "sum({{ to_dollars('@') }})"),
    "derived": _SUMS,
    "count": ("sum(@)", "avg(@)"),
    "ratio": ("avg(@)", "sum(@ * 100)", "min(@)"),
    "label": ("count(*) filter (where @ = #)", "sum(case when @ <> # then 1 else 0 end)"),
    "flag": ("sum(case when @ then 1 else 0 end)", "bool_or(@)"),
    "text": ("count(@)", "max(length(@))", "count(distinct @)"),
    "email": ("count(distinct lower(@))", "min(@)"),
    "day": ("min(@)", "count(@)"),
    "document": ("sum(cast(? ->> 'seats' as integer))",),
    "created": ("min(@)", "max(cast(@ as date))"),
    "updated": ("max(@)",),
}
CONDITIONS = {
    "parent": ("@ is not null",),
    "amount": ("@ > 200", "coalesce(@, 0) < 80000"),
    "count": ("@ > 1",),
    "label": ("@ = #", "@ <> #", "cast(@ as text) not in (#, 'test')"),
    "flag": ("not @", "@ is not true"),
    "text": ("@ is not null", "@ ilike '%a%'"),
    "email": ("@ not like '%@@B.test'",),
    "day": ("@ is null or @ > date '2025-02-20'",),
    "document": ("(? ->> 'plan') = 'pro'",),
    "created": ("@ >= '2025-02-03'", "@ < timestamp '2025-04-01 00:00:00'"),
}


def draw_expression(chance: Random, forms: dict[str, tuple[str, ...]], columns: Sequence[Column]) -> str:
    """One of the forms, on one of the columns that has any."""
    column = chance.choice([each for each in columns if each.kind in forms])
    form = chance.choice(forms[column.kind]).replace("?", "@" if "json" in column.type else "cast(@ as json)")
    form = form.replace("#", literal(chance.choice(column.labels or ("",))))
    return "@".join(part.replace("@", column.name) for part in form.split("@@"))
