"""A model's Jinja, rendered with its manifest's macros against tables that we supply.

Jinja's sandbox runs it, with no files, environment variables or connection. Whatever has no stand-in raises
`OnlyDbtKnows`. A caller trusts a result only once the same template has reproduced dbt's own SQL.
"""

import json
from collections.abc import Callable, Mapping
from functools import cache, lru_cache, partial, wraps
from typing import Any

from jinja2 import Template, nodes
from jinja2.runtime import Context
from jinja2.sandbox import SandboxedEnvironment

from contract_court.project.graph import Warehouse
from contract_court.project.jinja_objects import (
    DbtRelation,
    Function,
    OnlyDbtKnows,
    StandIn,
    Unknown,
    column_class,
    dbt_column,
    refuse,
    relation_of,
    result_table,
)
from contract_court.project.macros import Macros
from contract_court.project.manifest import Macro, Manifest
from contract_court.project.nodes import Node
from contract_court.sql.dialects import traits
from contract_court.sql.relations import Relation, quote

_MOST_CALLS = 200_000
_MISSING: Any = object()
# The rest of dbt's context. Any other name is undefined in dbt too.
_WITHOUT_STAND_IN = """
    adapter_macro column compiled_code context context_macro_stack database dbt_metadata_envs dbt_version
    debug defer_relation diff_of_two_dicts env env_var fromyaml function graph invocation_args_dict
    invocation_id load_agate_table local_md5 metric model modules post_hooks pre_hooks render
    run_started_at schema selected_resources set_strict sql sql_now store_raw_result submit_python_job
    thread_id toyaml try_or_compiler_error validation write zip_strict
""".split()  # noqa: SIM905


class _Return(Exception):
    """How `return()` leaves a macro."""


class _Environment(SandboxedEnvironment):
    def call(self, context: Context, callee: Any, /, *args: Any, **kwargs: Any) -> Any:
        context.parent["count a call"]()
        return super().call(context, callee, *args, **kwargs)


class Rendering:
    """One rendering of one node.

    Attributes:
        variables: The values for `var()`, or None if they are not known.
        vars_read: The names that the template asked `var()` for.
    """

    def __init__(
        self,
        node: Node,
        manifest: Manifest,
        macros: Macros,
        warehouse: Warehouse,
        *,
        variables: Mapping[str, Any] | None,
        search_orders: Mapping[str, list[str]],
        target: Mapping[str, str],
        incremental: bool,
    ) -> None:
        self.vars_read: set[str] = set()
        self._node, self._manifest, self._macros, self._warehouse = node, manifest, macros, warehouse
        self._variables, self._search_orders = variables, search_orders
        self._calls = iter(range(_MOST_CALLS))
        self._results: dict[str, object] = {}
        self._packages = {
            package: {name: partial(self._call, macro) for name, macro in named.items()}
            for package, named in macros.by_package.items()
        }
        own = (self._packages.get(package, {}) for package in (manifest.project, node.package))
        self._context: dict[str, Any] = {
            **_environment().globals,
            **self._packages.get("dbt", {}),
            **self._members(target, incremental),
            **self._packages,
            **{name: macro for named in own for name, macro in named.items()},
        }

    def text(self) -> str:
        try:
            return self._rendered(self._node.raw)
        except Exception as error:  # The template's own code can raise anything.
            raise OnlyDbtKnows from error

    def _rendered(self, jinja: str) -> str:
        template = _template(jinja, is_macro=False)
        return "".join(template.root_render_func(template.new_context(self._context, shared=True)))

    def _call(self, macro: Macro, /, *args: object, **kwargs: object) -> object:
        module = _template(macro.sql, is_macro=True).make_module(self._context, shared=True)
        try:
            return vars(module)["entry"](*args, **kwargs)
        except _Return as returned:
            return returned.args[0]
        except OnlyDbtKnows:
            # With no argument it can have altered nothing, and its result may never be needed.
            if args or kwargs:
                raise
            self._results.clear()
            return Unknown()

    def _members(self, target: Mapping[str, str], incremental: bool) -> dict[str, object]:
        node, manifest = self._node, self._manifest
        command = manifest.invocation.command or ("run" if node.stage == "run" else "compile")
        references = {"ref": self._ref, "source": self._source}
        return {
            **dict.fromkeys(_WITHOUT_STAND_IN, Unknown()),
            **dict.fromkeys(("log", "print"), _nothing),
            **references,
            "builtins": StandIn(**references),
            "count a call": partial(next, self._calls),
            "execute": True,
            "return": _return,
            "set": set,
            "zip": zip,
            "fromjson": json.loads,
            "tojson": json.dumps,
            "project_name": manifest.project,
            "this": DbtRelation(node.relation, node.written),
            "target": StandIn(type=manifest.adapter, **target),
            "flags": StandIn(WHICH=command),
            "is_incremental": lambda: incremental,
            "should_full_refresh": lambda: (
                not incremental if node.materialized == "incremental" else Unknown()
            ),
            "var": Function(call=self._var),
            "config": Function(call=_nothing),
            "exceptions": StandIn(warn=_nothing, raise_compiler_error=refuse),
            "api": StandIn(Column=column_class(manifest.dialect)),
            "store_result": self._store_result,
            "load_result": lambda name: self._results.get(name, Unknown()),
            "adapter": StandIn(
                dispatch=self._dispatch,
                type=lambda: manifest.adapter,
                quote=lambda name: quote(name, traits(manifest.dialect).name_quote),
                get_relation=self._get_relation,
                get_columns_in_relation=self._get_columns,
                execute=self._execute,
            ),
        }

    def _ref(self, *names: str, **_version: object) -> DbtRelation:
        parents = (node for node in self._manifest.parents_of(self._node) if not node.source_name)
        return _only([n for n in parents if n.name == names[-1] and names[:-1] in ((), (n.package,))])

    def _source(self, source_name: str, table_name: str) -> DbtRelation:
        return _only(self._manifest.sources_by_name.get((source_name, table_name), []))

    def _var(self, name: str, default: object = _MISSING) -> object:
        self.vars_read.add(name)
        if self._variables is None or (name not in self._variables and default is _MISSING):
            return Unknown()
        if name not in self._variables:
            return default
        value = self._variables[name]
        # A copy, since a template may append to it.
        return self._rendered(value) if isinstance(value, str) else json.loads(json.dumps(value))

    def _dispatch(self, macro_name: str, macro_namespace: str = "") -> object:
        places: list[Mapping[str, object]] = [self._context]
        if macro_namespace in self._packages or macro_namespace in self._search_orders:
            order = self._search_orders.get(macro_namespace) or (self._manifest.project, macro_namespace)
            places = [self._packages.get(package, {}) for package in order]
        names = [prefix + macro_name for prefix in self._macros.dispatch_prefixes]
        return next((place[name] for place in places for name in names if name in place), Unknown())

    def _get_relation(self, database: str | None, schema: str, identifier: str) -> DbtRelation | None:
        relation = Relation(database or self._node.relation.database, schema, identifier)
        if self._warehouse.columns(relation) is None:
            return None
        known = self._manifest.tables.get(relation)
        mark = traits(self._manifest.dialect).name_quote
        return _only([known]) if known else DbtRelation(relation, relation.sql(mark))

    def _get_columns(self, relation: object) -> list[StandIn]:
        columns = self._warehouse.columns(relation_of(relation)) or ()
        return [dbt_column(column, self._manifest.dialect) for column in columns]

    def _execute(self, sql: str, auto_begin: bool = False, fetch: bool = False) -> tuple[object, object]:
        return Unknown(), result_table(*self._warehouse.query(str(sql))) if fetch else refuse()

    def _store_result(self, name: str, response: object, agate_table: Any) -> str:
        data = [row.values() for row in agate_table]
        self._results[name] = StandIn(response=response, table=agate_table, data=data)
        return ""


def _only(candidates: list[Node]) -> DbtRelation:
    if len(candidates) != 1:
        refuse()
    (node,) = candidates
    return DbtRelation(
        node.relation, node.relation.sql() if node.is_file else node.written, node.is_ephemeral
    )


def _nothing(*_: object, **__: object) -> str:
    return ""


def _return(value: object) -> None:
    raise _Return(value)


@cache
def _environment() -> _Environment:
    environment = _Environment(extensions=["jinja2.ext.do", "jinja2.ext.loopcontrols"])
    environment.filters.update(
        dict.fromkeys(("as_text", "as_bool", "as_native", "as_number"), lambda same: same)
    )
    environment.tests.update({name: _refusing_unknown(test) for name, test in environment.tests.items()})
    return environment


def _refusing_unknown(test: Any) -> Callable[..., Any]:
    """`is none` and its like would answer without looking at the value."""

    @wraps(test)
    def guarded(*args: object, **kwargs: object) -> Any:
        return refuse() if any(isinstance(arg, Unknown) for arg in args) else test(*args, **kwargs)

    return guarded


@lru_cache(maxsize=4096)
def _template(jinja: str, is_macro: bool) -> Template:
    """A macro is renamed, so that its own name finds the macro that dbt's search order would."""
    tree = _environment().parse(jinja)
    if is_macro:
        next(tree.find_all(nodes.Macro)).name = "entry"
    return _environment().from_string(tree)
