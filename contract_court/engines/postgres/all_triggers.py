"""`DISABLE TRIGGER ALL`, which takes a superuser because it switches off foreign keys too.

Backfills often start with it. The migration's role gets a function that does just that, to its own tables.
"""

import re

from contract_court.sql.relations import literal

_NAME = r'(?:"(?:[^"]|"")+"|[\w$]+)'
_STATEMENT = re.compile(
    rf"ALTER TABLE (?:IF EXISTS )?(ONLY )?({_NAME}(?: ?\. ?{_NAME})*) (DISABLE|ENABLE) TRIGGER ALL ?;?",
    re.IGNORECASE,
)
# It lies among Postgres's own functions, where the role can't alter it and the catalog is not compared.
DEFINITION = """
    SET search_path = pg_catalog, pg_temp;
    CREATE OR REPLACE FUNCTION pg_catalog.court_switch_triggers(target regclass, alone bool, enabled bool)
    RETURNS void STRICT LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
    BEGIN
        IF (SELECT pg_get_userbyid(relowner) = session_user FROM pg_class WHERE oid = target) IS NOT TRUE THEN
            RAISE insufficient_privilege USING MESSAGE = format('must be owner of table %s', target);
        END IF;
        EXECUTE format('ALTER TABLE %s %s %s TRIGGER ALL', CASE WHEN alone THEN 'ONLY' END, target,
            CASE WHEN enabled THEN 'ENABLE' ELSE 'DISABLE' END);
    END $$
"""


def as_call(plain: str) -> str | None:
    """The call that stands for this statement, which has no comments. None for any other statement."""
    if (found := _STATEMENT.fullmatch(plain)) is None:
        return None
    is_optional = plain.upper().startswith("ALTER TABLE IF EXISTS ")
    table = f"pg_catalog.to_regclass({literal(found[2])})" if is_optional else literal(found[2])
    return (
        f"SELECT pg_catalog.court_switch_triggers({table}, {bool(found[1])}, {found[3].upper() == 'ENABLE'})"
    )
