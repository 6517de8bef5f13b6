"""Queries that a warehouse refuses and that our engines would run: a name's case, and text as a number."""

from sqlglot import exp

from contract_court.sql.dialects import traits
from contract_court.sql.translation.errors import TranslationError
from contract_court.sql.translation.inference import Schemas, annotated

_NOT_TEXT = {*exp.DataType.INTEGER_TYPES, *exp.DataType.REAL_TYPES, exp.DataType.Type.UUID}
_EQUALITIES = (exp.EQ, exp.NEQ, exp.NullSafeEQ, exp.NullSafeNEQ, exp.In)
_ARITHMETIC = (exp.Sum, exp.Avg, exp.Add, exp.Sub, exp.Mul, exp.Div, exp.IntDiv, exp.Round, exp.Abs)


def refuse_as_the_warehouse_would(query: exp.Query, read: str, write: str, schemas: Schemas) -> None:
    """Raise `TranslationError` for such a query. Its names must already be folded."""
    dialect = traits(read)
    if dialect.folds_names_to or dialect.case_sensitive_names:
        _check_names(query, read, schemas)
    if not dialect.compares_text_with_numbers and query.find(exp.Predicate, exp.Join):
        _check_comparisons(annotated(query, read, schemas), read)
    # DuckDB refuses arithmetic on text by itself.
    if not dialect.computes_with_text and write == "spark" and query.find(*_ARITHMETIC):
        for node in annotated(query, read, schemas).find_all(*_ARITHMETIC):
            for column in filter(_is_text_column, node.iter_expressions()):
                raise TranslationError(
                    f"{read} cannot do arithmetic on the text column {column.name}", "error"
                )


def _check_names(query: exp.Query, dialect: str, schemas: Schemas) -> None:
    known = {
        name for table in schemas.values() for column in table for name in _spellings(column.name, dialect)
    }
    known.update(alias.alias for alias in query.find_all(exp.Alias))
    known.update(column.name for alias in query.find_all(exp.TableAlias) for column in alias.columns)
    by_lower = {name.lower(): name for name in sorted(known)}
    used = [column.name for column in query.find_all(exp.Column)]
    used += [name.name for join in query.find_all(exp.Join) for name in join.args.get("using") or ()]
    for name in used:
        if name not in known and (spelt := by_lower.get(name.lower())):
            message = f'column "{name}" does not exist; to {dialect}, "{spelt}" is another name'
            raise TranslationError(message, "error")
    for select in query.find_all(exp.Select):
        names = set(select.named_selects)
        if len({name.lower() for name in names}) < len(names):
            raise TranslationError("it selects two columns whose names differ only in letter case")


def _spellings(name: str, dialect: str) -> set[str]:
    if not traits(dialect).case_sensitive_names:
        return {name, name.lower()}
    # Files exported from Snowflake often have their names in lower case.
    return {name, name.upper()} if traits(dialect).folds_names_to == "upper" and name.islower() else {name}


def _check_comparisons(typed: exp.Query, dialect: str) -> None:
    """Our engines would still run a join after one of its keys became text."""
    for node in typed.find_all(*_EQUALITIES):
        for other in node.expressions or [node.args.get("expression")]:
            for text, value in ((node.this, other), (other, node.this)):
                if (
                    _is_text_column(text)
                    and value is not None
                    and value.type
                    and value.type.this in _NOT_TEXT
                ):
                    kind = value.type.sql(dialect)
                    message = f"{dialect} cannot compare the text column {text.name} with {kind}"
                    raise TranslationError(message, "error")


def _is_text_column(node: exp.Expr | None) -> bool:
    return isinstance(node, exp.Column) and node.is_type(*exp.DataType.TEXT_TYPES)
