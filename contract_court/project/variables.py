"""The Jinja that dbt allows in profiles.yml and dbt_project.yml."""

import os
import re
from pathlib import Path

from contract_court.errors import CourtError

_QUOTED = r"""(?:'([^'\\]*)'|"([^"\\]*)")"""
_ENV_VAR = re.compile(rf"\{{\{{\s*env_var\(\s*{_QUOTED}\s*(?:,\s*{_QUOTED}\s*)?\)\s*\}}\}}")
_TAG = re.compile(r"\{[{%#]")
_TYPE_FILTERS = ("as_bool", "as_number", "as_native", "as_text")


def dbt_variable(name: str) -> str | None:
    """One of dbt's own settings, which have had a second prefix since dbt 1.11."""
    return os.environ.get(f"DBT_ENGINE_{name}") or os.environ.get(f"DBT_{name}") or None


def rendered(value: object, file: Path) -> str:
    """A value of one of dbt's YAML files as text. Errors never quote it: it may be a password."""
    text = "" if value is None else str(value)

    def env_var(name: str, default: object = None) -> object:
        if name not in os.environ and default is None:
            raise CourtError(f"The environment variable {name} is not set", file=file, remedy="Set it.")
        return os.environ.get(name, default)

    # Nearly every value is a plain env_var call, which isn't worth importing Jinja for.
    if not _TAG.search(_ENV_VAR.sub("", text)):
        return _ENV_VAR.sub(
            lambda call: str(env_var(call[1] or call[2] or "", call[4] if call[3] is None else call[3])), text
        )

    from jinja2 import StrictUndefined, TemplateError
    from jinja2.sandbox import SandboxedEnvironment

    environment = SandboxedEnvironment(undefined=StrictUndefined)
    environment.filters.update(dict.fromkeys(_TYPE_FILTERS, lambda same: same))

    def var(name: str, default: object = None) -> object:
        return environment.undefined(name=name) if default is None else default

    try:
        return environment.from_string(text).render(env_var=env_var, var=var)
    except (TemplateError, TypeError, ValueError, ArithmeticError) as error:
        raise CourtError(
            f"A Jinja expression cannot be worked out without dbt ({type(error).__name__})",
            file=file,
            remedy="Use only env_var() in it.",
        ) from None
