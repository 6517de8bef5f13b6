"""The ways in which migrations change rows, tables, types, views, functions and triggers."""

from benchmarks.trial.applications import Application, fee_function, live_view
from benchmarks.trial.column_changes import Form


def _form(name: str, sql: str, engine: str = "") -> Form:
    """Every table has one key, so a form for that column is one for the table."""
    return Form(name, "key", sql, engine=engine)


_REBUILD = (
    "CREATE TABLE {t}_new AS SELECT * FROM {t}%s; DROP TABLE {t}; ALTER TABLE {t}_new RENAME TO {table}"
)

KEEPING = (
    _form("new table", "CREATE TABLE {s}.{fresh} (id bigint PRIMARY KEY, body text NOT NULL DEFAULT '')"),
    _form(
        "new child table",
        "CREATE TABLE {s}.{fresh} (id integer, owner_id {type} REFERENCES {t} (id)); "
        "INSERT INTO {s}.{fresh} SELECT id, id FROM {t}",
    ),
    _form("back up", "CREATE TABLE {s}.{fresh} AS SELECT * FROM {t}"),
    _form("new view", "CREATE VIEW {s}.{fresh} AS SELECT id FROM {t} WHERE {some}"),
    _form(
        "new enum",
        "CREATE TYPE {s}.{fresh} AS ENUM ('a', 'b'); ALTER TABLE {t} ADD COLUMN {fresh} {s}.{fresh}",
    ),
    _form("delete no row", "DELETE FROM {t} WHERE {none}"),
    _form("insert and delete", "{insert}; DELETE FROM {t} WHERE id > 500"),
    _form(
        "insert what is there", "INSERT INTO {t} ({columns}) SELECT {columns} FROM {t} ON CONFLICT DO NOTHING"
    ),
    _form(
        "rename table and back",
        "ALTER TABLE {t} RENAME TO {fresh}; ALTER TABLE {s}.{fresh} RENAME TO {table}",
    ),
    _form(
        "rename behind a view",
        "ALTER TABLE {t} RENAME TO {fresh}; CREATE VIEW {t} AS SELECT * FROM {s}.{fresh}",
    ),
    _form("rebuild", _REBUILD % ""),
    _form(
        "empty and refill",
        "CREATE TEMPORARY TABLE {s}_{fresh} AS SELECT {columns} FROM {t}; DELETE FROM {t}; "
        "INSERT INTO {t} ({columns}) SELECT * FROM {s}_{fresh} ORDER BY id DESC",
    ),
    _form("analyze", "ANALYZE {t}"),
    _form("grant", "GRANT SELECT ON {t} TO PUBLIC", "postgres"),
    _form("lock", "SET lock_timeout = '5s'; ALTER TABLE {t} SET (fillfactor = 90)", "postgres"),
    _form(
        "write with triggers off",
        "ALTER TABLE {t} DISABLE TRIGGER USER; UPDATE {t} SET id = id; ALTER TABLE {t} ENABLE TRIGGER USER",
        "postgres",
    ),
    _form(
        "new trigger",
        "CREATE FUNCTION {s}.{fresh}() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RETURN NEW;\nEND $$; "
        "CREATE TRIGGER {fresh} BEFORE INSERT ON {t} FOR EACH ROW EXECUTE FUNCTION {s}.{fresh}()",
        "postgres",
    ),
)

ALTERING = (
    *[_form("delete", "DELETE FROM {t} WHERE {some}")] * 3,
    *[_form("insert", "{insert}")] * 2,
    _form("truncate", "TRUNCATE {t}"),
    _form("truncate cascade", "TRUNCATE {t} CASCADE", "postgres"),
    _form("renumber", "UPDATE {t} SET id = id + 1000 WHERE {some}"),
    _form("rename table", "ALTER TABLE {t} RENAME TO {fresh}"),
    _form("drop table", "DROP TABLE IF EXISTS {t} CASCADE"),
    _form("move table", "CREATE SCHEMA {s}_{fresh}; ALTER TABLE {t} SET SCHEMA {s}_{fresh}", "postgres"),
    _form("rebuild with fewer rows", _REBUILD % " WHERE NOT ({some})"),
    _form(
        "archive",
        "CREATE TABLE {s}.{fresh} AS SELECT * FROM {t} WHERE {some}; "
        "DELETE FROM {t} WHERE id IN (SELECT id FROM {s}.{fresh})",
    ),
    _form(
        "archive in one statement",
        "CREATE TABLE {s}.{fresh} (id bigint); WITH gone AS (DELETE FROM {t} WHERE {some} RETURNING id) "
        "INSERT INTO {s}.{fresh} SELECT id FROM gone",
        "postgres",
    ),
)


def object_changes(app: Application) -> tuple[list[Form], list[Form]]:
    """The forms that keep values and those that alter them, for the objects that this application has."""
    schema, fact, made = app.schema, app.fact, " ".join((*app.setup, *app.later))
    keeping, altering = [], []
    if f"{schema}.state" in made:
        keeping += [_form("add enum value", f"ALTER TYPE {schema}.state ADD VALUE 'held'", "postgres")]
        keeping += [_form("rename enum", f"ALTER TYPE {schema}.state RENAME TO phase", "postgres")]
        altering += [
            _form("rename label", f"ALTER TYPE {schema}.state RENAME VALUE 'void' TO 'off'", "postgres")
        ]
        for forms, labels in (
            (keeping, "'new', 'paid', 'shipped', 'void'"),
            (altering, "'void', 'shipped', 'paid', 'new'"),
        ):
            sql = (
                f"CREATE TYPE {schema}.{{fresh}} AS ENUM ({labels}, 'held'); "
                f"ALTER TABLE {fact} ALTER status TYPE {schema}.{{fresh}} "
                f"USING status::text::{schema}.{{fresh}}"
            )
            forms.append(_form("replace enum", sql))
    if "known_status" in made:
        sql = (
            f"ALTER TABLE {fact} DROP CONSTRAINT known_status; "
            f"ALTER TABLE {fact} ADD CONSTRAINT known_status "
            "CHECK (status IN ('new', 'paid', 'shipped', 'void', 'held'))"
        )
        keeping.append(_form("widen check", sql, "postgres"))
    if "by_time" in made:
        keeping.append(_form("drop index", f"DROP INDEX {schema}.by_time"))
    if "TRIGGER audit" in made:
        keeping.append(_form("drop trigger", f"DROP TRIGGER audit ON {fact}"))
    if "REFERENCES" in made:
        sql = f"ALTER TABLE {fact} DROP CONSTRAINT {fact.name}_party_id_fkey"
        keeping.append(_form("drop foreign key", sql, "postgres"))
    if "PARTITION OF" in made:
        altering.append(_form("detach", f"ALTER TABLE {app.log} DETACH PARTITION {app.log}_early"))
        altering.append(_form("empty a partition", f"TRUNCATE {app.log}_rest"))
    if app.has_function:
        for forms, body in ((keeping, "0.03 * x"), (altering, "x * 0.04")):
            forms.append(
                _form("replace function", f"CREATE OR REPLACE {fee_function(schema, app.engine, body)}")
            )
    for view in app.views:
        if "MATERIALIZED" in made:
            altering.append(_form("refresh view", f"REFRESH MATERIALIZED VIEW {view}"))
            continue
        for forms, condition in ((keeping, "is_deleted = false"), (altering, "status <> 'void'")):
            forms.append(
                _form("replace view", f"CREATE OR REPLACE VIEW {live_view(fact, view.columns, condition)}")
            )
        altering.append(_form("drop view", f"DROP VIEW {view}"))
    altering += [
        _form(
            "delete the childless",
            f"DELETE FROM {app.party} AS p WHERE NOT EXISTS (SELECT 1 FROM {fact} f WHERE f.party_id = p.id)",
        ),
        _form(
            "fill from children",
            f"UPDATE {app.party} AS p SET balance = f.total FROM (SELECT party_id, sum(amount) AS total "
            f"FROM {fact} GROUP BY 1) AS f WHERE f.party_id = p.id",
        ),
    ]
    return keeping, altering
