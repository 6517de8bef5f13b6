"""Row security and revoked privileges, which change what dbt's role sees while every row stays."""

from contract_court.blind_spots import BlindSpotKind
from contract_court.migrations.translation.cursor import Cursor
from contract_court.migrations.translation.gaps import Reach
from contract_court.migrations.translation.state import TranslationState
from contract_court.migrations.translation.tracked import TrackedTable


def change_policy(cursor: Cursor, state: TranslationState) -> None:
    """CREATE, ALTER and DROP POLICY."""
    optional = cursor.accept("IF EXISTS")
    cursor.until("ON", skip=1)
    cursor.expect("ON")
    name = cursor.dotted()
    table = state.names.if_exists(name, state.line) if optional else state.names.table(name)
    cursor.until("FOR", "USING")
    if table and not cursor.at("FOR INSERT", "FOR UPDATE", "FOR DELETE"):
        change_row_security(state, table)


def change_row_security(state: TranslationState, table: TrackedTable) -> None:
    state.add_gap(
        BlindSpotKind.ROW_SECURITY,
        str(table.relation),
        f"It changes the row security of {table.relation}, which may hide rows from dbt's role or show more.",
        Reach({table.relation}),
        alters_rows=False,
    )


def revoke(cursor: Cursor, state: TranslationState) -> None:
    """It matters only where dbt reads the migrated database itself, and may be among the roles."""
    privileges = {token.key for token in cursor.until("ON", "FROM").ahead}
    is_of_a_role = not cursor.accept("ON")
    objects = {token.content.lower() for token in cursor.until("FROM").ahead}
    roles = {token.content.lower() for token in cursor.ahead}
    reads = is_of_a_role or not privileges.isdisjoint(("SELECT", "ALL", "USAGE"))
    if not state.models_run_here or (
        state.objects.roles and roles.isdisjoint({"public", *state.objects.roles})
    ):
        reads = False
    if not objects.isdisjoint(("function", "functions", "sequence", "sequences", "type")) or not reads:
        state.note("REVOKE takes no table from dbt's role, so it is passed over.")
        return
    level = 1 if "schema" in objects else 2
    tables = {r for r in state.names.relations if is_of_a_role or r.key[level] in objects}
    state.add_gap(
        BlindSpotKind.ROW_SECURITY,
        ", ".join(sorted(map(str, tables))[:3]),
        "It revokes a privilege that dbt's role may need to read its sources.",
        Reach(tables),
        alters_rows=False,
    )
