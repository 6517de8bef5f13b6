"""A table's keys and checks, as tests of its rows."""

from contract_court.engines.sources.reader import Constraints
from contract_court.sql.relations import quote


def breaches(rules: Constraints) -> dict[str, str]:
    """For each rule, what follows `SELECT 1 FROM table` in a DuckDB query that finds rows that break it."""
    tests = {f"CHECK {check}": f"WHERE NOT ({check})" for check in rules.checks}
    for key in rules.unique:
        columns = [quote(name) for name in key]
        present = " AND ".join(f"{column} IS NOT NULL" for column in columns)
        tests[f"UNIQUE ({', '.join(key)})"] = (
            f"WHERE {present} GROUP BY {', '.join(columns)} HAVING count(*) > 1"
        )
    return tests
