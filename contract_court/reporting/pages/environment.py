"""Fills the templates. Every value is escaped, and a page may load nothing and run only its own script.

A page of the app, which is one with a `frame`, may also talk to the server that it came from.
"""

import base64
import hashlib
import re
from functools import cache
from importlib.resources import files
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined, pass_context
from jinja2.runtime import Context
from markupsafe import Markup

from contract_court.reporting import answers, gaps, next_run, passes, phrases, wording
from contract_court.reporting.effects import describe_change
from contract_court.reporting.paths import from_project, shown_path
from contract_court.reporting.printable import printable, printable_lines


def fill(template: str, *scripts: str, frame: object = None, **context: object) -> str:
    code = Markup().join(map(_asset, scripts))
    digest = base64.b64encode(hashlib.sha256(code.encode()).digest()).decode()
    policy, style = "default-src 'none'; style-src 'unsafe-inline'; img-src data:", _asset("page.css")
    if code:
        policy += f"; script-src 'sha256-{digest}'"
    if frame:
        policy += "; connect-src 'self'; form-action 'self'; base-uri 'none'"
        style += _asset("app/app.css")
    page = _environment().get_template(template)
    return page.render(style=style, script=code, policy=Markup(policy), frame=frame, **context)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_printable,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.globals.update(
        answers=answers,
        gaps=gaps,
        next_run=next_run,
        passes=passes,
        wording=wording,
        describe_change=describe_change,
    )
    environment.filters.update(
        counted=phrases.count,
        listed=phrases.listed,
        sentence=phrases.sentence,
        path=_path,
        local=_local,
        breakable=_breakable,
    )
    return environment


@pass_context
def _path(context: Context, path: Path) -> str:
    return _local(context, str(path)) if context.get("frame") else shown_path(path)


@pass_context
def _local(context: Context, text: str) -> str:
    """The app's pages give paths from the project's folder."""
    frame = context.get("frame")
    return from_project(text, frame.project_dir) if frame else text


def _breakable(text: str) -> Markup:
    """On a phone `model.column` then wraps at its dot, and not in the middle of a word."""
    return Markup("<wbr>").join(re.split(r"(?<=\w\.)(?=[^\W\d])", printable(text)))


def _printable(value: object) -> object:
    return value if isinstance(value, Markup) else "\n".join(printable_lines(str(value)))


@cache
def _asset(name: str) -> Markup:
    return Markup(files(__package__).joinpath(f"templates/{name}").read_text(encoding="utf-8"))
