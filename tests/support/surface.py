"""Lists what a program can depend on, one fact a line, for whichever release is imported.

tests/cli/fixtures/surface.txt is this list for the last release. A new release adds its lines to that file.
"""

import dataclasses
import inspect
import json
import typing
from enum import Enum, EnumType

from typer.main import get_command

import contract_court
from contract_court import orchestration
from contract_court.cli.app import build_app
from contract_court.reporting.render import Format, render
from tests.support.cli import run

JSON_COMMANDS = [
    "simulate migrations/1_dollars.sql",
    "negotiate migrations/1_dollars.sql --max-notice 0",
    "negotiate migrations/1_dollars.sql",
    "sign migrations/1_dollars.sql --team unowned --by Controller --accept-numbers",
    "replay migrations/1_dollars.sql --transcript",
    "check",
    "rule migrations/1_dollars.sql --by Controller --reason Audit --notice 1 --overlap 1",
    "sweep --negotiate-top 1",
]
# Their keys are the project's own names.
BY_NAME = {"models", "needs", "columns"}


def command_line():
    for name, command in get_command(build_app()).commands.items():
        for parameter in command.params:
            if parameter.param_type_name == "option":
                yield from (f"{name} {flag}" for flag in parameter.opts)
            if parameter.envvar:
                yield f"{name} ${parameter.envvar}"
            choices = parameter.type_descriptor.annotation
            if isinstance(choices, EnumType):
                yield from (f"{name} {parameter.opts[0]} {each.value}" for each in choices)
        yield f"{name} requires {sorted(each.name for each in command.params if each.required)}"


def python():
    seen = {getattr(contract_court, name) for name in contract_court.__all__}
    for name in sorted(contract_court.__all__):
        yield from _type(name, getattr(contract_court, name), seen)
    yield from _type("Format", Format, seen)
    yield from _callable("render", render)


def dagster(project):
    yield from (f"orchestration.{name}" for name in orchestration.__all__)
    yield from _callable("build_definitions", orchestration.build_definitions)
    for model in (orchestration.ContractCourtComponent, orchestration.SparkResource):
        for name, field in model.model_fields.items():
            yield f"{model.__name__}.{name} {'required' if field.is_required() else 'optional'}"
    definitions = orchestration.build_definitions(project, dbt_assets=())
    graph = definitions.resolve_asset_graph()
    for key in graph.get_all_asset_keys():
        partitions = getattr(graph.get(key).partitions_def, "name", "the project")
        yield f"asset {key.to_user_string()} on {partitions}"
    yield from (f"check {key.to_user_string()}" for key in graph.asset_check_keys)
    yield from (f"sensor {sensor.name}" for sensor in definitions.sensors)
    yield from (f"resource {name}" for name in definitions.resources)
    for job in definitions.resolve_all_job_defs():
        yield f"job {job.name}"
        steps = job.run_config_schema.config_type.fields["ops"].config_type.fields
        for name, step in steps.items():
            if "config" in step.config_type.fields:
                yield from _config(f"config {name}", step.config_type.fields["config"].config_type)


def json_keys():
    """The working directory is the `shop` project of tests/cli/conftest.py."""
    for line in JSON_COMMANDS:
        done = run(*line.split(), "--format", "json", "--today", "2026-03-02")
        assert done.stdout, done.stderr
        yield from _keys(f"json {line.split()[0]}", json.loads(done.stdout))


def _type(path, type_, seen):
    """The types of fields are named by the way to them, as a program meets them."""
    yield path
    if issubclass(type_, Enum):
        yield from (f"{path}.{member.name} = {member.value}" for member in type_)
        return
    hints = typing.get_type_hints(type_) if dataclasses.is_dataclass(type_) else {}
    yield from _callable(path, type_)
    members = {name: member for base in reversed(type_.__mro__) for name, member in vars(base).items()}
    for name, member in members.items():
        if not name.startswith("_") and name not in hints:
            yield f"{path}.{name}"
            if inspect.isfunction(member) or isinstance(member, classmethod):
                yield from _callable(f"{path}.{name}", getattr(type_, name))
    for name, hint in hints.items():
        yield f"{path}.{name}"
        for inner in _own_types(hint):
            if inner not in seen:
                yield from _type(f"{path}.{name}", inner, seen | {inner})


def _own_types(hint):
    if isinstance(hint, type) and hint.__module__.startswith("contract_court"):
        yield hint
    for argument in typing.get_args(hint):
        yield from _own_types(argument)


def _callable(path, function):
    parameters = inspect.signature(function).parameters.values()
    for place, each in enumerate(parameters):
        yield f"{path}({each.name}{f' at {place}' if each.kind is each.POSITIONAL_OR_KEYWORD else ''})"
    named = [each for each in parameters if each.kind not in (each.VAR_KEYWORD, each.VAR_POSITIONAL)]
    yield f"{path} requires {[each.name for each in named if each.default is each.empty]}"


def _config(path, type_):
    yield path
    if hasattr(type_, "inner_type"):
        yield from _config(path, type_.inner_type)
    for name, field in getattr(type_, "fields", {}).items():
        yield from _config(f"{path}.{name}", field.config_type)


def _keys(path, value):
    yield path
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _keys(f"{path}.{'*' if path.rpartition('.')[2] in BY_NAME else key}", item)
    elif isinstance(value, list):
        for item in value:
            yield from _keys(path, item)
