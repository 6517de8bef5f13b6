"""Names, types and expressions, spelt in a migration's dialect."""

from dataclasses import dataclass

import sqlglot
from sqlglot import exp
from sqlglot.errors import SqlglotError

from contract_court.errors import CourtError
from contract_court.landing.table_map import NO_SCHEMA
from contract_court.sql.dialects import grammar_of, traits
from contract_court.sql.relations import split_collation

# Words that some warehouse reserves and that people still give to columns and tables.
_RESERVED = sqlglot.Dialect.get_or_raise("duckdb").generator_class.RESERVED_KEYWORDS | {
    "user",
    "current_user",
}


@dataclass(frozen=True)
class Spelling:
    dialect: str

    def name(self, name: str) -> str:
        return self._identifier(name).sql(grammar_of(self.dialect))

    def table(self, name: str, suffix: str = "") -> str:
        name = name.removeprefix(f"{NO_SCHEMA}.") if grammar_of(self.dialect) == "mysql" else name
        return ".".join(self.name(part) for part in f"{name}{suffix}".split(".", 1))

    def type(self, type_: str) -> str:
        """A collation is DuckDB's, and means nothing elsewhere."""
        plain, collation = split_collation(type_)
        if self.dialect == "postgres" and plain.upper() == "DECIMAL":
            return "NUMERIC"  # DuckDB would give it a size.
        spelt = _parsed(plain, exp.DataType).sql(grammar_of(self.dialect))
        if not collation or self.dialect != "duckdb":
            return spelt
        return f"{spelt} COLLATE " + ".".join(self.name(part) for part in collation.split("."))

    def value(self, expression: str) -> str:
        """Quotes go where they aren't needed: in Snowflake they would turn a name into another."""
        tree = _parsed(expression, exp.Condition)
        return tree.transform(
            lambda node: self._identifier(node.name) if isinstance(node, exp.Identifier) else node
        ).sql(grammar_of(self.dialect))

    def _identifier(self, name: str) -> exp.Identifier:
        folds_up = traits(self.dialect).folds_names_to == "upper"
        folded = (name.lower(), name.upper()) if folds_up else (name.lower(),)
        is_plain = name.isascii() and name.isidentifier() and name in folded
        return exp.to_identifier(name, quoted=not is_plain or name.lower() in _RESERVED)


def cast(expression: str, type_: str) -> str:
    """In DuckDB's spelling. Both parts are parsed, so text from a contract can't reach past the cast."""
    to = _parsed(split_collation(type_)[0], exp.DataType)
    return exp.Cast(this=_parsed(expression, exp.Condition), to=to).sql("duckdb")


def _parsed(sql: str, kind: type[exp.Expr]) -> exp.Expr:
    try:
        (tree,) = sqlglot.Dialect.get_or_raise("duckdb").parse_into(kind, sql)
    except (SqlglotError, ValueError, RecursionError) as error:
        raise CourtError(f"{sql[:80]!r} can't be read as one SQL type or expression") from error
    if tree is None:
        raise CourtError("An SQL type or expression is empty")
    return tree
