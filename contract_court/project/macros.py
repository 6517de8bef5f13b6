"""What a model's Jinja looks at while it compiles. Its compiled SQL is frozen against what it saw then."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property

from contract_court.project.graph import Introspection
from contract_court.project.manifest import Macro, Manifest
from contract_court.project.nodes import Node
from contract_court.sql.jinja import tags

_CONFIG = re.compile(r"config\s*\(")
_CALL = re.compile(r"\b(\w+)\s*\(|dispatch\(\s*(?:macro_name\s*=\s*)?['\"](\w+)")
_PLAIN_TAG = re.compile(r"\{\{\s*(?:ref|source)\([^(){}]*\)\s*\}\}")
_STRING = re.compile(r"""'[^']*'|"[^"]*\"""")
_CLOCK = re.compile(r"\brun_started_at\b|\binvocation_id\b|\b(?:now|utcnow|today)\s*\(")

_GATES = frozenset(("is_incremental", "should_full_refresh"))
_VALUE_CALLS = frozenset(
    (
        *("run_query", "statement", "execute", "load_result", "get_column_values", "get_single_value"),
        *("get_query_results_as_dict", "get_intervals_between", "date_spine"),
    )
)
_COLUMN_CALLS = frozenset(
    (
        *("get_columns_in_relation", "get_filtered_columns_in_relation", "get_columns_in_query"),
        *("get_column_schema_from_query", "get_missing_columns", "star", "union_relations"),
    )
)
_TABLE_CALLS = frozenset(
    ("get_relation", "load_relation", "load_cached_relation", "list_relations_without_caching")
)
# These ask the warehouse only to count the days between their arguments.
_CALENDARS = re.compile(r"\b(?:date_spine|get_base_dates|get_date_dimension)\s*\((.*)\)", re.DOTALL)
_ADAPTER_PARENTS = {"redshift": "postgres", "databricks": "spark"}
_TARGET_BRANCH = re.compile(r"\b(?:el)?if\b[^{}]{0,200}\btarget\.name\b")


class Macros:
    """The project's and its packages' macros. dbt's own are known by name and not followed.

    `depends_on.macros` alone would mislead: after a run it also lists what the materialization called.
    """

    def __init__(self, manifest: Manifest) -> None:
        self._manifest = manifest
        adapters = (manifest.adapter, _ADAPTER_PARENTS.get(manifest.adapter, manifest.adapter))
        self.dispatch_prefixes = tuple(f"{name}__" for name in dict.fromkeys((*adapters, "default")))
        self._built_in = {"dbt", *(f"dbt_{adapter}" for adapter in adapters)} - {manifest.project}
        self._closures: dict[str, frozenset[str]] = {}

    def introspection(self, node: Node) -> tuple[Introspection, str]:
        """What the node's SQL depends on besides its text, and the call that makes it so."""
        unnamed = self._unnamed_calls(node)
        if not unnamed and "{" not in _PLAIN_TAG.sub("", node.raw):
            return "none", ""
        calls = [*_calls(_code_of_full_build(node.raw)), *unnamed]
        levels: tuple[tuple[Introspection, frozenset[str]], ...] = (
            ("values", _VALUE_CALLS),
            ("columns", _COLUMN_CALLS),
            ("columns", _TABLE_CALLS),
        )
        for level, names in levels:
            for call in calls:
                if not names.isdisjoint(self._closure(call)):
                    return level, call
        return "none", ""

    def looks_past_tables(self, node: Node) -> bool:
        """Whether the node's macros ask the warehouse for more than which tables it has."""
        calls = [*_calls(_code_of_full_build(node.raw)), *self._unnamed_calls(node)]
        return not self._reached(calls).isdisjoint(_VALUE_CALLS | _COLUMN_CALLS)

    def looks_unseen(self, node: Node) -> bool:
        """Whether dbt saw the node look at the warehouse through a macro that its Jinja doesn't name."""
        reached = self._reached(self._unnamed_calls(node))
        return not reached.isdisjoint(_VALUE_CALLS | _COLUMN_CALLS | _TABLE_CALLS)

    def reads_clock(self, node: Node) -> bool:
        """Whether its compiled SQL may hold the time or the id of the dbt run."""
        return any(_CLOCK.search(tag.body) for text in self.texts(node.raw) for tag in tags(text))

    def gated(self, jinja: str) -> dict[str, list[str]]:
        """The calls within reach whose answer depends on the kind of run, each with its definitions."""
        return {
            name: [macro.sql for macro in self.definitions(name)]
            for name in self._reached(_calls(tag.body for tag in tags(jinja)))
            if not _GATES.isdisjoint(self._closure(name))
        }

    def branches_on_target(self, jinja: str) -> bool:
        """Whether the text, or a macro that it can reach, has a condition on `target.name`."""
        return any(map(_TARGET_BRANCH.search, self.texts(jinja) if self._any_branches else [jinja]))

    @cached_property
    def _any_branches(self) -> bool:
        """Most projects do it only in the macros that name relations, which no model calls."""
        return any(
            _TARGET_BRANCH.search(macro.sql) and not re.search(r"generate_\w+_name", macro.name)
            for macro in self._manifest.macros.values()
            if macro.package not in self._built_in
        )

    def texts(self, jinja: str) -> list[str]:
        """This text, then that of every macro that it can reach."""
        names = sorted(self._reached(_calls(tag.body for tag in tags(jinja))))
        return [jinja, *(macro.sql for name in names for macro in self.definitions(name))]

    def materialization(self, name: str) -> str | None:
        """The code of a materialization that the project or one of its packages defines."""
        suffixes = (prefix.removesuffix("__") for prefix in self.dispatch_prefixes)
        found = (self._by_name.get(f"materialization_{name}_{suffix}") for suffix in suffixes)
        return next((macros[0].sql for macros in found if macros), None)

    def _unnamed_calls(self, node: Node) -> list[str]:
        """Macros that dbt saw the node call, though neither its code nor its hooks name them."""
        listed = [self._manifest.macros[key] for key in node.macros if key in self._manifest.macros]
        names = [macro.name for macro in listed if macro.package not in self._built_in]
        names += [
            key.rpartition(".")[2]
            for key in node.macros
            if key not in self._manifest.macros and not key.startswith("macro.dbt.")
        ]
        if not names:
            return []
        hooks = f"{node.config.get('pre-hook')} {node.config.get('post-hook')}"
        named = self._reached(_calls([node.raw, hooks])) | self._built_in_names
        return [name for name in names if name not in named and name.partition("__")[2] not in named]

    def _reached(self, calls: Iterable[str]) -> frozenset[str]:
        return frozenset().union(*(self._closure(call) for call in calls))

    def _closure(self, name: str) -> frozenset[str]:
        if name not in self._closures:
            reached, waiting = {name}, [name]
            while waiting:
                for macro in self.definitions(waiting.pop()):
                    fresh = set(_calls(_code_of_full_build(macro.sql))) - reached
                    reached |= fresh
                    waiting += fresh
            self._closures[name] = frozenset(reached)
        return self._closures[name]

    def definitions(self, name: str) -> list[Macro]:
        """Every macro that a call could be dispatched to."""
        prefixes = ("", *self.dispatch_prefixes)
        return [macro for prefix in prefixes for macro in self._by_name.get(prefix + name, ())]

    @cached_property
    def by_package(self) -> dict[str, dict[str, Macro]]:
        """Every macro. The adapter's are in the package `dbt`, where they replace dbt's own."""
        packages: dict[str, dict[str, Macro]] = {}
        own_adapter = f"dbt_{self._manifest.adapter}"
        macros = self._manifest.macros.values()
        for macro in sorted(macros, key=lambda macro: (macro.package != "dbt", macro.package == own_adapter)):
            packages.setdefault("dbt" if macro.package in self._built_in else macro.package, {})[
                macro.name
            ] = macro
        return packages

    @cached_property
    def _by_name(self) -> dict[str, list[Macro]]:
        by_name = defaultdict(list)
        for macro in self._manifest.macros.values():
            if macro.package not in self._built_in:
                by_name[macro.name].append(macro)
        return by_name

    @cached_property
    def _built_in_names(self) -> frozenset[str]:
        macros = self._manifest.macros.values()
        return frozenset(macro.name for macro in macros if macro.package in self._built_in)


def _calls(code: Iterable[str]) -> Iterator[str]:
    return (called or dispatched for text in code for called, dispatched in _CALL.findall(text))


def _code_of_full_build(jinja: str) -> Iterator[str]:
    """The code in the tags, less `config`, incremental branches and calendars between fixed dates."""
    depth = 0
    for tag in tags(jinja):
        if depth:
            depth += (tag.keyword in ("if", "for")) - (tag.keyword in ("endif", "endfor"))
            if depth == 1 and tag.keyword in ("else", "elif"):
                depth = 0
                yield tag.body
        elif tag.keyword == "if" and tag.body[2:].strip() == "is_incremental()":
            depth = 1
            yield tag.body
        elif not (_CONFIG.match(tag.body) or _is_fixed_calendar(tag.body)):
            yield tag.body


def _is_fixed_calendar(code: str) -> bool:
    call = _CALENDARS.search(code)
    if call is None or re.search(r"\bselect\b", call[1], re.IGNORECASE):
        return False
    return not re.search(r"[A-Za-z_]", re.sub(r"\w+\s*=|\bvar\b", "", _STRING.sub("", call[1])))
