"""Patterns and text functions that DuckDB accepts as written, and reads in another way."""

import re

from sqlglot import exp
from sqlglot.errors import UnsupportedError

TEXT_NODES = (exp.Like, exp.ILike, exp.SimilarTo, exp.Format, exp.Substring)

_BACKSLASH_ESCAPES_LIKE = frozenset({"postgres", "redshift", "mysql", "bigquery", "databricks"})
_SIMILAR_PART = re.compile(r"\\.|\[[^\]]*\]|[%_.^$]", re.DOTALL)
_AS_REGEX = {"%": ".*", "_": ".", ".": r"\.", "^": r"\^", "$": r"\$"}
_CAPTURES = re.compile(r"(?<!\\)\((?!\?)")


def text_meaning(dialect: str, node: exp.Expr) -> exp.Expr | None:
    """The node's replacement in DuckDB, or None to keep it."""
    match node:
        case exp.Like() | exp.ILike() if dialect in _BACKSLASH_ESCAPES_LIKE:
            return _like(node)
        case exp.SimilarTo() if dialect in ("postgres", "redshift"):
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
