"""Tables that SQL names without `ref` or `source`. dbt doesn't know these edges, and a change follows them.

A quick scan of the FROM clauses clears nearly every model. Only a name that it can't account for
sends the model to the parser.
"""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence

from contract_court.project.names import NAME, PART, name_parts, relation_named
from contract_court.sql.dialects import traits
from contract_court.sql.lexer import code_only
from contract_court.sql.relations import Relation

# The scan works on lower-case text.
_CLAUSE = re.compile(r"(?:from|join|pivot|table|describe|summarize)\b")
_TOKEN = re.compile(rf"{NAME}(\s*\()?|[(),;\[\]{{}}]|''")
_CTE = re.compile(
    rf"(?:with|recursive|,)\s*({PART})\s*(?:\([^()]*\)\s*)?as\s*(?:(?:not\s+)?materialized\s*)?\("
)
_NOT_A_CLAUSE = re.compile(r"(?:\bdistinct|\bextract\s*\(\s*\S+)\s+$")
_WORD_STRING = re.compile(r"(?<=[\s,(])'(\w[\w -]*)'(?=[\s,);]|$)")
_NESTED_WITH = re.compile(r"\(\s*with\b")
_STRING = re.compile(r"'((?:[^']|'')*+)'|\$(\w*)\$(.*?)\$\2\$", re.DOTALL)
# These take a table's name or a whole query as text.
_TAKES_A_STRING = re.compile(
    r"\b(query|query_table|crosstab|identifier)\s*\([\s\[]*((?:(?:'[^']*'|\$\w*\$.*?\$\w*\$)[\s,|]*)+)",
    re.DOTALL,
)
# DuckDB's `histogram` takes a table as its first argument, quoted or not.
_TAKES_A_TABLE = re.compile(rf"\b(?:from|join)\s+histogram(?:_values)?\s*\(\s*'?({NAME})")
_QUALIFIED_CALL = re.compile(r"""\.[\w"`]+\s*\(""")
_FROM_A_FUNCTION = re.compile(
    rf"\b(?:from|join|lateral|table\s*\()\s*({PART}(?:\.{PART})+)\s*\(", re.IGNORECASE
)
_DOTTED_CALL = re.compile(rf"""(?<![\w"`])({PART}(?:\.{PART})+)\s*\(""")
_BUILT_IN_NAMESPACES = frozenset(
    ("pg_catalog", "snowflake", "system", "sys", "safe", "net", "ml", "ai", "keys", "aead", "hll_count")
) | frozenset(("kll_quantiles", "deterministic", "information_schema"))
_CLAUSE_ENDS = frozenset(
    ("select", "where", "group", "order", "having", "qualify", "window", "limit", "union", "except")
) | frozenset(("intersect", "from", "join", "with", "values", ";"))
_SYSTEM_SCHEMAS = frozenset(("information_schema", "pg_catalog"))


class References:
    """Resolves names as the warehouse would, given the relations that dbt knows."""

    def __init__(
        self,
        known: Iterable[Relation],
        database: str,
        schema: str,
        dialect: str,
        search_path: Sequence[str] = (),
    ) -> None:
        self._known = {relation.key: relation for relation in known}
        self._by_name: dict[str, list[Relation]] = {}
        for key, relation in self._known.items():
            self._by_name.setdefault(key[2], []).append(relation)
        self._databases = {key[0] for key in self._known}
        self._schemas = {key[1] for key in self._known}
        self._database = database
        self._stated_path = tuple(search_path)
        self._search_path = self._stated_path or (traits(dialect).default_schema or schema, schema)
        self.dialect = dialect

    def undeclared(self, sql: str, declared: Collection[str]) -> list[Relation]:
        """The tables that a query reads, leaving out some or all of those spelt as in `declared`."""
        found = self._named_in_code(sql, declared)
        lower = sql.lower()
        if "histogram" in lower:
            found += self.mentioned(" ".join(f"from {name}" for name in _TAKES_A_TABLE.findall(lower)))
        if "query" in lower or "crosstab" in lower or "identifier" in lower:
            for function, arguments in _TAKES_A_STRING.findall(lower):
                for quoted, _, dollared in _STRING.findall(arguments):
                    found += self._named_in_string(function, (quoted or dollared).replace("''", "'"))
        return found

    def _named_in_string(self, function: str, text: str) -> list[Relation]:
        if function == "identifier":  # It may as well name a column.
            return self.mentioned(f"from {text}")
        return self._named_in_code(f"select * from {text}" if function == "query_table" else text, ())

    def _named_in_code(self, sql: str, declared: Collection[str]) -> list[Relation]:
        code = code_only(self._with_strings_as_names(sql), self.dialect).lower()
        doubts = self._doubts(code, {name.lower() for name in declared})
        if all(len(parts) > 1 and self.knows(self.resolve(parts)) for parts in doubts):
            return [self.resolve(parts) for parts in doubts]
        names = self._parsed_tables(sql)
        if names is None:
            names = [parts for parts in doubts if len(parts) > 1 or parts[0] in self._by_name]
        found = (relation for parts in names for relation in self._candidates(parts))
        return [relation for relation in found if relation.key[1] not in _SYSTEM_SCHEMAS]

    def _candidates(self, parts: tuple[str, ...]) -> list[Relation]:
        """A table that dbt doesn't know may come first on the profile's search path."""
        if len(parts) > 1 or not self._stated_path:
            return [self.resolve(parts)]
        options = [self.resolve((self._database, schema, parts[0])) for schema in self._stated_path]
        return options[: next((n for n, option in enumerate(options, 1) if self.knows(option)), None)]

    def _with_strings_as_names(self, sql: str) -> str:
        """DuckDB reads `from 'orders'` as the table of that name. The parser has the last word."""
        if traits(self.dialect).family != "duckdb" or "'" not in sql:
            return sql
        return _WORD_STRING.sub(lambda found: f'"{found[1]}"', sql)

    def knows(self, relation: Relation) -> bool:
        return relation.key in self._known

    def namesakes(self, name: str) -> list[Relation]:
        """The known tables of this name, in any schema."""
        return self._by_name.get(name.lower(), [])

    def mentioned(self, text: str) -> list[Relation]:
        """The known tables that follow a FROM or JOIN anywhere in text that need not be SQL."""
        found = (self.resolve(parts) for parts in self._doubts(text.lower(), ()))
        return [relation for relation in found if relation.key in self._known]

    def stored_function(self, sql: str) -> str:
        """A table function of the warehouse's own that the SQL selects from. Its body is not at hand."""
        if not _QUALIFIED_CALL.search(sql):
            return ""
        for call in _FROM_A_FUNCTION.finditer(code := code_only(sql, self.dialect).lower()):
            relation = self.resolve(name_parts(call[1]))
            if (
                is_clause(code, call.start())
                and relation.key[1] in self._schemas
                and not self.knows(relation)
            ):
                return str(relation)
        return ""

    def qualified_calls(self, sql: str) -> list[str]:
        """The functions that the SQL calls by a schema's name, so that they are none of the dialect's own."""
        if not _QUALIFIED_CALL.search(sql):
            return []
        calls = (name_parts(name) for name in _DOTTED_CALL.findall(code_only(sql, self.dialect).lower()))
        # Where a value has methods, as in `name.lower()`, only a known schema marks a stored function.
        has_methods = traits(self.dialect).family in ("duckdb", "tsql")
        return [
            ".".join(parts[-2:])
            for parts in calls
            if parts[-2] in self._schemas or not (has_methods or _BUILT_IN_NAMESPACES.intersection(parts))
        ]

    def resolve(self, parts: tuple[str, ...]) -> Relation:
        if len(parts) > 2:
            options = [relation_named(parts)]
        elif len(parts) == 1:
            options = [Relation(self._database, schema, parts[0]) for schema in self._search_path]
        elif parts[0].lower() in self._databases and parts[0].lower() not in self._schemas:
            options = [Relation(parts[0], self._search_path[0], parts[1])]
        else:
            options = [Relation(self._database, *parts)]
        return next((self._known[option.key] for option in options if option.key in self._known), options[0])

    def _doubts(self, code: str, declared: Collection[str]) -> list[tuple[str, ...]]:
        names = [(name, position) for name, position in _table_positions(code) if name not in declared]
        if not names:
            return []
        definitions = list(_CTE.finditer(code))
        return [
            parts
            for name, position in names
            if (parts := name_parts(name)) and not self._is_surely_cte(parts, position, definitions, code)
        ]

    def _is_surely_cte(
        self, parts: tuple[str, ...], position: int, definitions: list[re.Match[str]], code: str
    ) -> bool:
        """In `with orders as (select * from orders)` the inner name is a table."""
        earlier = [found for found in definitions if found.end() <= position]
        same = [found for found in earlier if (found[1].strip('"`'),) == parts]
        if not same or (parts[0] in self._by_name and _NESTED_WITH.search(code)):
            return False
        start = same[0].end()
        return same[0] is not earlier[-1] or code.count(")", start, position) > code.count(
            "(", start, position
        )

    def _parsed_tables(self, sql: str) -> list[tuple[str, ...]] | None:
        import sqlglot
        from sqlglot import exp
        from sqlglot.optimizer.scope import traverse_scope

        try:
            tree = sqlglot.parse_one(sql, read=self.dialect)
        except (sqlglot.errors.SqlglotError, RecursionError):
            return None
        if isinstance(tree, exp.Command):
            return None

        # A scope tells a CTE from a table of the same name, but only if both are spelt in one case.
        for name in tree.find_all(exp.Identifier):
            name.meta["spelt"], name.args["this"] = name.this, name.this.lower()
        try:
            ctes = {
                id(table)
                for scope in traverse_scope(tree)
                for table in scope.tables
                if not table.db and table.name in scope.cte_sources
            }
        except (sqlglot.errors.SqlglotError, RecursionError):
            return None
        aliases = {alias.name.lower() for alias in tree.find_all(exp.TableAlias)} - self._schemas
        return [
            tuple(part.meta.get("spelt", part.name) for part in table.parts)
            for table in tree.find_all(exp.Table)
            if isinstance(table.this, exp.Identifier)
            and not (table.this.quoted and re.search(r"[/*]|\.(csv|parquet|json)", table.name))
            # `from orders o, o.items` unnests a column.
            and (table.db.lower() not in aliases or traits(self.dialect).default_schema)
            and id(table) not in ctes
        ]


def is_clause(code: str, start: int) -> bool:
    """Whether the FROM at this offset of lower-case text opens a clause, unlike that of EXTRACT."""
    return not _NOT_A_CLAUSE.search(code, max(0, start - 40), start)


def _table_positions(code: str) -> Iterator[tuple[str, int]]:
    """Each name that stands where a table could, in code without comments or strings."""
    for clause in _CLAUSE.finditer(code):
        start = clause.start() - (2 if code.endswith("unpivot", 0, clause.end()) else 0)
        is_word = start == 0 or not (code[start - 1].isalnum() or code[start - 1] in '_."`')
        if is_word and is_clause(code, start):
            yield from _clause_tables(code, clause.end())


def _clause_tables(code: str, start: int) -> Iterator[tuple[str, int]]:
    depth, expects_table = 0, True
    for token in _TOKEN.finditer(code, start):
        text = token[0]
        word = text[: token.start(1) - token.start()] if token[1] else text
        if depth == 0 and word in _CLAUSE_ENDS:
            return
        if text in ")]}":
            depth, expects_table = depth - 1, False
            if depth < 0:
                return
        elif text == ",":
            expects_table = depth == 0
        elif token[1] or text in "([{":
            # After a bare parenthesis a table may still follow: `from (a join b on ...)`.
            depth, expects_table = depth + 1, expects_table and text == "("
        elif expects_table and text not in ("lateral", "only"):
            expects_table = False
            if text not in _CLAUSE_ENDS:
                yield text, token.start()
