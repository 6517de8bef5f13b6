"""What a sandbox must know of the project and the settings before it opens."""

from datetime import datetime

from contract_court.engines.protocol import SandboxConfig
from contract_court.project.graph import Project
from contract_court.settings.schema import Settings


def sandbox_config(
    project: Project, deployed: Project | None, settings: Settings, instant: datetime
) -> SandboxConfig:
    state = deployed or project
    read = [source.relation for source in project.sources]
    read += [relation for model in project.models.values() for relation in model.inputs]
    known = [source.relation for source in (*project.sources, *state.sources)]
    for model in (*project.models.values(), *(deployed.models.values() if deployed else ())):
        known += model.inputs if model.is_outside_reader else (model.relation, *model.inputs)
    return SandboxConfig(
        instant,
        project.database,
        project.schema,
        project.dialect,
        settings=project.settings,
        preamble=project.preamble,
        attachments=project.attachments,
        external={**state.external, **project.external},
        seeds={**state.seeds, **project.seeds},
        memory_limit=settings.memory_limit,
        query_seconds=settings.query_seconds,
        search_path=project.search_path,
        databases=tuple(sorted({relation.database for relation in read if relation.database})),
        schemas=tuple(sorted({(relation.database, relation.schema) for relation in known})),
        built=frozenset(project.producers),
        wildcards=frozenset(relation for relation in known if relation.name.endswith("*")),
    )
