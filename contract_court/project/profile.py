"""What profiles.yml says about the warehouse. Only the values that are needed are rendered."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode

from contract_court.engines.sources.warehouse_source import ADAPTERS, WarehouseSource
from contract_court.errors import CourtError
from contract_court.files.validation import suggestion
from contract_court.project.layout import PROJECT_FILE, Layout
from contract_court.project.variables import dbt_variable, rendered
from contract_court.settings.schema import Settings

_PASS_SOURCE = "Or name the data with --source."
_REMOTE = re.compile(r"[A-Za-z][A-Za-z0-9+.-]+:")
_POSTGRES_OPTIONS = ("sslmode", "sslcert", "sslkey", "sslrootcert", "connect_timeout")
_PATH_ENTRY = re.compile(r'"((?:[^"]|"")*)"|([^\s,]+)')

Render = Callable[[object], str]


@dataclass(frozen=True)
class Profile:
    """`problem` says why there is no `source`. It matters only to a run that was given none.

    `search_path` lists the schemas in which a table named without one is looked for, if the profile says.
    """

    target: str = ""
    schema: str = ""
    source: str | None = field(default=None, repr=False)
    settings: Mapping[str, str] = field(default_factory=dict)
    attachments: Mapping[str, Path] = field(default_factory=dict)
    problem: CourtError | None = None
    search_path: tuple[str, ...] = ()


def read_profile(layout: Layout, settings: Settings) -> Profile:
    try:
        file = _find_file(layout, settings)
        render = partial(rendered, file=file, environment=layout.environment)
        target, output = _output(file, layout, settings, render)
        schema = render(output.get("schema") or output.get("dataset"))
        adapter = render(output.get("type"))
        options = {**_section(output, "config_options"), **_section(output, "settings")}
        # Credentials for cloud storage sit among the settings; the sandbox has no use for them.
        session = {
            str(name): render(value)
            for name, value in options.items()
            if not re.match(r"(s3|azure|http|motherduck)_", str(name), re.IGNORECASE)
        }
        attachments = _attachments(output, render, layout.root)
        search_path = _search_path(render(output.get("search_path")), lambda: render(output.get("user")))
    except CourtError as error:
        if settings.target or settings.profiles_dir:
            raise
        return Profile(problem=_offering_source(error))
    if adapter == "duckdb":
        schema = schema or "main"
    profile = Profile(target, schema, None, session, attachments, search_path=search_path)
    try:
        return replace(profile, source=_source(adapter, output, render, file, layout.root))
    except CourtError as error:
        return replace(profile, problem=_offering_source(error))


def profile_targets(layout: Layout, arguments: Mapping[str, object]) -> list[tuple[str, str]]:
    """The profile and target that a dbt command with these arguments may have used, by name."""
    from contract_court.files.yaml import read_yaml

    try:
        name = str(arguments.get("profile") or "") or rendered(
            layout.profile, layout.root / PROJECT_FILE, layout.environment
        )
        if target := arguments.get("target"):
            return [(name, str(target))]
        folder = Path(str(arguments.get("profiles_dir") or layout.root))
        file = _find_file(layout, Settings(profiles_dir=folder if folder.is_dir() else None))
        profile = _named("profile", name, read_yaml(file, repeated_keys=True), file)
    except CourtError:
        return []
    return [(name, str(target)) for target in _section(profile, "outputs")]


def _search_path(text: str, user: Callable[[], str]) -> tuple[str, ...]:
    """Postgres folds the names that aren't quoted, and reads `$user` as the role's name."""
    names = (quoted.replace('""', '"') or bare.lower() for quoted, bare in _PATH_ENTRY.findall(text))
    schemas = (user() if name == "$user" else name for name in names)
    return tuple(dict.fromkeys(name for name in schemas if name not in ("", "pg_catalog", "pg_temp")))


def _offering_source(error: CourtError) -> CourtError:
    remedy = error.remedy if "--source" in error.remedy else f"{error.remedy} {_PASS_SOURCE}"
    return CourtError(error.cause, file=error.file, line=error.line, remedy=remedy)


def _find_file(layout: Layout, settings: Settings) -> Path:
    if not layout.name:
        raise CourtError(
            f"There is no {PROJECT_FILE}, so no profile says where the data is",
            file=layout.root,
            remedy="Pass --source, or --project-dir.",
        )
    named = settings.profiles_dir or dbt_variable("PROFILES_DIR", layout.environment)
    folders = [Path.cwd() / named, layout.root / named] if named else [layout.root, Path.cwd(), _home()]
    for folder in folders:
        if (folder / "profiles.yml").is_file():
            return folder / "profiles.yml"
    raise CourtError(
        f"There is no profiles.yml in {' or '.join(dict.fromkeys(map(str, folders)))}",
        remedy="Set profiles_dir in court.yml.",
    )


def _home() -> Path:
    try:
        return Path.home() / ".dbt"
    except RuntimeError:  # A container's user may have no home.
        return Path("~/.dbt")


def _output(file: Path, layout: Layout, settings: Settings, render: Render) -> tuple[str, Mapping[str, Any]]:
    from contract_court.files.yaml import read_yaml

    environment = layout.environment
    name = dbt_variable("PROFILE", environment) or rendered(
        layout.profile, layout.root / PROJECT_FILE, environment
    )
    profile = _named("profile", name, read_yaml(file, repeated_keys=True), file)
    target = (
        settings.target or dbt_variable("TARGET", environment) or render(profile.get("target")) or "default"
    )
    return target, _named("target", target, profile.get("outputs"), file)


def _named(what: str, name: str, section: object, file: Path) -> Mapping[str, Any]:
    known = section if isinstance(section, dict) else {}
    choices = {str(key): value for key, value in known.items() if isinstance(value, dict)}
    if name not in choices:
        remedy = suggestion(name, choices) if choices else "Add it."
        raise CourtError(f"There is no {what} named {name!r}", file=file, remedy=remedy)
    return choices[name]


def _section(output: Mapping[str, Any], key: str) -> Mapping[Any, Any]:
    value = output.get(key)
    return value if isinstance(value, dict) else {}


def _source(adapter: str, output: Mapping[str, Any], render: Render, file: Path, root: Path) -> str | None:
    if adapter == "postgres":
        return _postgres_url(output, render)
    if adapter in ADAPTERS:
        try:
            return WarehouseSource.of(adapter, _rendered_throughout(output, render))
        except CourtError as error:
            cause = f"{error.cause}, and the profile's {adapter} warehouse needs it"
            raise CourtError(cause, file=file, remedy=error.remedy) from None
    path = render(output.get("path")) if adapter == "duckdb" else ""
    if adapter != "duckdb" or _REMOTE.match(path):
        raise CourtError(
            f"The profile's {'remote database' if path else adapter + ' warehouse'} cannot be read directly",
            file=file,
            remedy="Pass --source a DuckDB file, a folder of Parquet or CSV files, or a postgresql:// URL.",
        )
    return None if not path or path.startswith(":memory:") else str(_local(path, root))


def _rendered_throughout(value: Any, render: Render) -> Any:
    if isinstance(value, Mapping):
        return {str(key): _rendered_throughout(each, render) for key, each in value.items()}
    if isinstance(value, list):
        return [_rendered_throughout(each, render) for each in value]
    return render(value) if isinstance(value, str) else value


def _local(path: str, root: Path) -> Path:
    """DuckDB resolves a path from wherever dbt was started, which is usually the project."""
    given = _home().parent / path[2:] if path.startswith("~/") else Path(path)
    return given.absolute() if given.is_file() and not (root / given).exists() else root / given


def _attachments(output: Mapping[str, Any], render: Render, root: Path) -> dict[str, Path]:
    found = {}
    attach = output.get("attach")
    for entry in attach if isinstance(attach, list) else ():
        if isinstance(entry, dict) and str(entry.get("type") or "duckdb").lower() == "duckdb":
            path = render(entry.get("path"))
            if path and not _REMOTE.match(path) and not path.startswith(":memory:"):
                alias = render(entry.get("alias")) or Path(path).name.lstrip(".").partition(".")[0]
                found[alias] = _local(path, root)
    return found


def _postgres_url(output: Mapping[str, Any], render: Render) -> str:
    def value(*keys: str) -> str:
        return next((render(output[key]) for key in keys if output.get(key) is not None), "")

    login = quote(value("user"), safe="")
    if password := value("password", "pass"):
        login += f":{quote(password, safe='')}"
    host = value("host")
    host = f"[{host}]" if ":" in host else quote(host, safe="")
    options = {name: value(name) for name in _POSTGRES_OPTIONS if value(name)}
    if role := value("role"):
        options["options"] = f"-c role={role}"
    query = f"?{urlencode(options, quote_via=quote)}" if options else ""
    database = quote(value("dbname", "database"), safe="")
    return f"postgresql://{login}@{host}:{value('port') or 5432}/{database}{query}"
