"""Letter case in names. It counts in Postgres and Snowflake, and in neither of our engines."""

from sqlglot import exp

from contract_court.engines.dialects.inference import Schemas
from contract_court.engines.protocol import Failure


def case_fault(query: exp.Query, dialect: str, schemas: Schemas) -> Failure | None:
    """Why a query, with its names already folded, would not mean in our engines what it means at home."""
    known = {
        spelling
        for columns in schemas.values()
        for column in columns
        for spelling in _spellings(column.name, dialect)
    }
    known.update(alias.alias for alias in query.find_all(exp.Alias))
    known.update(column.name for alias in query.find_all(exp.TableAlias) for column in alias.columns)
    by_lower = {name.lower(): name for name in sorted(known)}
    used = [column.name for column in query.find_all(exp.Column)]
    used += [name.name for join in query.find_all(exp.Join) for name in join.args.get("using") or ()]
    for name in used:
        if name not in known and name.lower() in by_lower:
            spelt = by_lower[name.lower()]
            return Failure(
                "error", f'column "{name}" does not exist; to {dialect}, "{spelt}" is another name'
            )
    for select in query.find_all(exp.Select):
        names = set(select.named_selects)
        if len({name.lower() for name in names}) < len(names):
            return Failure("unsupported", "it selects two columns whose names differ only in letter case")
    return None


def _spellings(name: str, dialect: str) -> set[str]:
    if dialect == "redshift":
        return {name, name.lower()}
    # Files exported from Snowflake often have their names in lower case.
    return {name, name.upper()} if dialect == "snowflake" and name.islower() else {name}
