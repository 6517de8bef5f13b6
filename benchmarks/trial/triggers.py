"""Draws an application's triggers, through which a statement writes what it doesn't name."""

from random import Random

from benchmarks.trial.tables import Table


def draw_triggers(
    chance: Random, engine: str, party: Table, fact: Table, line: Table, log: Table
) -> list[str]:
    if engine == "duckdb":
        # DuckDB refuses to rename, retype or drop a column of a table that has one.
        return [sql for sql in _on_duckdb(party, fact, line, log) if chance.random() < 0.12]
    statements = []
    for name, (share, event, body) in _on_postgres(party, fact, line, log).items():
        if chance.random() < share:
            function = f"{fact.schema}.{name}()"
            statements += [
                f"CREATE FUNCTION {function} RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN {body}; END $$",
                f"CREATE TRIGGER {name} {event} FOR EACH ROW EXECUTE FUNCTION {function}",
            ]
    return statements


def _on_postgres(party: Table, fact: Table, line: Table, log: Table) -> dict[str, tuple[float, str, str]]:
    """By name: the share of applications that have it, when it fires, and what it does."""
    touch = "NEW.updated_at := now(); RETURN NEW"
    return {
        "touch": (0.5, f"BEFORE UPDATE ON {fact}", touch),
        "touch_if_changed": (
            0.3,
            f"BEFORE UPDATE ON {party}",
            "IF NEW::text <> OLD::text THEN NEW.updated_at := now(); END IF; RETURN NEW",
        ),
        "audit": (
            0.35,
            f"AFTER INSERT OR UPDATE OR DELETE ON {fact}",
            f"INSERT INTO {log} VALUES (1000 + coalesce(NEW.id, OLD.id), lower(TG_OP), now()); RETURN NULL",
        ),
        "roll_up": (
            0.25,
            f"AFTER UPDATE OR DELETE ON {line}",
            f"UPDATE {fact} SET amount = (SELECT coalesce(sum(price), 0) FROM {line} "
            "WHERE fact_id = OLD.fact_id) WHERE id = OLD.fact_id; RETURN NULL",
        ),
        "tidy": (0.25, f"BEFORE INSERT OR UPDATE ON {party}", "NEW.email := lower(NEW.email); RETURN NEW"),
        "keep_paid": (
            0.15,
            f"BEFORE DELETE ON {fact}",
            "IF OLD.status = 'paid' AND pg_trigger_depth() = 1 THEN RETURN NULL; END IF; RETURN OLD",
        ),
    }


def _on_duckdb(party: Table, fact: Table, line: Table, log: Table) -> list[str]:
    changed, gone = (f"REFERENCING {age} TABLE AS hit FOR EACH STATEMENT" for age in ("NEW", "OLD"))
    return [
        f"CREATE TRIGGER audit AFTER UPDATE ON {fact} {changed} "
        f"INSERT INTO {log} SELECT 1000 + id, 'update', now() FROM hit",
        f"CREATE TRIGGER clear_lines AFTER DELETE ON {fact} {gone} "
        f"DELETE FROM {line} WHERE fact_id IN (SELECT id FROM hit)",
        f"CREATE TRIGGER welcome AFTER INSERT ON {party} FOR EACH ROW "
        f"INSERT INTO {log} VALUES (2000 + NEW.id, 'insert', now())",
    ]
