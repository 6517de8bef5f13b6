"""What a source holds besides its tables, and that a copy of their rows leaves behind."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from contract_court.sql.relations import Relation

# In a source's catalog, the query of a view whose text this user may not see. It may read any table.
UNKNOWN_QUERY = "SELECT ?"


@dataclass(frozen=True)
class Trigger:
    """A trigger, or a Postgres rule.

    Attributes:
        events: Any of INSERT, UPDATE, DELETE and TRUNCATE.
        function: The function that it calls, in lower case and without a schema.
        body: Its own statements, where it calls no function.
        columns: Those of `UPDATE OF`, in lower case. With none, any update fires it.
        before: Whether it runs before the write or in its place, and so can alter or cancel it.
    """

    name: str
    table: Relation
    events: frozenset[str]
    function: str = ""
    body: str = ""
    columns: frozenset[str] = frozenset()
    before: bool = True
    enabled: bool = True


@dataclass(frozen=True)
class ForeignKey:
    """`on_delete` and `on_update` are CASCADE, SET NULL, SET DEFAULT, or empty where the write is refused."""

    name: str
    child: Relation
    child_key: tuple[str, ...]
    parent: Relation
    parent_key: tuple[str, ...]
    on_delete: str = ""
    on_update: str = ""
    validated: bool = True


@dataclass(frozen=True)
class ViewRead:
    """A column that a view depends on. `column` is in lower case, and empty if it only needs the table."""

    view: Relation
    table: Relation
    column: str
    materialized: bool = False


@dataclass(frozen=True)
class SchemaObjects:
    """The defaults describe a source that holds nothing but tables, such as a folder of files.

    Attributes:
        complete: Whether the source is a Postgres database, so that what isn't listed doesn't exist.
        functions: Each stored function's text, overloads together, by its bare name in lower case.
            The text is empty for a compiled function, such as an extension's.
        foreign_code: The functions that are written in another language than SQL, such as Python.
        extensions: The names of each extension's functions.
        event_functions: The functions that event triggers run on each change of the schema.
        parents: Pairs of a partition or an inheriting table, and its parent.
        view_calls: Pairs of a view and a stored function that it calls.
        generated: Each generated column with a stored function that it calls, or an empty name.
        unique_keys: The table and columns of each unique index or constraint, by its name in lower case.
        collated: The columns whose text is not compared as the sandbox does, such as `citext`.
        row_security: The tables of which a policy may hide rows from the reading role.
        roles: The reading role, and those whose privileges it has.
        sorts_by_bytes: Whether the database's own collation orders text as the sandbox does.
        macros: The statement that makes each macro of a DuckDB source.
    """

    complete: bool = False
    functions: Mapping[str, str] = field(default_factory=dict)
    foreign_code: frozenset[str] = frozenset()
    extensions: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    triggers: tuple[Trigger, ...] = ()
    event_functions: tuple[str, ...] = ()
    foreign_keys: tuple[ForeignKey, ...] = ()
    parents: tuple[tuple[Relation, Relation], ...] = ()
    view_reads: tuple[ViewRead, ...] = ()
    view_calls: tuple[tuple[Relation, str], ...] = ()
    generated: tuple[tuple[Relation, str, str], ...] = ()
    unique_keys: Mapping[str, tuple[Relation, tuple[str, ...]]] = field(default_factory=dict)
    collated: frozenset[tuple[Relation, str]] = frozenset()
    row_security: frozenset[Relation] = frozenset()
    roles: frozenset[str] = frozenset()
    time_zone: str = "UTC"
    sorts_by_bytes: bool = True
    macros: Mapping[Relation, str] = field(default_factory=dict)

    @property
    def own_functions(self) -> set[str]:
        """The stored functions that are no extension's."""
        return set(self.functions).difference(*self.extensions.values())

    def renamed(self, names: Mapping[Relation, Relation]) -> "SchemaObjects":
        """The same objects, with these tables under their new names."""

        def now(relation: Relation) -> Relation:
            return names.get(relation, relation)

        return replace(
            self,
            triggers=tuple(replace(trigger, table=now(trigger.table)) for trigger in self.triggers),
            foreign_keys=tuple(
                replace(k, child=now(k.child), parent=now(k.parent)) for k in self.foreign_keys
            ),
            parents=tuple((now(child), now(parent)) for child, parent in self.parents),
            view_reads=tuple(replace(r, view=now(r.view), table=now(r.table)) for r in self.view_reads),
            view_calls=tuple((now(view), function) for view, function in self.view_calls),
            generated=tuple((now(table), column, function) for table, column, function in self.generated),
            unique_keys={name: (now(table), key) for name, (table, key) in self.unique_keys.items()},
            collated=frozenset((now(table), column) for table, column in self.collated),
            row_security=frozenset(map(now, self.row_security)),
        )

    def without(self, relation: Relation) -> "SchemaObjects":
        """What is left once a table or a view is dropped. Its parent keeps the link: it loses those rows."""
        return replace(
            self,
            triggers=tuple(trigger for trigger in self.triggers if trigger.table != relation),
            foreign_keys=tuple(key for key in self.foreign_keys if relation not in (key.child, key.parent)),
            view_reads=tuple(read for read in self.view_reads if read.view != relation),
        )
