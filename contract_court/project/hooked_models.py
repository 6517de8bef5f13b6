"""What the project's hooks mean for its models: obstacles, further inputs and requirements."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from contract_court.migrations.words import words
from contract_court.project.build_order import unique
from contract_court.project.graph import PROJECT_HOOK, Model, Requirement
from contract_court.project.hooks import Hooks, read_hooks
from contract_court.project.macros import Macros
from contract_court.project.manifest import Manifest
from contract_court.project.nodes import Node
from contract_court.project.readers import named_columns, reader_relation
from contract_court.project.references import References
from contract_court.sql.relations import Relation

_WITH_DBT = "Use --with-dbt."


@dataclass
class ProjectHooks:
    """`functions` holds the statements that define SQL functions, by name. The first definition wins."""

    functions: Mapping[str, str]
    _hooks: Mapping[str, Hooks]
    _manifest: Manifest
    _references: References

    @classmethod
    def read(
        cls, hooked: Sequence[Node], manifest: Manifest, macros: Macros, references: References
    ) -> "ProjectHooks":
        hooks = {
            node.id: read_hooks(node, manifest.parents_of(node), macros, references)
            for node in sorted(hooked, key=lambda node: node.kind != "operation")
        }
        functions: dict[str, str] = {}
        for each in hooks.values():
            for name, sql in each.definitions.items():
                functions.setdefault(name, sql)
        return cls(functions, hooks, manifest, references)

    def readers(self, home: Relation) -> list[Model]:
        """`on-run-start` and `on-run-end` hooks that a change could fail, or whose effect can't be told."""
        readers = []
        for key, hooks in self._hooks.items():
            node = self._manifest.nodes[key]
            if node.kind != "operation" or not (hooks.requirements or hooks.unclear_sql):
                continue
            # One that writes a table of the project is an obstacle to that table's readers instead.
            if any(map(self._references.knows, hooks.writes)) and not hooks.unclear_sql:
                continue
            tables = unique(requirement.table for requirement in hooks.requirements)
            named = frozenset[str]().union(*(each.columns for each in hooks.requirements))
            reader = Model(key, node.name, reader_relation(key, home), "select 1 as runs", tables)
            reader = replace(
                reader,
                materialized=PROJECT_HOOK,
                requirements=tuple(hooks.requirements),
                shape_inputs=_shapes_needed(hooks.requirements).difference(hooks.reads),
            )
            if hooks.unclear_sql:
                sql = ";\n".join(hooks.unclear_sql)
                reader = replace(
                    reader,
                    inputs=unique([*tables, *hooks.reads]),
                    obstacle=f"The hook ({hooks.unclear} ...) may change data. Check it by hand.",
                    hook_sql=sql,
                    named_columns=named | named_columns(sql),
                )
            # With no table and no call, no change can reach it.
            if reader.inputs or ("(" in reader.hook_sql and words(reader.hook_sql) & {"call", "select"}):
                readers.append(reader)
        return readers

    def applied_to(self, models: list[Model]) -> list[Model]:
        """A hook is an obstacle to its own model, and to those whose tables it writes."""
        used = {relation for model in models for relation in (model.relation, *model.inputs)}
        built = {model.relation for model in models}
        writes = [
            (key, table) for key, hooks in self._hooks.items() for table in hooks.writes if table in used
        ]
        required = self._requirements_by_table(models)
        return [self._hooked(_requiring(model, required), writes, built) for model in models]

    def _requirements_by_table(self, models: list[Model]) -> dict[Relation, list[Requirement]]:
        """By the table of the model that answers for each: the hook's own, unless it can't wait for it."""
        built = {model.relation for model in models}
        found: dict[Relation, list[Requirement]] = {}
        for model in models:
            hooks = None if model.is_outside_reader else self._hooks.get(model.id)
            for each in hooks.requirements if hooks else ():
                if each.table in built and each.table not in (model.relation, *model.inputs):
                    foreign = replace(each, step=f"A hook of {model.name}", is_certain=False)
                    found.setdefault(each.table, []).append(foreign)
                else:
                    found.setdefault(model.relation, []).append(each)
        return found

    def _hooked(self, model: Model, writes: list[tuple[str, Relation]], built: set[Relation]) -> Model:
        if model.materialized == PROJECT_HOOK:
            return model
        hooks = self._hooks.get(model.id, Hooks())
        # A model that another's hook writes to passes its obstacle on to its readers by itself.
        exposed = {model.relation, *(table for table in model.inputs if table not in built)}
        foreign = [(key, table) for key, table in writes if key != model.id and table in exposed]
        if foreign:
            writer, table = self._manifest.nodes[foreign[0][0]].name, foreign[0][1]
            obstacle = f"A hook of {writer} changes the data in {table}. Move that step into a model."
        elif own := [table for key, table in writes if key == model.id]:
            obstacle = f"Its hook changes the data in {own[0]}. {_WITH_DBT}"
        elif hooks.unclear:
            obstacle = f"Its hook ({hooks.unclear} ...) may change data. {_WITH_DBT}"
        elif any(self.functions[name] != sql for name, sql in hooks.definitions.items()):
            obstacle = f"It defines a SQL function that is defined differently elsewhere. {_WITH_DBT}"
        else:
            return model
        reads = [*hooks.reads, *(table for key, _ in foreign for table in self._hooks[key].reads)]
        return replace(
            model,
            inputs=unique([*model.inputs, *(table for table in reads if table != model.relation)]),
            obstacle=obstacle if foreign else model.obstacle or obstacle,
            has_data_hooks=True,
            is_entangled=bool(foreign),
            hook_sql=";\n".join(hooks.unclear_sql),
            named_columns=None,
            shape_inputs=model.shape_inputs.difference(reads),
        )


def _shapes_needed(requirements: list[Requirement]) -> frozenset[Relation]:
    """The tables of which these requirements need only the columns."""
    read_whole = {each.table for each in requirements if each.violations}
    return frozenset(each.table for each in requirements) - read_whole


def _requiring(model: Model, required: Mapping[Relation, list[Requirement]]) -> Model:
    if model.relation not in required:
        return model
    others = [each for each in required[model.relation] if each.table not in (model.relation, *model.inputs)]
    return replace(
        model,
        inputs=unique([*model.inputs, *(each.table for each in others)]),
        shape_inputs=model.shape_inputs | _shapes_needed(others),
        requirements=(*model.requirements, *required[model.relation]),
    )
