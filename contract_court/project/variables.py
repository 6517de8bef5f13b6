"""The environment that dbt sees, and the Jinja that it allows in profiles.yml and dbt_project.yml."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

from contract_court.errors import CourtError

Environment = Mapping[str, str]

_QUOTED = r"""(?:'([^'\\]*)'|"([^"\\]*)")"""
_ENV_VAR = re.compile(rf"\{{\{{\s*env_var\(\s*{_QUOTED}\s*(?:,\s*{_QUOTED}\s*)?\)\s*\}}\}}")
_NAMED_VARIABLE = re.compile(r"""\benv_var\(\s*(?:var\s*=\s*)?\\?['"]+(\w+)""")
_TAG = re.compile(r"\{[{%#]")
_TYPE_FILTERS = ("as_bool", "as_number", "as_native", "as_text")


def dotenv_variables(root: Path) -> dict[str, str]:
    """What the nearest `.env` at or above the project adds to the environment, as dbt 1.12 loads it."""
    folders = (root.absolute(), *root.absolute().parents)
    file = next((folder / ".env" for folder in folders if os.access(folder / ".env", os.R_OK)), None)
    if file is None or not file.is_file():
        return {}

    from io import StringIO

    from dotenv.main import DotEnv

    from contract_court import limits
    from contract_court.files.text import read_text

    values = DotEnv(None, StringIO(read_text(file, limits.YAML_BYTES)), override=False).dict()
    return {name: value for name, value in values.items() if value is not None and name not in os.environ}


def variables_named(jinja: str) -> set[str]:
    """The environment variables that this text asks for by name."""
    return set(_NAMED_VARIABLE.findall(jinja))


def dbt_variable(name: str, environment: Environment) -> str | None:
    """One of dbt's own settings, which have had a second prefix since dbt 1.11."""
    return environment.get(f"DBT_ENGINE_{name}") or environment.get(f"DBT_{name}") or None


def rendered(value: object, file: Path, environment: Environment) -> str:
    """A value of one of dbt's YAML files as text. Errors never quote it: it may be a password."""
    text = "" if value is None else str(value)

    def env_var(name: str, default: object = None) -> object:
        if name not in environment and default is None:
            raise CourtError(f"The environment variable {name} is not set", file=file, remedy="Set it.")
        return environment.get(name, default)

    # Nearly every value is a plain env_var call, which isn't worth importing Jinja for.
    if not _TAG.search(_ENV_VAR.sub("", text)):
        return _ENV_VAR.sub(
            lambda call: str(env_var(call[1] or call[2] or "", call[4] if call[3] is None else call[3])), text
        )

    from jinja2 import StrictUndefined, TemplateError
    from jinja2.sandbox import SandboxedEnvironment

    jinja = SandboxedEnvironment(undefined=StrictUndefined)
    jinja.filters.update(dict.fromkeys(_TYPE_FILTERS, lambda same: same))

    def var(name: str, default: object = None) -> object:
        return jinja.undefined(name=name) if default is None else default

    try:
        return jinja.from_string(text).render(env_var=env_var, var=var)
    except (TemplateError, TypeError, ValueError, ArithmeticError) as error:
        raise CourtError(
            f"A Jinja expression cannot be worked out without dbt ({type(error).__name__})",
            file=file,
            remedy="Use only env_var() in it.",
        ) from None
