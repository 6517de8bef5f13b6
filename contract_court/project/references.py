"""Tables that SQL names without `ref` or `source`. dbt doesn't know these edges, and a change follows them.

A quick scan of the FROM clauses clears nearly every model. Only a name that it can't account for
sends the model to the parser.
"""

import re
from collections.abc import Collection, Iterable, Iterator

from contract_court.project.names import NAME, PART, code_only, name_parts, relation_named
from contract_court.sql.relations import Relation

# The scan works on lower-case text.
_CLAUSE = re.compile(r"(?:from|join|pivot|table)\b")
_TOKEN = re.compile(rf"{NAME}(\s*\()?|[(),;\[\]{{}}]|''")
_CTE = re.compile(
    rf"(?:with|recursive|,)\s*({PART})\s*(?:\([^()]*\)\s*)?as\s*(?:(?:not\s+)?materialized\s*)?\("
)
_NOT_A_CLAUSE = re.compile(r"(?:\bdistinct|\bextract\s*\(\s*\S+)\s+$")
_NESTED_WITH = re.compile(r"\(\s*with\b")
_STRING = re.compile(r"'((?:[^']|'')*+)'|\$(\w*)\$(.*?)\$\2\$", re.DOTALL)
# These take a table's name or a whole query as text.
_TAKES_A_STRING = re.compile(
    r"\b(query|query_table|crosstab|identifier)\s*\([\s\[]*((?:(?:'[^']*'|\$\w*\$.*?\$\w*\$)[\s,|]*)+)",
    re.DOTALL,
)
_QUALIFIED_CALL = re.compile(r"""\.[\w"`]+\s*\(""")
_FROM_A_FUNCTION = re.compile(
    rf"\b(?:from|join|lateral|table\s*\()\s*({PART}(?:\.{PART})+)\s*\(", re.IGNORECASE
)
_CLAUSE_ENDS = frozenset(
    ("select", "where", "group", "order", "having", "qualify", "window", "limit", "union", "except")
) | frozenset(("intersect", "from", "join", "with", "values", ";"))
_SYSTEM_SCHEMAS = frozenset(("information_schema", "pg_catalog"))
_SEARCH_PATHS = {"duckdb": "main", "postgres": "public", "redshift": "public"}


class References:
    """Resolves names as the warehouse would, given the relations that dbt knows."""

    def __init__(self, known: Iterable[Relation], database: str, schema: str, dialect: str) -> None:
        self._known = {relation.key: relation for relation in known}
        self._names = {key[2] for key in self._known}
        self._databases = {key[0] for key in self._known}
        self._schemas = {key[1] for key in self._known}
        self._database = database
        self._search_path = (_SEARCH_PATHS.get(dialect, schema), schema)
        self._dialect = dialect

    def undeclared(self, sql: str, declared: Collection[str]) -> list[Relation]:
        """The tables that a query reads, leaving out some or all of those spelt as in `declared`."""
        found = self._named_in_code(sql, declared)
        lower = sql.lower()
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
        # Dialects disagree on whether a backslash escapes a quote, so the scan can't tell code from string.
        is_scannable = "\\'" not in sql
        doubts = self._doubts(code_only(sql).lower(), {name.lower() for name in declared})
        if is_scannable and not doubts:
            return []
        names = self._parsed_tables(sql)
        if names is None:
            names = [parts for parts in doubts if len(parts) > 1 or parts[0] in self._names]
        found = (self.resolve(parts) for parts in names)
        return [relation for relation in found if relation.key[1] not in _SYSTEM_SCHEMAS]

    def mentioned(self, text: str) -> list[Relation]:
        """The known tables that follow a FROM or JOIN anywhere in text that need not be SQL."""
        found = (self.resolve(parts) for parts in self._doubts(text.lower(), ()))
        return [relation for relation in found if relation.key in self._known]

    def stored_function(self, sql: str) -> str:
        """A table function of the warehouse's own that the SQL selects from. Its body is not at hand."""
        if not _QUALIFIED_CALL.search(sql):
            return ""
        for call in _FROM_A_FUNCTION.finditer(code := code_only(sql)):
            relation = self.resolve(name_parts(call[1]))
            is_clause = not _NOT_A_CLAUSE.search(code[max(0, call.start() - 40) : call.start()].lower())
            if is_clause and relation.key[1] in self._schemas and relation.key not in self._known:
                return str(relation)
        return ""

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
        if not same or (parts[0] in self._names and _NESTED_WITH.search(code)):
            return False
        start = same[0].end()
        return same[0] is not earlier[-1] or code.count(")", start, position) > code.count(
            "(", start, position
        )

    def _parsed_tables(self, sql: str) -> list[tuple[str, ...]] | None:
        import sqlglot
        from sqlglot import exp

        try:
            tree = sqlglot.parse_one(sql, read=self._dialect)
        except (sqlglot.errors.SqlglotError, RecursionError):
            return None
        if isinstance(tree, exp.Command):
            return None

        def names_a_cte(table: exp.Table) -> bool:
            path: list[exp.Expr] = [table]
            while (parent := path[-1].parent) is not None:
                if isinstance(parent, exp.With):
                    visible = parent.expressions if parent.recursive else parent.expressions[: path[-1].index]
                else:
                    clause = parent.args.get("with_")
                    visible = clause.expressions if clause and clause is not path[-1] else []
                if any(cte.alias.lower() == table.name.lower() for cte in visible):
                    return True
                path.append(parent)
            return False

        aliases = {alias.name.lower() for alias in tree.find_all(exp.TableAlias)} - self._schemas
        return [
            tuple(part.name for part in table.parts)
            for table in tree.find_all(exp.Table)
            if isinstance(table.this, exp.Identifier)
            and not (table.this.quoted and re.search(r"[/*]|\.(csv|parquet|json)", table.name))
            # `from orders o, o.items` unnests a column.
            and (table.db.lower() not in aliases or self._dialect in _SEARCH_PATHS)
            and (table.db or not names_a_cte(table))
        ]


def _table_positions(code: str) -> Iterator[tuple[str, int]]:
    """Each name that stands where a table could, in code without comments or strings."""
    for clause in _CLAUSE.finditer(code):
        start = clause.start() - (2 if code.endswith("unpivot", 0, clause.end()) else 0)
        is_word = start == 0 or not (code[start - 1].isalnum() or code[start - 1] in '_."`')
        if is_word and not _NOT_A_CLAUSE.search(code, max(0, start - 40), start):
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
