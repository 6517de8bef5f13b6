"""Which rewrite each kind of node gets, and in what order."""

from collections.abc import Callable
from dataclasses import dataclass, field

from sqlglot import exp

from contract_court.sql.datatypes import Type, for_duckdb, is_integer, is_text, length_limit
from contract_court.sql.dialects import traits
from contract_court.sql.translation import arithmetic, spark, text
from contract_court.sql.translation.inference import Types, type_of

# Set in the `meta` of a type that is already DuckDB's, so that it and the types inside it are left alone.
TRANSLATED = "translated"

_DUCKDB_NAMES = {"uuid_generate_v4": "uuid", "to_jsonb": "to_json", "jsonb_build_object": "json_object"}
_ROUNDINGS = (exp.Round, exp.Floor, exp.Ceil, exp.Trunc)
_OPERATORS = (exp.Div, exp.IntDiv, exp.Cast, *_ROUNDINGS)


@dataclass(frozen=True)
class Translator:
    """Rewrites a tree so that it means in `write` what it meant in `read`.

    Attributes:
        read: The dialect that the tree was parsed in.
        write: `duckdb` or `spark`.
        types: The types of columns by name, where the tree's own nodes carry none.
        in_migration: Dividing by zero is then an error in every warehouse, and plain forms are kept
            where they give the same value, because people read them in plans and contracts.
    """

    read: str
    write: str = "duckdb"
    types: Types = field(default_factory=dict)
    in_migration: bool = False

    def rewrite(self, tree: exp.Expr, infer_types: Callable[[], None] = lambda: None) -> None:
        """Change what is under the root, in place. Each stage may alter types, so they are inferred anew."""
        nodes = [node for node in tree.dfs(prune=_is_translated) if not _is_translated(node)]
        self._apply(self._types_and_functions, nodes[1:])
        operands = (exp.Sum, exp.Avg, *((exp.Sub,) if self.write == "spark" else ()))
        for rule, kinds in ((self._operands, operands), (self._operators, self._operator_kinds)):
            if nodes := list(tree.find_all(*kinds, bfs=False)):
                infer_types()
                self._apply(rule, nodes)

    @staticmethod
    def _apply(rule: Callable[[exp.Expr], exp.Expr | None], nodes: list[exp.Expr]) -> None:
        """From the leaves up. A rule returns the node's replacement, or None to keep it."""
        for node in reversed(nodes):
            if (replacement := rule(node)) is not None and replacement is not node:
                if replacement.type is None:
                    replacement.type = node.type
                node.replace(replacement)

    @property
    def _operator_kinds(self) -> tuple[type[exp.Expr], ...]:
        dialect = traits(self.read)
        return (
            *_OPERATORS,
            *(text.COMPARISONS if dialect.text_ignores_case or dialect.text_ignores_trailing_spaces else ()),
            *((exp.Add,) if dialect.family == "tsql" else ()),
            *((exp.DateDiff,) if self.write == "spark" else ()),
        )

    def _types_and_functions(self, node: exp.Expr) -> exp.Expr | None:
        match node:
            case exp.DataType():
                return self._type(node)
            case exp.Cast() if length := node.meta.pop("length", None):
                return exp.Left(this=node.copy(), expression=exp.Literal.number(length))
            case exp.Extract() if self.read == "postgres":
                return arithmetic.numeric_extract(node)
            case _ if self.write != "duckdb":
                return None
            case exp.Cast():
                node.set("this", text.array_literal(node.this, node.to, self.read))
            case exp.TimestampDiff() if traits(self.read).family == "mysql":
                # MySQL counts whole units, where date_diff counts the boundaries between them.
                times = [exp.cast(time, "TIMESTAMP") for time in (node.expression, node.this)]
                return exp.Anonymous(
                    this="date_sub", expressions=[exp.Literal.string(node.text("unit")), *times]
                )
            case exp.Anonymous() if node.name.lower() == "json_unquote" and len(node.expressions) == 1:
                arguments = [*node.expressions, exp.Literal.string("$")]
                return exp.Anonymous(this="json_extract_string", expressions=arguments)
            case exp.Anonymous():
                node.set("this", _DUCKDB_NAMES.get(node.name.lower(), node.this))
        return text.pattern_for_duckdb(node, self.read)

    def _type(self, node: exp.DataType) -> exp.DataType:
        if isinstance(cast := node.parent, exp.Cast):
            if traits(self.read).cast_cuts_text and (length := length_limit(node, self.read)):
                cast.meta["length"] = length
            if node.this == Type.VARIANT and (self.read, self.write) == ("snowflake", "duckdb"):
                # Any value can become a VARIANT, where DuckDB would read a string as JSON text.
                cast.set("this", exp.Anonymous(this="to_json", expressions=[cast.this]))
        datatype = for_duckdb(node, self.read)
        return spark.datatype(datatype) if self.write == "spark" else datatype

    def _operands(self, node: exp.Expr) -> exp.Expr | None:
        """What has another type in the engine, and so would divide otherwise."""
        if isinstance(node, exp.Sub):
            return spark.days_between(node)
        value = node.this.expressions[0] if isinstance(node.this, exp.Distinct) else node.this
        if isinstance(node, exp.Sum):
            if self.read == "postgres" and type_of(value, self.types).this == Type.BIGINT:
                # A sum of INTEGERs is a BIGINT, but a sum of BIGINTs is NUMERIC and divides as one.
                value.replace(arithmetic.filled("x * CAST(1 AS DECIMAL(19, 0))", x=value))
        elif traits(self.read).averages_integers and is_integer(type_of(value, self.types)):
            arithmetic.truncate_average(node)
        elif self.write == "spark" and self.read != "databricks" and value.is_type(Type.DECIMAL):
            # Spark would round the average to a few more places than the column has.
            value.replace(exp.cast(value.copy(), Type.DOUBLE))
        return None

    def _operators(self, node: exp.Expr) -> exp.Expr | None:
        if isinstance(node, text.COMPARISONS):
            return text.compared_loosely(node, self.read, self.write, self.types)
        if isinstance(node, exp.Add):
            joins_text = all(is_text(type_of(side, self.types)) for side in (node.left, node.right))
            return exp.DPipe(this=node.left, expression=node.right) if joins_text else None
        if isinstance(node, _ROUNDINGS) and self.read != "duckdb":
            arithmetic.round_exactly(node, self.types, keep_plain=self.in_migration)
        if self.write == "spark":
            return spark.operator(node, self.read)
        if self.read == "duckdb":
            return None
        if isinstance(node, exp.Cast):
            self._cast(node)
        elif isinstance(node, exp.Div | exp.IntDiv):
            return arithmetic.division(node, self.read, self.types, zero_fails=self.in_migration)
        return None

    def _cast(self, node: exp.Cast) -> None:
        value = node.this
        if is_integer(node.to):
            kind = type_of(value, self.types).this
            rounds_as_duckdb = traits(self.read).float_to_integer == "half-even"
            # A model's decimal may be a quotient from further up, which DuckDB holds as a double.
            in_doubt = (Type.UNKNOWN,) if self.in_migration else (Type.UNKNOWN, Type.DECIMAL)
            is_quotient = kind == Type.DECIMAL and arithmetic.divides(value)
            if kind in in_doubt and not is_quotient and not (self.in_migration and rounds_as_duckdb):
                value = type(node)(this=value, to=exp.DataType.build(arithmetic.EXACT))
        elif isinstance(node, exp.TryCast):
            return
        node.set("this", arithmetic.narrowed(value, node.to, self.read, self.types))


def _is_translated(node: exp.Expr) -> bool:
    return isinstance(node, exp.DataType) and bool(node.meta.get(TRANSLATED))
