"""What is pending, as `check` sees it."""

import pytest

from contract_court import Court
from tests.support.migrations import write
from tests.support.projects import make_project, run_sql

DROP = "ALTER TABLE raw.sales DROP COLUMN cents"
CHANGELOG = '<databaseChangeLog><changeSet id="1" author="a"><dropTable/></changeSet></databaseChangeLog>'


@pytest.fixture
def project(tmp_path):
    models = {"revenue": "select sum(cents) as cents from {{ source('raw', 'sales') }}"}
    return make_project(tmp_path, "CREATE TABLE raw.sales AS SELECT 1 AS id, 500 AS cents", models)


def violations(project):
    judgements = Court.open(project).check().judgements
    return {each.change: [violation.rule.value for violation in each.violations] for each in judgements}


def test_another_services_history_does_not_hide_a_drop(project):
    write(project, {"migrations/V1__drop.sql": DROP})
    run_sql(project, "CREATE TABLE flyway_schema_history AS SELECT '1' AS version, 'V1__fees.sql' AS script")
    assert violations(project)["V1__drop"]


def test_a_changelog_is_unchecked_until_it_is_applied(project):
    write(project, {"db/changelog/log.xml": CHANGELOG, "db/changelog/README.md": "Notes"})
    assert violations(project) == {"log": ["unchecked"]}
    run_sql(project, "CREATE TABLE databasechangelog AS SELECT '1' id, 'a' author, 'log.xml' filename")
    assert violations(project) == {}


def test_a_changeset_for_another_context_does_not_hide_a_rescaling(project):
    text = (
        "--liquibase formatted sql\n--changeset a:1\nUPDATE raw.sales SET cents = cents * 100;\n"
        "--changeset a:2 context:test\nUPDATE raw.sales SET cents = cents / 100;"
    )
    write(project, {"migrations/log.sql": text})
    assert violations(project) == {"log": ["unchecked"]}
