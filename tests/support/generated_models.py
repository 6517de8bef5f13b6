"""Random tables and models. All draw on the same few names, so that names collide all the time."""

import random

from tests.support.lineage import relation

NAMES = ["a", "b", "c", "d", "e", "f"]
TABLES = ["t", "u", "v"]
JOINS = ["join", "left join", "right join", "full join"]


class Generator:
    """Many of its models are invalid. Tests let DuckDB say which."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.columns = {table: self.some(NAMES, 3, 4) for table in TABLES}
        self.aliases = 0

    def some(self, items, least, most):
        return self.random.sample(items, min(len(items), self.random.randint(least, most)))

    def pick(self, *items):
        return self.random.choice(items)

    def chance(self, share):
        return self.random.random() < share

    def tables_sql(self):
        statements = ["create schema raw"]
        for table, columns in self.columns.items():
            rows = [[self.pick("null", *"0112233") for _ in columns] for _ in range(5)]
            statements.append(f"create table raw.{table} ({', '.join(f'{c} integer' for c in columns)})")
            statements += [f"insert into raw.{table} values ({', '.join(row)})" for row in rows]
        return "; ".join(statements)

    def renames(self):
        """Fresh names, names that other tables have, and swaps."""
        renames = {}
        for table in self.some(TABLES, 1, 3):
            old = self.some(self.columns[table], 1, 2)
            free = [name for name in [*NAMES, "z"] if name in old or name not in self.columns[table]]
            new = old
            while new == old:
                new = self.random.sample(free, len(old))
            renames[relation(table)] = dict(zip(old, new, strict=True))
        return renames

    def model(self):
        tables, ctes = dict(self.columns), []
        for name in self.some(["one", "two", "t"], 0, 2):
            sql, columns = self.query(tables, depth=1)
            listed = self.some(NAMES, 1, 1) if self.chance(0.08) else []
            ctes.append(f"{name}{''.join(f'({c})' for c in listed)} as ({sql})")
            tables[name] = listed + columns[len(listed) :]
        return (f"with {', '.join(ctes)} " if ctes else "") + self.query(tables, depth=2)[0]

    def query(self, tables, depth):
        sql, columns = self.select(tables, depth)
        if self.chance(0.12):
            other, more = self.select(tables, depth - 1)
            operator = self.pick("union all", "except", "union") if len(more) == len(columns) else None
            columns += [] if operator else [c for c in more if c not in columns]
            sql = f"({sql}) {operator or 'union all by name'} ({other})"
        elif self.chance(0.05):
            sql = f"unpivot ({sql}) on {', '.join(self.some(columns, 1, 2))} into name label value f"
        return sql, columns

    def source(self, tables, depth):
        if depth > 0 and self.chance(0.25):
            sql, columns = self.query(tables, depth - 1)
            name, sql = None, f"({sql})"
        else:
            name = sql = self.pick(*tables, *list(tables)[3:])
            columns = tables[name]
        if name is None or self.chance(0.5):
            self.aliases += 1
            name = f"s{self.aliases}"
            sql = f"{sql} {name}"
        return sql, name, columns

    def from_clause(self, tables, depth):
        sql, name, columns = self.source(tables, depth)
        scope = [(name, column) for column in columns]
        for _ in range(self.pick(0, 0, 1, 1, 2)):
            right, name, columns = self.source(tables, depth)
            shared = [column for column in columns if any(column == c for _, c in scope)]
            theirs = [(name, column) for column in columns]
            if shared and self.chance(0.4):
                sql += f" {self.pick(*JOINS)} {right} using ({', '.join(self.some(shared, 1, 2))})"
            elif self.chance(0.1):
                sql += self.pick(f" natural join {right}", f", {right}")
            else:
                kind = self.pick(*JOINS, "semi join")
                sql += f" {kind} {right} on {self.column(scope, theirs)} = {self.column(theirs, scope)}"
                theirs = [] if kind == "semi join" else theirs
            scope += theirs
        return sql, scope

    def column(self, scope, rivals=()):
        table, name = self.pick(*scope)
        is_shared = sum(name == other for _, other in [*scope, *rivals]) > 1
        name = name.upper() if self.chance(0.05) else name
        return f"{table}.{name}" if table and self.chance(0.85 if is_shared else 0.2) else name

    def value(self, scope, tables):
        column = self.column(scope)
        if self.chance(0.65):
            return self.pick(column, f"{column} + {self.column(scope)}", f"-{column}")
        variable, table = self.pick(*NAMES, "z"), self.pick(*tables)
        inner = self.column([("i", name) for name in tables[table]])
        return self.pick(
            f"list_transform([1], lambda {variable}: {variable} + {column})[1]",
            f"(select max({inner}) from {table} i where {inner} <= {column})",
            f"(exists (select * from {table} i where {inner} = {column}))::int",
            f"{{'{variable}': {column}}}.{variable}",
            f"length(to_json({self.pick(*scope)[0]}))",
        )

    def star(self, scope, tables):
        table = self.pick(None, self.pick(*scope)[0])
        names = [name for owner, name in scope if owner and table in (None, owner)]
        star, name = f"{table}.*" if table else "*", self.pick(*names)
        if self.chance(0.15):
            return f"{star} exclude ({name})", [other for other in names if other != name]
        if self.chance(0.1):
            return f"{star} replace ({self.value(scope, tables)} as {name})", names
        return star, names

    def select(self, tables, depth):
        from_clause, scope = self.from_clause(tables, depth)
        if self.chance(0.15):
            key, total = self.column(scope), self.pick(*NAMES)
            having = self.pick("", f" having {total} > 1", f" having max({self.column(scope)}) > 1")
            sql = f"select {key}, sum({self.column(scope)}) as {total} from {from_clause}"
            return f"{sql} group by {self.pick(key, '1', 'all')}{having}", [key[-1].lower(), total]

        items, columns, visible = [], [], list(scope)
        for _ in range(self.pick(1, 1, 2, 3)):
            if self.chance(0.4):
                item, names = self.star(scope, tables)
            elif self.chance(0.5):
                item = self.column(scope)
                names = [item[-1].lower()]
            else:
                names = [self.pick(*NAMES, "z")]
                item = f"{self.value(visible, tables)} as {names[0]}"
                visible.append((None, names[0]))
            items.append(item)
            columns += names
        sql = f"select {'distinct ' if self.chance(0.1) else ''}{', '.join(items)} from {from_clause}"
        if self.chance(0.25):
            sql += f" where {self.value(visible, tables)} > 0"
        if self.chance(0.1):
            sql += f" qualify rank() over (order by {self.column(visible)}) < 3"
        if self.chance(0.2):
            # Every column breaks the ties, so that the limit keeps the same rows in any plan.
            key = self.pick(self.column(visible), f"-{self.column(visible)}")
            sql += f" order by {key}, {', '.join(f'{table}.{name}' for table, name in scope)} limit 2"
        return sql, list(dict.fromkeys(columns)) or ["a"]
