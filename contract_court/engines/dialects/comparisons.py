"""Uses of text as a number that a warehouse refuses, and that our engines would quietly cast."""

from sqlglot import exp

from contract_court.engines.dialects.inference import Schemas, annotated
from contract_court.engines.protocol import Failure

_NOT_TEXT = {*exp.DataType.INTEGER_TYPES, *exp.DataType.REAL_TYPES, exp.DataType.Type.UUID}


def comparison_fault(query: exp.Query, dialect: str, schemas: Schemas) -> Failure | None:
    """A join still works here after one of its keys became text. At home it does not."""
    if not query.find(exp.Predicate, exp.Join):
        return None
    typed = annotated(query, dialect, schemas)
    for node in typed.find_all(exp.EQ, exp.NEQ, exp.NullSafeEQ, exp.NullSafeNEQ, exp.In):
        for other in node.expressions or [node.args.get("expression")]:
            for text, value in ((node.this, other), (other, node.this)):
                if (
                    _is_text_column(text)
                    and value is not None
                    and value.type
                    and value.type.this in _NOT_TEXT
                ):
                    kind = value.type.sql(dialect)
                    return Failure(
                        "error", f"{dialect} cannot compare the text column {text.name} with {kind}"
                    )
    return None


def arithmetic_fault(query: exp.Query, dialect: str, schemas: Schemas) -> Failure | None:
    """Spark adds up a column that became text. DuckDB, Postgres and BigQuery do not."""
    operations = (exp.Sum, exp.Avg, exp.Add, exp.Sub, exp.Mul, exp.Div, exp.IntDiv, exp.Round, exp.Abs)
    if not query.find(*operations):
        return None
    for node in annotated(query, dialect, schemas).find_all(*operations):
        for operand in filter(_is_text_column, node.iter_expressions()):
            return Failure("error", f"{dialect} cannot do arithmetic on the text column {operand.name}")
    return None


def _is_text_column(node: exp.Expr | None) -> bool:
    return isinstance(node, exp.Column) and node.is_type(*exp.DataType.TEXT_TYPES)
