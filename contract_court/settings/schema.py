"""Every setting, with its default. Plain dataclasses, so that a run with none never imports a validator."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import Annotated, Literal, cast

from annotated_types import Ge, Gt, Le

from contract_court import limits
from contract_court.settings.talks import LanguageModelSettings, NeedSettings, OwnerSettings, TeamSettings

Share = Annotated[float, Gt(0), Le(1)]
Engine = Literal["postgres", "duckdb", "spark"]


class _Default(str):
    """A default that equals its text, and can be told from the same text given as a setting."""


_DEFAULT_ENGINE = cast(Engine, _Default("duckdb"))


class BasePattern(str):
    """A pattern that only the base branch of `check --base` has. What it matched may be gone."""


@dataclass(frozen=True)
class ReportSettings:
    """Glob patterns over model names and paths, which override the rule for what a report is."""

    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()


@dataclass(frozen=True)
class ApplicationSettings:
    """The database that the migrations run on, where a loader copies it to the warehouse.

    `tables` maps the application's tables to the warehouse's, as `public.*: raw_app.app_{table}`.
    """

    url: str | None = field(default=None, repr=False)
    loader: Literal["mirror", "fivetran", "airbyte", "dlt"] = "mirror"
    tables: Mapping[str, str] = field(default_factory=dict)

    @property
    def is_set(self) -> bool:
        return bool(self.url or self.tables or self.loader != "mirror")


@dataclass(frozen=True)
class MLflowSettings:
    """Where runs are logged. With no `url`, none is."""

    url: str | None = field(default=None, repr=False)
    experiment: str = "contract-court"
    values: bool = True


@dataclass(frozen=True)
class Settings:
    """The settings of one run. Each field is a key of court.yml; docs/settings.md says what it means.

    `Court.open` reads them from the flags, the environment and court.yml, and makes every path absolute.
    Settings that are built directly read none of those, and are not validated.

    Example:
        >>> from dataclasses import replace
        >>> settings = Settings(project_dir=Path("/srv/shop"), dialect="postgres")
        >>> settings.engine, settings.engine_is_set
        ('duckdb', False)
        >>> replace(settings, sample=0.25).sampled_share
        0.25
    """

    project_dir: Path = Path()
    manifest: Path | None = None
    profiles_dir: Path | None = None
    target: str | None = None
    source: str | None = field(default=None, repr=False)
    source_version: Annotated[int, Ge(0)] | None = None
    state: Path | None = None
    contracts: Path = Path("contracts")
    today: date | None = None

    migrations: Path | None = None
    dialect: str | None = None
    applied_through: str | None = None
    placeholders: Mapping[str, str] = field(default_factory=dict)

    reports: ReportSettings = ReportSettings()
    default_team: str = "unowned"

    engine: Engine = _DEFAULT_ENGINE
    spark_remote: str | None = field(default=None, repr=False)
    with_dbt: bool = False
    sample: Share | None = None
    what_if_share: Share = 0.1
    memory_limit: str | None = None
    query_seconds: Annotated[float, Gt(0), Le(7 * 24 * 3600)] = limits.QUERY_SECONDS
    cache: bool = True
    cache_dir: Path = Path(".court/cache")
    cache_megabytes: Annotated[int, Ge(0)] = 2048

    owner: OwnerSettings = field(default_factory=OwnerSettings)
    tables: Mapping[str, OwnerSettings] = field(default_factory=dict)
    changes: Mapping[str, OwnerSettings] = field(default_factory=dict)
    teams: Mapping[str, TeamSettings] = field(default_factory=dict)
    needs: Mapping[str, NeedSettings] = field(default_factory=dict)
    llm: LanguageModelSettings = field(default_factory=LanguageModelSettings)

    # New settings go last, so that positional arguments keep their places.
    data: Literal["production", "fixture"] = "production"
    history_table: str | None = None
    readers: tuple[str, ...] = ()
    dbt: str | None = None
    scratch_url: str | None = field(default=None, repr=False)
    migrate_command: str | None = None
    application: ApplicationSettings = field(default_factory=ApplicationSettings)
    arbiters: tuple[str, ...] = ()
    read_limit_megabytes: Annotated[int, Gt(0)] = 2048
    spark_scratch_schema: str | None = None
    mlflow: MLflowSettings = MLflowSettings()

    @property
    def engine_is_set(self) -> bool:
        """False while `engine` has its default, so that the project's own warehouse may decide."""
        return not isinstance(self.engine, _Default)

    @property
    def sampled_share(self) -> float | None:
        """None when every row is read, as it is with a sample of 100%."""
        return self.sample if self.sample is not None and self.sample < 1 else None
