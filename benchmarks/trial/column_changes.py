"""The ways in which migrations change one column. migrations.py fills in the fields in braces."""

from dataclasses import dataclass

NUMBERS, TEXTS, MOMENTS = "amount count ratio", "text email code", "created updated"
VALUES = f"{NUMBERS} {TEXTS} {MOMENTS} label flag day document"
ANY = f"{VALUES} parent"


@dataclass(frozen=True)
class Form:
    """Statements, parted by `; `, for a column of one of `kinds` whose type matches the pattern `types`."""

    name: str
    kinds: str
    sql: str
    types: str = ""
    engine: str = ""


_ALTER = "ALTER TABLE {t} ALTER COLUMN {c}"
_ADD, _DROP = "ALTER TABLE {t} ADD COLUMN {new}", "ALTER TABLE {t} DROP COLUMN {c}"
_SWAP = _DROP + "; ALTER TABLE {t} RENAME COLUMN {new} TO {c}"
_SET = "UPDATE {t} SET {c} ="

# These are meant to keep every value. Triggers, stored tables and macros can still make them harmful.
KEEPING = (
    Form("widen integer", f"{NUMBERS} parent key", _ALTER + " TYPE bigint", "integer|smallint"),
    Form("widen decimal", NUMBERS, _ALTER + " TYPE numeric(18,4)", "numeric"),
    Form("integer to decimal", "amount count", _ALTER + " TYPE numeric(14,2)", "int"),
    Form("narrow to fit", "amount count", _ALTER + " TYPE integer", "bigint"),
    Form("lengthen text", f"{TEXTS} label", _ALTER + " TYPE varchar(200)", "varchar|text"),
    Form("to text", f"{TEXTS} label", _ALTER + " TYPE text", "varchar|state"),
    Form("add a zone", MOMENTS, _ALTER + " TYPE timestamptz", "timestamp$"),
    Form("to jsonb", "document", _ALTER + " TYPE jsonb USING {c}::jsonb", "json$|text", "postgres"),
    Form("to json", "document", _ALTER + " TYPE json USING {c}::json", "text"),
    Form("set default", VALUES, _ALTER + " SET DEFAULT {value}"),
    Form("drop default", "flag label", _ALTER + " DROP DEFAULT"),
    Form("set not null", ANY, _ALTER + " SET NOT NULL"),
    Form("drop not null", "amount created", _ALTER + " DROP NOT NULL"),
    Form("index", ANY, "CREATE INDEX {fresh} ON {t} ({c})", "^(?!json)"),
    Form("index concurrently", MOMENTS, "CREATE INDEX CONCURRENTLY {fresh} ON {t} ({c})", "", "postgres"),
    Form("unique index", "email key", "CREATE UNIQUE INDEX IF NOT EXISTS {fresh} ON {t} ({c})"),
    Form("comment", ANY, "COMMENT ON COLUMN {t}.{c} IS 'Don''t DROP this: ask finance'"),
    Form(
        "check",
        NUMBERS,
        "ALTER TABLE {t} ADD CONSTRAINT {fresh} CHECK ({c} >= 0) NOT VALID; "
        "ALTER TABLE {t} VALIDATE CONSTRAINT {fresh}",
        engine="postgres",
    ),
    Form("add column", VALUES, _ADD + " {type}"),
    Form("add with default", VALUES, "ALTER TABLE {t} ADD COLUMN IF NOT EXISTS {new} {type} DEFAULT {value}"),
    Form("add clock column", MOMENTS, _ADD + " timestamptz DEFAULT now()"),
    Form("add uuid", "key", _ADD + " uuid DEFAULT gen_random_uuid()"),
    Form("add identity", "key", _ADD + " bigint GENERATED ALWAYS AS IDENTITY", "", "postgres"),
    Form(
        "add generated", "amount", _ADD + " numeric GENERATED ALWAYS AS ({c} / 100.0) STORED", "", "postgres"
    ),
    Form("expand", VALUES, _ADD + " {type}; UPDATE {t} SET {new} = {c}"),
    Form("expand in dollars", "amount", _ADD + " numeric(14,2); UPDATE {t} SET {new} = {c} / 100.0"),
    Form("expand from json", "document", _ADD + " text; UPDATE {t} SET {new} = {c}::json ->> 'plan'"),
    Form(
        "add, fill and require",
        "label flag",
        _ADD + " {type}; UPDATE {t} SET {new} = {value}; ALTER TABLE {t} ALTER COLUMN {new} SET NOT NULL",
    ),
    Form("swap for a copy", VALUES, _ADD + " {type}; UPDATE {t} SET {new} = {c}; " + _SWAP),
    Form(
        "swap for a wider copy", "amount count", _ADD + " bigint; UPDATE {t} SET {new} = {c}; " + _SWAP, "int"
    ),
    Form(
        "rename and back",
        ANY,
        "ALTER TABLE {t} RENAME COLUMN {c} TO {new}; ALTER TABLE {t} RENAME COLUMN {new} TO {c}",
    ),
    Form(
        "rename and keep",
        VALUES,
        "ALTER TABLE {t} RENAME COLUMN {c} TO {new}; ALTER TABLE {t} ADD COLUMN {c} {type}; "
        + _SET
        + " {new}",
    ),
    Form("add and drop", VALUES, _ADD + " {type}; ALTER TABLE {t} DROP COLUMN {new}"),
    Form("drop what is absent", VALUES, "ALTER TABLE {t} DROP COLUMN IF EXISTS {new}"),
    Form("write the same", VALUES, _SET + " {c} WHERE {some}"),
    Form("up and down", "amount count", _SET + " {c} + 7; " + _SET + " {c} - 7"),
    Form("absolute", NUMBERS, _SET + " abs({c})"),
    Form("update no row", VALUES, _SET + " {value} WHERE {none}"),
    Form("trim what is trim", "email code label", _SET + " trim({c}) WHERE {c} <> trim({c})", "varchar|text"),
    Form(
        "two actions",
        "amount count",
        _ADD + " text, ALTER COLUMN {c} SET DEFAULT 0, ALTER COLUMN {c} DROP NOT NULL",
        engine="postgres",
    ),
    Form(
        "add if absent",
        VALUES,
        "DO $$ BEGIN IF NOT EXISTS (SELECT FROM information_schema.columns WHERE table_schema = '{s}' "
        "AND column_name = '{fresh}') THEN ALTER TABLE {t} ADD COLUMN {fresh} {type};\nEND IF;\nEND $$",
        engine="postgres",
    ),
)

# These lose the column or alter its values, which is harmless where no report depends on them.
ALTERING = (
    *[Form("rename", f"{ANY} key derived", "ALTER TABLE {t} RENAME COLUMN {c} TO {new}")] * 2,
    Form("drop", f"{ANY} derived", _DROP),
    Form("drop cascade", ANY, _DROP + " CASCADE"),
    Form("drop and add", VALUES, _DROP + "; ALTER TABLE {t} ADD COLUMN {c} {type}"),
    Form(
        "rename and rescale",
        "amount",
        "ALTER TABLE {t} RENAME {c} TO {new}; UPDATE {t} SET {new} = {new} * 100",
    ),
    Form("to dollars", "amount", _ALTER + " TYPE numeric(14,2) USING {c} / 100.0"),
    Form(
        "to dollars by a copy",
        "amount",
        _ADD + " numeric(14,2); UPDATE {t} SET {new} = {c} / 100.0; " + _SWAP,
    ),
    Form("divide", "amount count", _SET + " {c} / 10"),
    Form("raise some", NUMBERS, _SET + " {c} * 1.1 WHERE {some}"),
    Form("negate", "amount", _SET + " -{c} WHERE {some}"),
    Form("one cent", "amount", _SET + " {c} + 1 WHERE id = {row}"),
    Form("cap", "amount count", _SET + " least({c}, {value})"),
    Form("round", "amount ratio", _ALTER + " TYPE numeric(12,1)", "numeric|double|real"),
    Form("to integer", "amount ratio", _ALTER + " TYPE integer USING round({c})", "numeric|double|real"),
    Form("to float", "amount ratio", _ALTER + " TYPE real", "numeric|double"),
    Form("to double", "amount count ratio", _ALTER + " TYPE double precision", "int|numeric|real"),
    Form("number to text", f"{NUMBERS} parent", _ALTER + " TYPE text"),
    Form("code to number", "code", _ALTER + " TYPE integer USING {c}::integer"),
    Form("flag to number", "flag", _ALTER + " DROP DEFAULT; " + _ALTER + " TYPE integer USING {c}::integer"),
    Form("cut text", TEXTS, _ALTER + " TYPE varchar(4) USING left({c}, 4)"),
    Form("lower", "text email", _SET + " lower({c})"),
    Form("trim", "text", _SET + " nullif(trim({c}), '')"),
    Form("mask", "text email", _SET + " md5({c}) WHERE {some}"),
    Form("upper labels", "label", _SET + " upper({c})", "varchar|text"),
    Form("merge labels", "label", _SET + " {value} WHERE {c} = {label}"),
    Form("new label", "label", _SET + " 'other' WHERE {c} = {label}", "varchar|text"),
    Form("fill nulls", VALUES, _SET + " {value} WHERE {c} IS NULL"),
    Form("fill and require", VALUES, _SET + " coalesce({c}, {value}); " + _ALTER + " SET NOT NULL"),
    Form("clear", ANY, _SET + " NULL WHERE {some}"),
    Form("overwrite", ANY, _SET + " {value} WHERE {some}"),
    Form("flip", "flag", _SET + " NOT {c}"),
    Form("to date", MOMENTS, _ALTER + " TYPE date"),
    Form("shift", MOMENTS, _SET + " {c} + interval '5 hours'"),
    Form("cut to minutes", MOMENTS, _SET + " date_trunc('minute', {c})"),
    *[Form("touch", "updated", _SET + " now() WHERE {some}")] * 2,
    Form("read as UTC", MOMENTS, _ALTER + " TYPE timestamptz USING {c} AT TIME ZONE 'UTC'", "timestamp$"),
    Form("to local time", MOMENTS, _ALTER + " TYPE timestamp USING {c} AT TIME ZONE 'Europe/Paris'", "tz"),
    Form("day to moment", "day", _ALTER + " TYPE timestamp"),
    Form("postpone", "day", _SET + " {c} + 30 WHERE {some}"),
    Form("drop a json key", "document", _SET + " {c} - 'ref'", "jsonb"),
    Form(
        "set a json key", "document", _SET + " jsonb_set({c}, '{{plan}}', '\"team\"') WHERE {some}", "jsonb"
    ),
    Form("patch json", "document", _SET + " json_merge_patch({c}, '{{\"v\": 2}}')", "json", "duckdb"),
    Form("rename a json key", "document", _SET + " replace({c}::text, 'seats', 'users')::{type}"),
    Form(
        "copy from the next row",
        VALUES,
        "UPDATE {t} AS a SET {c} = b.{c} FROM {t} AS b WHERE b.id = a.id + 1",
    ),
    Form(
        "update in a loop",
        "amount count",
        "DO $$ DECLARE r record;\nBEGIN FOR r IN SELECT id FROM {t} WHERE {some} LOOP\n"
        "EXECUTE format('UPDATE %s SET %s = 1 WHERE id = %s', '{t}', '{c}', r.id);\nEND LOOP;\nEND $$",
        engine="postgres",
    ),
    Form(
        "merge",
        VALUES,
        "MERGE INTO {t} AS a USING (SELECT {row} AS id) AS b ON a.id = b.id "
        "WHEN MATCHED THEN UPDATE SET {c} = {value}",
    ),
)
