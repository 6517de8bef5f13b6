"""A migration as a chain of views over the source. Nothing is copied or altered."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from sqlglot import exp, parse_one
from sqlglot.errors import SqlglotError

from contract_court.engines.protocol import Failure, SandboxConfig, Statement
from contract_court.engines.sources.breaches import breaches
from contract_court.engines.sources.reader import Constraints
from contract_court.engines.spark import views
from contract_court.engines.spark.cluster import Cluster
from contract_court.engines.spark.failures import QueryFailed
from contract_court.engines.spark.queries import plan
from contract_court.engines.spark.views import Inexpressible, Refused, TableDefinition, TableRewrite
from contract_court.errors import CourtError, MigrationError
from contract_court.sql.relations import Relation, Table, matching, quote


class ViewMigration:
    def __init__(
        self,
        cluster: Cluster,
        config: SandboxConfig,
        tables: Mapping[Relation, Table],
        writes: Collection[Relation],
        constraints: Mapping[Relation, Constraints],
    ) -> None:
        self._cluster = cluster
        self._config = config
        self._writes = writes
        self._sources = tables
        self._tables = dict(tables)
        self._constraints = dict(constraints)
        self._views: dict[Relation, TableRewrite] = {}
        self._shapes = {
            relation: TableDefinition(
                relation.sql(),
                (),
                {name.lower(): value for name, value in rules.defaults.items()},
                frozenset(map(str.lower, rules.not_null)),
            )
            for relation, rules in constraints.items()
        }

    def apply(self, statements: Sequence[Statement]) -> Mapping[Relation, Table]:
        for statement in statements:
            try:
                self._run(statement)
                if statement is statements[-1]:
                    self._finish()
            except (Inexpressible, Refused, QueryFailed) as error:
                raise _explained(error, statement) from error
        return self._tables

    def _run(self, statement: Statement) -> None:
        if statement.violation:
            if self._finds(statement.sql, self._tables):
                raise MigrationError(statement.violation, file=statement.file, line=statement.line)
            return
        try:
            tree = parse_one(statement.sql, read="duckdb")
        except SqlglotError as error:
            raise Inexpressible(_opening(statement.sql)) from error
        if any(column.name == "rowid" for column in tree.find_all(exp.Column)):
            raise Inexpressible(f"{_opening(statement.sql).split()[0]} with LIMIT, a join or rowid")
        kind = str(tree.args.get("kind")).upper()
        match tree:
            case exp.Alter() if kind in {"TABLE", "VIEW"}:
                self._alter(tree)
            case exp.Update():
                self._take(relation := self._target(tree.this), views.update(self._shape(relation), tree))
            case exp.Delete():
                self._take(relation := self._target(tree.this), views.delete(self._shape(relation), tree))
            case exp.Insert():
                self._take(relation := self._target(tree.this), views.insert(self._shape(relation), tree))
            case exp.TruncateTable():
                for relation in map(self._target, tree.expressions):
                    self._take(relation, views.truncate(self._shape(relation)))
            case exp.Create() if kind in {"TABLE", "VIEW"}:
                self._create(tree, is_view=kind == "VIEW")
            case exp.Drop() if kind in {"TABLE", "VIEW"}:
                for relation in map(self._target, tree.args.get("tables") or [tree.this]):
                    if relation in self._tables or not tree.args.get("exists"):
                        self._forget(relation)
            case exp.Query():
                self._finds(statement.sql, self._tables)
            case exp.Create() if kind == "SCHEMA":
                pass
            case _:
                raise Inexpressible(_opening(statement.sql))

    def _target(self, node: exp.Table | exp.Schema) -> Relation:
        table: exp.Table = node.this if isinstance(node, exp.Schema) else node
        for relation in matching((part.name for part in table.parts), self._writes):
            return relation
        raise Refused(f"{table.sql('duckdb')} is not among the tables that the migration may change")

    def _shape(self, relation: Relation) -> TableDefinition:
        if relation not in self._tables:
            raise Refused(f"there is no table {relation}")
        shape = self._shapes.get(relation, TableDefinition("", ()))
        return replace(shape, name=relation.sql(), columns=self._tables[relation].columns)

    def _forget(self, relation: Relation) -> tuple[Table, TableDefinition]:
        shape = self._shape(relation)
        for held in (self._shapes, self._constraints, self._views):
            held.pop(relation, None)
        return self._tables.pop(relation), shape

    def _alter(self, tree: exp.Alter) -> None:
        relation = self._target(tree.this)
        if tree.args.get("exists") and relation not in self._tables:
            return
        for action in tree.actions:
            if isinstance(action, exp.AlterRename) and (to := tree.find(exp.ToTableProperty)):
                # sqlglot takes `RENAME a TO b`, without COLUMN, for a rename of the table.
                rename = exp.RenameColumn(this=action.this, to=to.this)
                self._take(relation, views.alter(self._shape(relation), rename))
            elif isinstance(action, exp.AlterRename):
                name = Relation(relation.database, relation.schema, action.this.name)
                if name in self._tables and name != relation:
                    raise Refused(f"there is already a table {name}")
                self._tables[name], self._shapes[name] = self._forget(relation)
            elif isinstance(action, exp.Drop) and action.args.get("kind") == "CONSTRAINT":
                self._constraints.pop(relation, None)
            else:
                self._take(relation, views.alter(self._shape(relation), action))

    def _create(self, tree: exp.Create, *, is_view: bool) -> None:
        relation = self._target(tree.this)
        if relation in self._tables and not tree.args.get("replace"):
            if tree.args.get("exists"):
                return
            raise Refused(f"there is already a table {relation}")
        if tree.expression is not None:
            rewrite = views.create_as(relation.sql(), tree)
        elif isinstance(tree.this, exp.Schema):
            rewrite = views.create(relation.sql(), tree.this)
        else:
            raise Inexpressible("CREATE TABLE without columns or a query")
        self._take(relation, rewrite)
        if is_view:
            self._views[relation] = rewrite

    def _take(self, relation: Relation, rewrite: TableRewrite) -> None:
        """A view is lazy, so its new values are computed once here, where a failing cast must show."""
        before = self._tables.get(relation)
        rewrites = (
            before and rewrite.query and (rewrite.new_rows or any(map(before.column, rewrite.computed)))
        )
        if rewrites and self._cluster.inexact:
            raise QueryFailed(Failure("limit", self._cluster.inexact))
        with self._cluster.running(transpiled=True):
            if rewrite.query:
                frame = plan(self._cluster, self._config, rewrite.query, self._tables, "duckdb")
                rows = None if rewrite.new_rows else self._tables[relation].rows
                self._tables[relation] = self._cluster.view(frame, rows)
        table = self._tables[relation]
        if before and relation in self._constraints:
            _refuse_side_effects(self._constraints[relation], rewrite, table.rows - before.rows)
        computed = [column.name for column in table.columns] if rewrite.new_rows else rewrite.computed
        if computed:
            probes = (
                f"count({n}), max(length(CAST({n} AS STRING)))" for n in (quote(c, "`") for c in computed)
            )
            [counts] = self._cluster.run(f"SELECT {', '.join(probes)} FROM {table.handle}")
            for name, present in zip(computed, counts[::2], strict=True):
                if name.lower() in rewrite.shape.required and present < table.rows:
                    raise Refused(f"{relation}.{name} is NOT NULL, and would hold NULLs")
        self._shapes[relation] = rewrite.shape

    def _finish(self) -> None:
        """A view shows its tables as the whole script leaves them, and keys and checks must still hold."""
        for relation, rewrite in self._views.items():
            self._take(relation, rewrite)
        for relation in self._writes:
            if relation not in self._tables or relation not in self._sources:
                continue
            for rule, test in breaches(self._constraints.get(relation, Constraints())).items():
                query = f"SELECT 1 FROM {relation.sql()} {test}"
                try:
                    broken = self._finds(query, self._tables) and not self._finds(query, self._sources)
                except QueryFailed as error:
                    # A rule whose column is gone went with it.
                    if error.failure.kind == "limit":
                        raise
                    continue
                if broken:
                    raise Refused(f"afterwards the rows of {relation} break its {rule}")

    def _finds(self, query: str, tables: Mapping[Relation, Table]) -> bool:
        with self._cluster.running(transpiled=True):
            return bool(plan(self._cluster, self._config, query, tables, "duckdb").limit(1).collect())


def _refuse_side_effects(rules: Constraints, rewrite: TableRewrite, more_rows: int) -> None:
    """The source would change more than the statement says, and a view would not."""
    computed = [name.lower() for name in rewrite.computed]
    for name, value in rules.generated.items():
        if more_rows > 0 or any(column in value.lower() for column in computed):
            raise Inexpressible(f"A write beneath the generated column {name}")


def _opening(sql: str) -> str:
    return " ".join(sql.upper().replace(" OR REPLACE", "").split()[:2])


def _explained(error: Inexpressible | Refused | QueryFailed, statement: Statement) -> CourtError:
    kind = error.failure.kind if isinstance(error, QueryFailed) else None
    if isinstance(error, Inexpressible) or kind == "unsupported":
        what = str(error) if kind is None else f"{_opening(statement.sql)} ({error})"
        cause = f"{what} can't be expressed as a view, which is how Spark runs a migration"
        remedy = "Write it with ALTER TABLE, UPDATE, INSERT and DELETE, or use --engine duckdb."
    elif kind == "limit":
        cause, remedy = f"The statement could not be tried: {error}", "Check the cluster, and run this again."
    else:
        cause = f"The statement cannot be applied: {error}"
        remedy = "Mend the migration, or check that the source is in the state that it expects."
    return MigrationError(cause, file=statement.file, line=statement.line, remedy=remedy)
