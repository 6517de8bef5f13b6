"""Fills the templates. Every value is escaped, and a page may load nothing and run only its own script.

A page of the app, which is one with a `frame`, may also talk to the server that it came from.
"""

import base64
import hashlib
from functools import cache
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from contract_court.reporting import answers, gaps, next_run, passes, phrases, wording
from contract_court.reporting.effects import describe_change
from contract_court.reporting.paths import shown_path
from contract_court.reporting.printable import printable_lines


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
        counted=phrases.count, listed=phrases.listed, sentence=phrases.sentence, path=shown_path
    )
    return environment


def _printable(value: object) -> object:
    return value if isinstance(value, Markup) else "\n".join(printable_lines(str(value)))


@cache
def _asset(name: str) -> Markup:
    return Markup(files(__package__).joinpath(f"templates/{name}").read_text(encoding="utf-8"))
