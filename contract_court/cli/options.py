"""The options that commands share. One that isn't given is None, and leaves the setting as it is."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from datetime import date
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, BadParameter, Option

from contract_court.cli import console
from contract_court.court import Court
from contract_court.errors import MigrationError
from contract_court.files.atomic import write_atomic
from contract_court.reporting.render import Format, Result, render
from contract_court.reporting.wording import waiver_advice
from contract_court.settings.load import load_settings
from contract_court.settings.schema import Settings

Migration = Annotated[Path, Argument(metavar="MIGRATION", help="The migration file.", show_default=False)]
ProjectDir = Annotated[Path | None, Option(metavar="DIR", help="The dbt project.  [default: .]")]
Manifest = Annotated[
    Path | None, Option(metavar="FILE", help="dbt's compiled manifest.  [default: target/manifest.json]")
]
OutputFile = Annotated[
    Path | None,
    Option("--output", "-o", metavar="FILE", help="Write the result here, not to standard output."),
]
Person = Annotated[str, Option("--by", metavar="NAME", help="The person's name, for the record.")]


class EngineName(StrEnum):
    DUCKDB = "duckdb"
    POSTGRES = "postgres"
    SPARK = "spark"


def _day(text: str) -> date:
    try:
        return date.fromisoformat(text)
    except ValueError:
        raise BadParameter(f"{text!r} is not a date. Write it as YYYY-MM-DD.") from None


def _share(text: str) -> float:
    try:
        share = float(text[:-1]) / 100 if text.endswith("%") else float(text)
    except ValueError:
        share = 0
    if not 0 < share <= 1:
        raise BadParameter(f"{text!r} is not a share of the rows. Write it as 0.05 or 5%.")
    return share


@dataclass(frozen=True)
class ProjectOptions:
    project_dir: ProjectDir = None
    manifest: Manifest = None
    source: Annotated[
        str | None,
        Option(
            metavar="FILE_OR_URL",
            help="A DuckDB file, a folder of Parquet, CSV or Delta tables, or a postgresql:// URL.  "
            "[default: the dbt profile's]",
        ),
    ] = None
    state: Annotated[
        Path | None, Option(metavar="DIR", help="The deployed manifest's folder, which gives the baseline.")
    ] = None
    contracts: Annotated[
        Path | None, Option(metavar="DIR", help="The contracts' folder.  [default: contracts]")
    ] = None
    dialect: Annotated[str | None, Option(metavar="NAME", help="The migration's SQL dialect.")] = None
    today: Annotated[date | None, Option(metavar="YYYY-MM-DD", parser=_day, help="Judge as of this day.")] = (
        None
    )
    profiles_dir: Annotated[Path | None, Option(metavar="DIR", help="The folder of profiles.yml.")] = None
    target: Annotated[str | None, Option(metavar="NAME", help="The dbt profile's target.")] = None
    source_version: Annotated[
        int | None, Option(metavar="N", help="Read Delta tables at this earlier version.")
    ] = None
    engine: Annotated[
        EngineName | None, Option(help="Where it runs.  [default: postgres for dbt-postgres, else duckdb]")
    ] = None
    spark_remote: Annotated[str | None, Option(metavar="URL", help="A Spark Connect server: sc://...")] = None
    scratch_url: Annotated[
        str | None,
        Option(metavar="URL", help="A throwaway PostgreSQL server to rehearse on.  [default: a private one]"),
    ] = None
    sample: Annotated[
        float | None,
        Option(metavar="SHARE", parser=_share, help="Read only this share of the rows: 0.05 or 5%."),
    ] = None
    memory_limit: Annotated[str | None, Option(metavar="SIZE", help="Spill to disk past this: 2GB.")] = None
    with_dbt: Annotated[
        bool, Option("--with-dbt", help="Run the project's real dbt, and so its code, against a sandbox.")
    ] = False
    no_cache: Annotated[bool, Option("--no-cache", help="Neither read nor write the cache.")] = False

    def settings(self, **more: object) -> Settings:
        """These options over the variables and court.yml, which is read afresh."""
        flags: dict[str, Any] = {**asdict(self), **more}
        flags["cache"] = False if flags.pop("no_cache") else None
        flags["with_dbt"] = self.with_dbt or None
        flags["engine"] = self.engine.value if self.engine else None
        return load_settings(**flags)

    @contextmanager
    def court(self, **more: object) -> Iterator[Court]:
        """The court for these options, showing its progress while the block runs."""
        settings = self.settings(**more)
        with console.progress() as say:
            yield Court(settings, progress=say)


@dataclass(frozen=True)
class ViewOptions:
    form: Annotated[Format, Option("--format", envvar="CONTRACT_COURT_FORMAT", case_sensitive=False)] = (
        Format.TEXT
    )
    output: OutputFile = None
    no_values: Annotated[
        bool,
        Option("--no-values", envvar="CONTRACT_COURT_NO_VALUES", help="Leave out row values and totals."),
    ] = False

    @property
    def mlflow(self) -> dict[str, bool] | None:
        """What these options mean for the `mlflow` settings."""
        return {"values": False} if self.no_values else None

    def show(self, result: Result, *, advise: bool = True) -> None:
        text = render(
            result,
            self.form,
            values=not self.no_values,
            advise=advise,
            colour=self.output is None and console.wants_colour(),
            width=console.width(),
        )
        deliver(text, self.output, utf8=self.form is not Format.TEXT)


@contextmanager
def naming_the_waiver(migration: Path) -> Iterator[None]:
    """A file that can't be read or applied is no dead end, so its error says how to waive it."""
    try:
        yield
    except MigrationError as error:
        error.remedy = f"{error.remedy}\n{waiver_advice(str(migration))}".strip()
        raise


def deliver(text: str, file: Path | None, *, utf8: bool = True) -> None:
    if file is None:
        console.write(text, utf8=utf8)
    elif file.exists() and not file.is_file() and not file.is_dir():
        # A device or a pipe, such as /dev/stdout, must be written to and not replaced.
        file.write_text(text, encoding="utf-8")
    else:
        write_atomic(file.resolve(), text)
        console.note(f"Wrote {file}")
