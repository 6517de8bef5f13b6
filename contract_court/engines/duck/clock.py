"""One instant for every query, so that models which read the clock repeat."""

from datetime import UTC, datetime

from contract_court.sql.relations import literal


def stopped_clock(instant: datetime) -> str:
    """Statements that shadow DuckDB's clock functions with macros, in the current schema."""
    now = f"TIMESTAMPTZ {literal(instant.astimezone(UTC).isoformat())}"
    clock = {
        "now()": now,
        "get_current_timestamp()": now,
        "transaction_timestamp()": now,
        "current_localtimestamp()": f"{now}::TIMESTAMP",
        "current_localtime()": f"{now}::TIMESTAMP::TIME",
        "get_current_time()": f"{now}::TIMETZ",
        "today()": f"{now}::DATE",
        '"current_date"()': f"{now}::DATE",
        "uuidv7()": "uuid()",
        "age(a)": f"system.main.age({now}::DATE, a), (a, b) AS system.main.age(a, b)",
    }
    return "".join(f"CREATE OR REPLACE MACRO {call} AS {value};" for call, value in clock.items())
