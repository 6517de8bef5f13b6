"""The commands that serve pages: `app`, and `ui`, which starts Dagster beside it.

Dagster and Starlette are imported where they are used, which --help is spared.
"""

import time
from contextlib import suppress
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated
from urllib.parse import quote

from typer import Option

from contract_court.cli import console
from contract_court.cli.options import ProjectOptions
from contract_court.errors import CourtError
from contract_court.orchestration.example import project_to_serve
from contract_court.settings.load import PREFIX
from contract_court.settings.schema import Settings

if TYPE_CHECKING:
    from contract_court.web.site import Site

NO_VALUES = f"{PREFIX}NO_VALUES"
APP_PORT = 3030

NoValues = Annotated[bool, Option("--no-values", envvar=NO_VALUES, help="Show no row values or totals.")]


def app(
    options: ProjectOptions,
    port: Annotated[int, Option(min=0, max=65535, metavar="N", help="The port; 0 is any.")] = APP_PORT,
    host: Annotated[
        str, Option(metavar="ADDRESS", help="Where to listen. Any other needs a proxy.")
    ] = "127.0.0.1",
    user_header: Annotated[
        str | None, Option(metavar="NAME", help="The header in which the proxy names the user.")
    ] = None,
    trusted_proxy: Annotated[
        list[str] | None, Option(metavar="ADDRESS", help="The proxy's address or network. May be repeated.")
    ] = None,
    url: Annotated[
        str | None, Option("--url", metavar="URL", help="The address at which the proxy serves the app.")
    ] = None,
    dagster_url: Annotated[
        str | None, Option(metavar="URL", help="Dagster's address, for links to runs.")
    ] = None,
    no_values: NoValues = False,
) -> int:
    """Serve the teams' pages: what is coming, their needs, and signing.

    It serves the dbt project that you are in or name, and otherwise the bundled example.
    """
    from contract_court.web.access import Access, proxy_from
    from contract_court.web.server import listen, serving

    proxy = proxy_from(host, user_header, trusted_proxy or [], url)
    if dagster_url and not dagster_url.startswith(("http://", "https://")):
        raise CourtError(f"--dagster-url can't be {dagster_url}", remedy="Start it with http:// or https://.")
    options = _on_project(options)
    _describe(options)
    listener = listen(host, port, "--port")
    access = Access(listener.getsockname()[1], proxy)
    with (
        suppress(KeyboardInterrupt),
        serving(_site(options, no_values, dagster_url), access, listener) as server,
    ):
        console.note(f"The app is at {access.entrance}")
        console.note("Ctrl-C stops it.")
        # An interrupted join would leave the thread marked as ended, and nothing would wait for it.
        while server.is_alive():
            time.sleep(0.5)
    return 0


def ui(
    options: ProjectOptions,
    port: Annotated[int, Option(min=1, max=65535, metavar="N", help="Dagster's port, on 127.0.0.1.")] = 3000,
    no_values: NoValues = False,
    app_port: Annotated[
        int | None,
        Option(
            min=0, max=65535, metavar="N", help=f"The app's port.  [default: {APP_PORT}, or any if taken]"
        ),
    ] = None,
) -> int:
    """Start the app, and the Dagster UI with the sensors running.

    It serves the dbt project that you are in or name, and otherwise the bundled example.
    """
    from contract_court.orchestration.server import serve
    from contract_court.web.access import LOOPBACK, Access
    from contract_court.web.server import listen, serving

    options = _on_project(options)
    watching = _describe(options)
    try:
        listener = listen(
            LOOPBACK, (APP_PORT if port != APP_PORT else 0) if app_port is None else app_port, "--app-port"
        )
    except CourtError:
        if app_port is not None:
            raise
        listener = listen(LOOPBACK, 0, "--app-port")
    access, settings = Access(listener.getsockname()[1]), options.settings()
    variables = {**_variables(options, settings), NO_VALUES: str(no_values), f"{PREFIX}APP_URL": access.url}
    with serving(_site(options, no_values, f"http://{LOOPBACK}:{port}"), access, listener):
        console.note(f"The app is at {access.entrance}")
        console.note(f"Starting Dagster on {watching}")
        serve(settings.project_dir, port, variables, console.note)
    return 0


def _on_project(options: ProjectOptions) -> ProjectOptions:
    given = options.project_dir or (Path.cwd() if options.manifest else None)
    return replace(options, project_dir=project_to_serve(given))


def _describe(options: ProjectOptions) -> str:
    """Reads the project, so that a fault is one message on the terminal and not a page of errors."""
    with options.court() as court:
        return f"{court.project.name}, watching {court.require_migrations_folder()}"


def _site(options: ProjectOptions, no_values: bool, dagster_url: str | None) -> "Site":
    from contract_court.orchestration.state import StageStore, state_dir
    from contract_court.web.site import Site

    address = dagster_url and dagster_url.rstrip("/")
    project_dir = options.settings().project_dir
    stages = StageStore(state_dir(project_dir) / "stages")

    def run_url(change: str) -> str | None:
        run = address and stages.last_run(change)
        return f"{address}/runs/{quote(run)}" if run else None

    settings = partial(options.settings, mlflow={"values": False}) if no_values else options.settings
    return Site(project_dir, settings, not no_values, address, run_url)


def _variables(options: ProjectOptions, settings: Settings) -> dict[str, str]:
    """The flags that were given, as the variables that the processes of Dagster inherit."""
    given = {name for name, value in asdict(options).items() if value is not None and value is not False}
    names = {"cache" if name == "no_cache" else name for name in given}
    return {f"{PREFIX}{name.upper()}": str(getattr(settings, name)) for name in names}
