"""A generated holiday-rental warehouse: 16 tables of 2,000 rows, and 33 reports made from its schema."""

import json
import shutil
from collections.abc import Iterator
from pathlib import Path

import duckdb
from timing import BIN, run

ROWS = 2000
# For each table: the table that it points to, and its columns by kind.
TABLES = {
    "countries": (None, "name:text code:label currency:label vat_rate:share population:count"),
    "destinations": ("countries", "name:text climate:label latitude:share longitude:share popularity:count"),
    "hosts": ("countries", "handle:text tier:label rating:share listings:count is_verified:flag"),
    "guests": ("countries", "handle:text segment:label loyalty_points:count credit:money is_business:flag"),
    "properties": ("destinations", "title:text kind:label bedrooms:count base_price:money address:struct"),
    "amenities": ("properties", "name:text category:label fee:money stock:count is_shared:flag"),
    "photos": ("properties", "url:text room:label width:count height:count is_cover:flag"),
    "calendars": ("properties", "season:label night:date price:money min_nights:count is_open:flag"),
    "bookings": ("guests", "status:label check_in:date nights:count total:money cleaning_fee:money"),
    "amendments": ("bookings", "reason:label new_check_in:date extra_nights:count surcharge:money note:text"),
    "payments": ("bookings", "method:label amount:money fee:money exchange_rate:share reference:text"),
    "refunds": ("payments", "cause:label amount:money days_waited:count share:share is_partial:flag"),
    "reviews": ("bookings", "language:label stars:count sentiment:share body:text is_hidden:flag"),
    "payouts": ("hosts", "state:label amount:money commission:money due_on:date bank_code:digits"),
    "searches": ("guests", "device:label party_size:count budget:money results:count query:text"),
    "support_cases": (
        "guests",
        "channel:label priority:count minutes:count goodwill:money messages:messages",
    ),
}
AUDIT = (
    "created_at:moment updated_at:moment valid_from:date origin:label version:count batch:digits "
    "trust:share edits:count"
)
VALUES = {
    "text": "'text ' || {h} % 1500",
    "label": "'label ' || {h} % 6",
    "digits": "lpad(({h} % 9000)::VARCHAR, 5, '0')",
    "count": "(1 + {h} % 40)::INT",
    "money": "(({h} % 90000) / 100)::DECIMAL(10, 2)",
    "share": "({h} % 1000) / 1000",
    "flag": "{h} % 3 = 0",
    "date": "DATE '2025-01-01' + ({h} % 700)::INT",
    "moment": "TIMESTAMP '2025-01-01' + to_seconds({h} % 60000000)",
    "struct": "{{'street': 'street ' || {h} % 300, 'floor': ({h} % 9)::INT}}",
    "messages": "[{{'sender': 'party ' || n, 'words': n * 7}} for n in range(1 + ({h} % 3)::INT)]",
}


def _columns(table: str) -> dict[str, str]:
    return dict(column.split(":") for column in f"{TABLES[table][1]} {AUDIT}".split())


def _of_kind(table: str, *kinds: str) -> list[str]:
    return [name for name, kind in _columns(table).items() if kind in kinds]


def _reports() -> Iterator[tuple[str, str]]:
    """A summary of each table, eleven over joins, two of nested columns and four built on other reports."""

    def source(table: str) -> str:
        return f"{{{{ source('raw', '{table}') }}}}"

    def sums(table: str, limit: int) -> str:
        numbers = _of_kind(table, "money", "count", "share")[:limit]
        return ", ".join(f"sum(t.{name}) as {name}" for name in numbers)

    for table in TABLES:
        label = _of_kind(table, "label")[0]
        yield (
            f"{table}_summary",
            f"select {label} as label, date_trunc('quarter', created_at) as quarter, count(*) as n, "
            f"{sums(table, 3)} from {source(table)} t group by 1, 2",
        )
    for table, (parent, _) in list(TABLES.items())[-11:]:
        yield (
            f"{table}_by_{parent}",
            f"select p.{_of_kind(str(parent), 'label')[0]} as label, {sums(table, 2)} from {source(table)} t "
            f"join {source(str(parent))} p on p.id = t.{parent}_id group by 1",
        )
    yield "floors", f"select address.floor as floor, count(*) as n from {source('properties')} group by 1"
    yield (
        "messages",
        f"select m.sender, sum(m.words) as words "
        f"from (select unnest(messages) as m from {source('support_cases')}) group by 1",
    )
    for table in ("bookings", "payments", "payouts", "refunds"):
        money = _of_kind(table, "money")[0]
        yield (
            f"{table}_trend",
            f"select quarter, sum({money}) as {money}, sum(n) as n "
            f"from {{{{ ref('{table}_summary') }}}} group by 1",
        )


def project(work: Path) -> Path:
    root = work.resolve() / "rentals"
    if (root / "ready").exists():
        return root
    shutil.rmtree(root, ignore_errors=True)
    (root / "models" / "reports").mkdir(parents=True)
    with duckdb.connect(root / "rentals.duckdb") as connection:
        connection.execute("CREATE SCHEMA raw")
        for table, (parent, _) in TABLES.items():
            values = {name: VALUES[kind] for name, kind in _columns(table).items()}
            values = ({f"{parent}_id": f"({{h}} % {ROWS})::BIGINT"} if parent else {}) | values
            listed = [
                f"{value.format(h=f'hash(i, {name + table!r})')} AS {name}" for name, value in values.items()
            ]
            connection.execute(
                f"CREATE TABLE raw.{table} AS SELECT i AS id, {', '.join(listed)} FROM range({ROWS}) n(i)"
            )
    for name, sql in _reports():
        (root / "models" / "reports" / f"{name}.sql").write_text(f"{sql}\n")
    sources = {"sources": [{"name": "raw", "tables": [{"name": table} for table in TABLES]}]}
    (root / "models" / "sources.yml").write_text(json.dumps(sources))
    (root / "dbt_project.yml").write_text("name: rentals\nprofile: rentals\n")
    (root / "profiles.yml").write_text(
        "rentals:\n  target: dev\n  outputs:\n    dev: {type: duckdb, path: rentals.duckdb}\n"
    )
    run(BIN / "dbt", "compile", "--full-refresh", cwd=root)
    (root / "ready").touch()
    return root
