from pathlib import Path

import pytest
from sqlglot import Dialect

from contract_court.sql.dialects import ADAPTERS, DECLARED, is_declared

PAGE = Path(__file__).parents[2] / "docs" / "dialects.md"


def row(name, traits):
    decimal, float_ = (
        3 if way == "half-up" else 2 for way in (traits.decimal_to_integer, traits.float_to_integer)
    )
    ignored = [
        what for what in ("case", "accents", "trailing_spaces") if getattr(traits, f"text_ignores_{what}")
    ]
    folding = f", folded to {traits.folds_names_to}" if traits.folds_names_to else ""
    cells = [
        f"`{name}`",
        ", ".join(adapter for adapter, dialect in ADAPTERS.items() if dialect == name),
        1 if traits.divides_integers else 1.99,
        traits.division_by_zero,
        decimal if decimal == float_ else f"{decimal}; {float_} from a float",
        traits.bare_decimal,
        f"{traits.float_bytes} bytes",
        ", ".join(ignored).replace("_", " ") or "nothing",
        ("exact" if traits.case_sensitive_names else "any case") + folding,
        "yes" if traits.enforces_keys else "no",
    ]
    return f"| {' | '.join(map(str, cells))} |"


def test_the_manuals_table_is_the_declared_one():
    table = PAGE.read_text().partition("## What each")[2].partition("## How")[0]
    shown = [line for line in table.splitlines() if line.startswith("| `")]
    assert shown == [row(name, traits) for name, traits in DECLARED.items()]


@pytest.mark.parametrize("adapter", ADAPTERS)
def test_every_adapter_can_be_parsed_and_all_but_three_are_declared(adapter):
    assert Dialect.get_or_raise(ADAPTERS[adapter]).parse("select 1")
    assert is_declared(ADAPTERS[adapter]) == (adapter not in ("clickhouse", "sqlite", "oracle"))
