"""Comparisons, patterns and text functions that our engines accept as written, and read in another way."""

import re

from sqlglot import exp
from sqlglot.errors import UnsupportedError

from contract_court.sql.datatypes import Type, is_text
from contract_court.sql.dialects import traits
from contract_court.sql.translation.inference import Types, type_of

COMPARISONS = (
    *(exp.EQ, exp.NEQ, exp.NullSafeEQ, exp.NullSafeNEQ, exp.LT, exp.LTE, exp.GT, exp.GTE),
    *(exp.Between, exp.In, exp.Case, exp.Nullif, exp.Like, exp.RegexpLike),
)

# The collation that ignores case, by engine and by whether it ignores accents too.
_COLLATIONS = {
    ("duckdb", False): "NOCASE",
    ("duckdb", True): "NOCASE.NOACCENT",
    ("spark", False): "UTF8_LCASE",
    ("spark", True): "UNICODE_CI_AI",
}
_SIMILAR_PART = re.compile(r"\\.|\[[^\]]*\]|[%_.^$]", re.DOTALL)
_AS_REGEX = {"%": ".*", "_": ".", ".": r"\.", "^": r"\^", "$": r"\$"}
_CAPTURES = re.compile(r"(?<!\\)\((?!\?)")


def compared_loosely(node: exp.Expr, read: str, write: str, types: Types) -> exp.Expr | None:
    """Make a comparison of text ignore what the dialect's default collation does, as in 'paid' = 'PAID'."""
    dialect, operands = traits(read), _operands(node)
    if not operands or any(side.find(exp.Collate) for side in operands):
        return None
    kinds = [type_of(side, types) for side in operands]
    texts = [side for side, kind in zip(operands, kinds, strict=True) if is_text(kind)]
    if not texts or not all(is_text(kind) or kind.this in (Type.UNKNOWN, Type.NULL) for kind in kinds):
        return None
    if isinstance(node, exp.Like):
        return exp.ILike(**node.copy().args) if dialect.text_ignores_case else None
    if isinstance(node, exp.RegexpLike):
        if dialect.text_ignores_case and not node.args.get("flag"):
            node.set("flag", exp.Literal.string("i"))
        return None
    is_all_text = len(texts) == len(operands)
    if not is_all_text and all(side.is_string and not any(map(str.isalpha, side.name)) for side in texts):
        return None  # The other side may be a date or a number.
    if isinstance(node, exp.Nullif):
        equal = exp.EQ(this=node.this.copy(), expression=node.expression.copy())
        compared_loosely(equal, read, write, types)
        return exp.case().when(equal, exp.Null(), copy=False).else_(node.this.copy(), copy=False)
    if dialect.text_ignores_trailing_spaces and is_all_text and not node.args.get("query"):
        texts = [_without_trailing_spaces(side) for side in texts]
    if dialect.text_ignores_case:
        collation = exp.var(_COLLATIONS[write, dialect.text_ignores_accents])
        texts[0].replace(exp.Collate(this=exp.paren(texts[0]), expression=collation))
    return None


def _operands(node: exp.Expr) -> list[exp.Expr]:
    """What a comparison compares. An assignment and a CASE of conditions compare nothing."""
    is_assignment = node.arg_key == "expressions" and isinstance(node.parent, exp.Update | exp.OnConflict)
    if is_assignment or not node.this:
        return []
    others = [node.args.get(key) for key in ("expression", "low", "high")]
    branches = [branch.this for branch in node.args.get("ifs") or ()]
    return [node.this, *filter(None, others), *node.expressions, *branches]


def _without_trailing_spaces(text: exp.Expr) -> exp.Expr:
    if text.is_string and not text.name.endswith(" "):
        return text
    trimmed: exp.Expr = text.replace(exp.Trim(this=text.copy(), position="TRAILING"))
    return trimmed


def array_literal(value: exp.Expr, target: exp.DataType, dialect: str) -> exp.Expr:
    """Postgres writes an array as the text '{a,b}', and DuckDB as '[a,b]'."""
    is_array = traits(dialect).family == "postgres" and target.this == Type.ARRAY
    if is_array and value.is_string and value.name.startswith("{") and value.name.endswith("}"):
        return exp.Literal.string(f"[{value.name[1:-1]}]")
    return value


def pattern_for_duckdb(node: exp.Expr, dialect: str) -> exp.Expr | None:
    """The replacement for a node that matches or fills a pattern, or None to keep it."""
    match node:
        case exp.Like() | exp.ILike() if traits(dialect).backslash_escapes_like:
            return _like(node)
        case exp.SimilarTo() if traits(dialect).family == "postgres":
            return _similar(node)
        case exp.Format() if dialect == "postgres":
            return _formatted(node)
        case exp.Substring() if dialect == "postgres":
            return _matched_part(node)
    return None


def _like(node: exp.Expr) -> exp.Expr | None:
    """DuckDB has no escape character unless it is given one."""
    pattern = node.expression
    is_plain = pattern.is_string and "\\" not in pattern.name
    if is_plain or isinstance(node.parent, exp.Escape) or isinstance(pattern, exp.Any | exp.All):
        return None
    return exp.Escape(this=node.copy(), expression=exp.Literal.string("\\"))


def _similar(node: exp.SimilarTo) -> exp.Expr:
    """DuckDB's SIMILAR TO takes a regular expression, in which `%` is no wildcard."""
    if not node.expression.is_string or isinstance(node.parent, exp.Escape):
        raise UnsupportedError("SIMILAR TO needs a plain string as its pattern")
    pattern = _SIMILAR_PART.sub(lambda part: _AS_REGEX.get(part[0], part[0]), node.expression.name)
    return exp.SimilarTo(this=node.this.copy(), expression=exp.Literal.string(f"(?s){pattern}"))


def _formatted(node: exp.Format) -> exp.Expr:
    texts = node.this.name.split("%s")
    if not node.this.is_string or len(texts) != len(node.expressions) + 1 or "%" in "".join(texts):
        raise UnsupportedError("format() needs a plain string with one %s for each value")
    parts: list[exp.Expr] = [exp.Literal.string(texts[0])]
    for value, text in zip(node.expressions, texts[1:], strict=True):
        parts += [value.copy(), exp.Literal.string(text)]
    return exp.Anonymous(this="concat", expressions=parts)


def _matched_part(node: exp.Substring) -> exp.Expr | None:
    """`substring(text from 'pattern')` gives the first group, or else the whole match."""
    pattern = node.args.get("start")
    if not pattern or not pattern.is_string or node.args.get("length"):
        return None
    group = exp.Literal.number(int(bool(_CAPTURES.search(pattern.name))))
    part = exp.Anonymous(this="regexp_extract", expressions=[node.this.copy(), pattern.copy(), group])
    return exp.case().when(exp.RegexpLike(this=node.this.copy(), expression=pattern.copy()), part)
