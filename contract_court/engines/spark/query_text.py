"""A Spark query made ready for the sandbox. But for a few edits, its text runs as written."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC

from sqlglot import Dialect, exp
from sqlglot.tokenizer_core import Token, TokenType

from contract_court.engines.protocol import Failure, SandboxConfig
from contract_court.engines.transpile import parse_query
from contract_court.sql.relations import Relation, matching, quote
from contract_court.sql.translation.inference import named_tables

_TABLE_FUNCTIONS = {"explode", "explode_outer", "inline", "inline_outer", "json_tuple", "posexplode"}
_TABLE_FUNCTIONS |= {"posexplode_outer", "range", "stack", "variant_explode", "variant_explode_outer"}
_REACHING_OUT = {
    "http_request",
    "identifier",
    "java_method",
    "reflect",
    "secret",
    "try_reflect",
    "try_secret",
}
_BARE_CLOCKS = {"current_date", "current_time", "current_timestamp", "localtimestamp"}
_PICKS_AMONG_TIES = {"row_number", "ntile", "lag", "lead"}
_LITERALS = (TokenType.STRING, TokenType.IDENTIFIER, TokenType.RAW_STRING)


@dataclass(frozen=True, order=True)
class _Edit:
    start: int
    stop: int
    text: str


def prepare(sql: str, views: Mapping[Relation, str], config: SandboxConfig) -> list[str] | Failure:
    """The query over `views`, with a fixed clock and seeds. The texts are to be tried in order.

    The first also breaks ties in windows by the whole row, since a cluster shuffles rows into no fixed
    order. Spark refuses that where the row has a map or is aggregated.
    """
    query = parse_query(sql, "spark")
    if isinstance(query, Failure):
        return query
    tokens = Dialect.get_or_raise("databricks").tokenize(sql)
    edits = _refusal(query, tokens) or _table_edits(query, views, config)
    if isinstance(edits, Failure):
        return edits
    edits += _repeatable_edits(tokens, config)
    edits += [_Edit(t.start, t.end + 1, "") for t in tokens if t.token_type == TokenType.SEMICOLON]
    # In parentheses it is a query to Spark's own parser too, whatever sqlglot took it for.
    texts = (f"(\n{_apply(sql, chosen)}\n)" for chosen in ([*edits, *_tie_edits(tokens)], edits))
    return list(dict.fromkeys(texts))


def _apply(sql: str, edits: Sequence[_Edit]) -> str:
    for edit in sorted(edits, reverse=True):
        sql = sql[: edit.start] + edit.text + sql[edit.stop :]
    return sql


def _word(tokens: Sequence[Token], index: int) -> str:
    """The keyword, bare name or punctuation at that place, in lower case."""
    plain = 0 <= index < len(tokens) and tokens[index].token_type not in _LITERALS
    return tokens[index].text.lower() if plain else ""


def _refusal(query: exp.Query, tokens: Sequence[Token]) -> Failure | None:
    called = {token.text.lower() for index, token in enumerate(tokens) if _word(tokens, index + 1) == "("}
    refused = called & _REACHING_OUT
    if query.find(exp.QueryTransform):
        refused.add("TRANSFORM ... USING")
    for source in query.find_all(exp.Table, exp.Lateral):
        function = source.this
        if isinstance(function, exp.Anonymous) and function.name.lower() not in _TABLE_FUNCTIONS:
            refused.add(function.name)
        elif isinstance(source, exp.Table) and source.args.get("version"):
            refused.add("time travel")
    if refused:
        return Failure("unsupported", f"it uses {min(refused)}, which reaches outside the sandbox")
    return None


def _table_edits(
    query: exp.Query, views: Mapping[Relation, str], config: SandboxConfig
) -> list[_Edit] | Failure:
    edits = []
    columns = list(query.find_all(exp.Column))
    qualifiers = {part.name.lower() for column in columns for part in column.parts[:-1]}
    stored = set()
    for table in named_tables(query):
        parts = [part.name for part in table.parts]
        relation = _find(parts, views, config)
        if relation is None:
            return Failure(
                "error", f"[TABLE_OR_VIEW_NOT_FOUND] {'.'.join(parts)} is not among the query's inputs"
            )
        needs_alias = not table.alias and table.name.lower() in qualifiers
        text = f"{views[relation]} AS {quote(table.name, '`')}" if needs_alias else views[relation]
        edits.append(_Edit(table.parts[0].meta["start"], table.parts[-1].meta["end"] + 1, text))
        stored.add((table.db.lower(), table.name.lower()))
    for column in columns:
        if column.db and (column.db.lower(), column.table.lower()) in stored:
            edits.append(_Edit(column.parts[0].meta["start"], column.args["table"].meta["start"], ""))
    return edits


def _find(parts: Sequence[str], views: Mapping[Relation, str], config: SandboxConfig) -> Relation | None:
    found = matching(parts, views) or [r for r in matching(parts[-2:], views) if not r.database]
    home = (config.database.lower(), config.schema.lower())
    return min(found, key=lambda r: (r.key[:2] != home, r.key[0] != home[0], r.key), default=None)


def _repeatable_edits(tokens: Sequence[Token], config: SandboxConfig) -> Iterator[_Edit]:
    now = f"TIMESTAMP '{config.instant.astimezone(UTC).isoformat()}'"
    fixed = {
        **dict.fromkeys(("current_timestamp", "now", "getdate"), now),
        **dict.fromkeys(("current_date", "curdate"), f"CAST({now} AS DATE)"),
        **dict.fromkeys(("rand", "random"), "rand({seed})"),
        "current_time": f"date_format({now}, 'HH:mm:ss.SSSSSS')",
        "localtimestamp": f"CAST({now} AS TIMESTAMP_NTZ)",
        "randn": "randn({seed})",
        "unix_timestamp": f"unix_timestamp({now})",
        "uuid": "regexp_replace(md5(string(rand({seed}))), '(.{8})(.{4})(.{4})(.{4})', '$1-$2-$3-$4-')",
    }
    seed = 0
    for index, token in enumerate(tokens):
        word = _word(tokens, index)
        if word not in fixed or _word(tokens, index - 1) in {".", "as"}:
            continue
        called = _word(tokens, index + 1) == "("
        if _word(tokens, index + 2) == ")" if called else word in _BARE_CLOCKS:
            # Spark adds the partition's number to a seed, so seeds must lie far apart.
            seed += 1_000_003
            last = tokens[index + 2] if called else token
            yield _Edit(token.start, last.end + 1, fixed[word].replace("{seed}", str(seed)))


def _tie_edits(tokens: Sequence[Token]) -> Iterator[_Edit]:
    for index in range(len(tokens)):
        if _word(tokens, index) in _PICKS_AMONG_TIES and _word(tokens, index + 1) == "(":
            over = _closing(tokens, index + 1) + 1
            if (_word(tokens, over), _word(tokens, over + 1)) == ("over", "("):
                end = _closing(tokens, over + 1)
                ordered = any(token.token_type == TokenType.ORDER_BY for token in tokens[over:end])
                yield _Edit(
                    tokens[end].start, tokens[end].start, f"{',' if ordered else ' ORDER BY'} struct(*)"
                )


def _closing(tokens: Sequence[Token], opening: int) -> int:
    depth = 0
    for index in range(opening, len(tokens)):
        depth += {"(": 1, ")": -1}.get(_word(tokens, index), 0)
        if not depth:
            break
    return index
