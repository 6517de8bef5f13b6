"""Draws an application: five tables in a schema of its own, with keys, views, triggers and rows."""

from dataclasses import dataclass, replace
from random import Random

from benchmarks.trial.tables import REGIONS, STATUSES, Column, Table, insert, literal
from benchmarks.trial.triggers import draw_triggers

TABLE_NAMES = (
    ("customers", "products", "orders", "order_items", "audit_log"),
    ("accounts", "plans", "invoices", "invoice_lines", "events"),
    ("patients", "treatments", "visits", "charges", "history"),
    ("riders", "zones", "trips", "legs", "changes"),
)


@dataclass(frozen=True)
class Application:
    """`setup` runs before dbt's first build, and `later` after it, so that the next run has work to do.

    A party has many facts, a fact has many lines, and each line names an item. Triggers write to the log.
    """

    schema: str
    engine: str
    party: Table
    item: Table
    fact: Table
    line: Table
    log: Table
    views: tuple[Table, ...]
    has_function: bool
    setup: tuple[str, ...]
    later: tuple[str, ...]

    @property
    def tables(self) -> tuple[Table, ...]:
        return self.party, self.item, self.fact, self.line, self.log


def draw_application(chance: Random, schema: str, engine: str) -> Application:
    party, item, fact, line, log = tables = _tables(chance, schema, engine)
    sizes = {table.name: table.rows for table in tables}
    setup = [f"CREATE SCHEMA {schema}"]
    if any(column.type == f"{schema}.state" for column in fact.columns):
        setup.append(f"CREATE TYPE {schema}.state AS ENUM ({', '.join(map(literal, STATUSES))})")
    for table in tables:
        setup += _create(table, partitioned=table is log and engine == "postgres" and chance.random() < 0.3)
        if table.rows:
            setup.append(insert(chance, table, range(1, table.rows + 1), sizes))
    if chance.random() < (0.6 if engine == "postgres" else 0.15):
        setup.append(f"CREATE INDEX by_time ON {fact} (created_at)")
    has_function = chance.random() < 0.3
    if has_function:
        setup.append(f"CREATE {fee_function(schema, engine, 'x * 0.03')}")
    views = [_view(chance, fact, engine, setup)] if chance.random() < 0.4 else []
    # The triggers come last, as they would put the real clock into the rows.
    later = [*_later_writes(chance, tables, sizes), *draw_triggers(chance, engine, party, fact, line, log)]
    return Application(
        schema, engine, party, item, fact, line, log, tuple(views), has_function, tuple(setup), tuple(later)
    )


def fee_function(schema: str, engine: str, body: str) -> str:
    if engine == "duckdb":
        return f"MACRO {schema}.fee(x) AS {body}"
    return f"FUNCTION {schema}.fee(x numeric) RETURNS numeric LANGUAGE sql AS $$ SELECT {body} $$"


def _tables(chance: Random, schema: str, engine: str) -> list[Table]:
    party, item, fact, line, log = chance.choice(TABLE_NAMES)
    on_postgres, pick = engine == "postgres", chance.choice
    moment, whole = pick(("timestamp", "timestamptz")), pick(("integer", "integer", "bigint"))
    money = pick(("integer", "integer", "bigint", "numeric(12,2)"))
    documents = ("jsonb", "jsonb", "json", "text") if on_postgres else ("json", "json", "text")
    # DuckDB refuses most changes to a table that a foreign key points at, so few applications have them.
    has_keys, is_camel_case = chance.random() < (0.85 if on_postgres else 0.2), chance.random() < 0.15

    def text() -> str:
        return pick(("text", "varchar(40)"))

    def parent(name: str, target: str) -> Column:
        actions = ("ON DELETE CASCADE", "ON DELETE CASCADE ON UPDATE CASCADE", "ON DELETE SET NULL", "")
        key = f"REFERENCES {schema}.{target} (id) {pick(actions) if on_postgres else ''}"
        return Column(name, "parent", whole, constraint=key if has_keys else "", target=target)

    def table(name: str, rows: int, always: list[Column], sometimes: list[Column]) -> Table:
        drawn = [column for column in sometimes if chance.random() < 0.65]
        if is_camel_case:
            drawn = [replace(column, name=_camel_case(column.name)) for column in drawn]
        key = Column(
            "id", "key", whole, constraint="PRIMARY KEY" if chance.random() < 0.9 or has_keys else ""
        )
        return Table(schema, name, (key, *always, *drawn), rows)

    allowed = f"CONSTRAINT known_status CHECK (status IN ({', '.join(map(literal, STATUSES))}))"
    status_type, check = pick(((f"{schema}.state", ""), (text(), allowed), (text(), "DEFAULT 'new'")))
    created = Column("created_at", "created", moment, constraint="NOT NULL")
    updated = Column("updated_at", "updated", moment)
    stored = "STORED" if on_postgres else "VIRTUAL"
    total = Column(
        "total", "derived", "numeric(14,2)", False, f"GENERATED ALWAYS AS (units * price) {stored}"
    )
    empty = pick((line, log)) if chance.random() < 0.2 else None
    tables = [
        table(
            party,
            chance.randrange(6, 10),
            [
                Column("region", "label", text(), pick((True, False)), labels=REGIONS),
                Column("email", "email", text(), constraint=pick(("", "", "UNIQUE"))),
                Column("balance", "amount", money),
                created,
                updated,
            ],
            [
                Column("full_name", "text", text()),
                Column("post_code", "code", text(), True),
                Column("is_test", "flag", "boolean", constraint="DEFAULT false"),
                Column("user_settings", "document", pick(documents), True),
            ],
        ),
        table(
            item,
            5,
            [Column("tier", "label", text(), labels=("basic", "plus")), Column("cost", "amount", money)],
            [Column("display_name", "text", text()), Column("tax_rate", "ratio", "double precision")],
        ),
        table(
            fact,
            chance.randrange(16, 30),
            [
                parent("party_id", party),
                Column("status", "label", status_type, constraint=check, labels=STATUSES),
                Column("amount", "amount", money, constraint=pick(("", "NOT NULL"))),
                Column("is_deleted", "flag", "boolean", constraint="DEFAULT false"),
                created,
                updated,
            ],
            [
                Column("discount_amount", "amount", money, True),
                Column("fx_rate", "ratio", pick(("double precision", "real", "numeric(6,3)"))),
                Column("internal_note", "text", text(), True),
                Column("due_on", "day", "date", True),
                Column("extra_data", "document", pick(documents), True),
            ],
        ),
        table(
            line,
            chance.randrange(25, 40),
            [
                parent("fact_id", fact),
                parent("item_id", item),
                Column("units", "count", pick(("integer", "smallint"))),
                Column("price", "amount", money),
                created,
                *([total] if chance.random() < 0.3 else []),
            ],
            [Column("line_note", "text", text(), True), Column("is_gift", "flag", "boolean", True)],
        ),
        Table(
            schema,
            log,
            (
                Column("id", "key", whole),
                Column("action", "label", "text", labels=("insert", "update", "delete")),
                created,
            ),
            8,
        ),
    ]
    return [replace(each, rows=0) if each.name == empty else each for each in tables]


def _camel_case(name: str) -> str:
    first, second = name.split("_")
    return f'"{first}{second.title()}"'


def _create(table: Table, partitioned: bool) -> list[str]:
    columns = ", ".join(f"{each.name} {each.type} {each.constraint}".strip() for each in table.columns)
    if not partitioned:
        return [f"CREATE TABLE {table} ({columns})"]
    return [
        f"CREATE TABLE {table} ({columns}) PARTITION BY RANGE (created_at)",
        f"CREATE TABLE {table}_early PARTITION OF {table} FOR VALUES FROM (MINVALUE) TO ('2025-02-10')",
        f"CREATE TABLE {table}_rest PARTITION OF {table} DEFAULT",
    ]


def live_view(fact: Table, columns: tuple[Column, ...], condition: str) -> str:
    """What follows CREATE VIEW."""
    names = ", ".join(column.name for column in columns)
    return f"{fact.schema}.live_{fact.name} AS SELECT {names} FROM {fact} WHERE {condition}"


def _view(chance: Random, fact: Table, engine: str, setup: list[str]) -> Table:
    columns = tuple(c for c in fact.columns if c.name in ("id", "party_id", "status", "amount", "created_at"))
    kind = "MATERIALIZED VIEW" if engine == "postgres" and chance.random() < 0.2 else "VIEW"
    setup.append(f"CREATE {kind} {live_view(fact, columns, 'NOT is_deleted')}")
    return Table(fact.schema, f"live_{fact.name}", columns, fact.rows, is_view=True)


def _later_writes(chance: Random, tables: list[Table], sizes: dict[str, int]) -> list[str]:
    """Some applications were idle since dbt's last run."""
    party, _, fact, line, _ = tables
    writes = [
        insert(chance, fact, range(fact.rows + 1, fact.rows + 4), sizes),
        f"UPDATE {fact} SET amount = amount + 5, updated_at = '2025-09-01 10:00' WHERE id IN (3, 7)",
        f"UPDATE {party} SET region = 'west', updated_at = '2025-09-02 10:00' WHERE id = 1",
    ]
    if line.rows:
        writes += [insert(chance, line, range(line.rows + 1, line.rows + 3), sizes)]
        writes += [f"DELETE FROM {line} WHERE id = 4"]
    return [] if chance.random() < 0.15 else [each for each in writes if chance.random() < 0.75]
