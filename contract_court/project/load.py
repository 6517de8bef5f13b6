"""A dbt project from its files, without importing dbt."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from contract_court.engines.protocol import ExternalTable
from contract_court.errors import CourtError
from contract_court.project.completeness import check_compiled, with_placeholders_marked
from contract_court.project.dbt_functions import definition
from contract_court.project.edited_seeds import with_edited_seeds_marked
from contract_court.project.graph import SQL_FILE, Model, Project, SourceTable
from contract_court.project.layout import PROJECT_FILE, Layout, read_layout
from contract_court.project.manifest import Manifest, collector_paused, read_manifest
from contract_court.project.models import Models
from contract_court.project.nodes import Node, owner_name
from contract_court.project.profile import Profile, read_profile
from contract_court.project.project_vars import ProjectVars
from contract_court.project.readers import exposure_readers, function_readers
from contract_court.project.references import References
from contract_court.project.reports import Reports
from contract_court.project.staleness import check_current
from contract_court.settings.schema import BasePattern, Settings
from contract_court.sql.relations import Relation, literal


def load_project(settings: Settings, manifest: Path | None = None) -> Project:
    layout = _layout(settings, manifest or settings.manifest)
    with collector_paused():
        document = read_manifest(manifest_path(settings, manifest))
        check_compiled(document)
        check_current(document, layout)
        project = _project(document, layout, read_profile(layout, settings), settings)
        if project.seeds and settings.state and (state := _manifest_in(settings.state)).is_file():
            models = with_edited_seeds_marked(project.models, document, read_manifest(state), layout)
            return replace(project, models=models)
        return project


def load_state(settings: Settings, current: Project) -> Project | None:
    """The deployed project of `--state`, with the current one's relation names, run id and start time."""
    if settings.state is None:
        return None
    from contract_court.project.rebase import Rebase

    path = _manifest_in(settings.state)
    if not path.is_file():
        raise CourtError(
            "There is no manifest.json here",
            file=settings.state,
            remedy="Pass --state the folder that holds the deployed project's manifest.",
        )
    with collector_paused():
        document = read_manifest(path)
        check_compiled(document)
        profile = Profile(search_path=current.search_path)
        deployed = _project(
            document, read_layout(current.root, current.manifest), profile, settings, path.parent
        )
        rebase = Rebase(document, read_manifest(current.manifest))
        models = {
            key: _unedited_file(model, current) or rebase.model(model, current.models)
            for key, model in deployed.models.items()
        }
        return replace(
            current,
            manifest=path,
            dialect=deployed.dialect,
            models=models,
            sources=tuple(
                replace(table, relation=rebase.relation(table.relation)) for table in deployed.sources
            ),
            tests=tuple(
                replace(test, sql=rebase.sql(test.sql), inputs=tuple(map(rebase.relation, test.inputs)))
                for test in deployed.tests
            ),
            uncompiled_tests=deployed.uncompiled_tests,
            exposures=deployed.exposures,
            external={rebase.relation(relation): table for relation, table in deployed.external.items()},
            seeds={rebase.relation(relation): table for relation, table in deployed.seeds.items()},
            preamble=tuple(map(rebase.sql, deployed.preamble)),
            functions=tuple(map(rebase.sql, deployed.functions)),
            notes=(),
        )


def _unedited_file(deployed: Model, current: Project) -> Model | None:
    """A reader file's names are its own, whichever target each manifest was compiled for."""
    twin = current.models.get(deployed.id)
    return twin if twin and twin.materialized == SQL_FILE and twin.raw_sql == deployed.raw_sql else None


def manifest_path(settings: Settings, manifest: Path | None = None) -> Path:
    """Where the manifest is, or would be. This reads no more than dbt_project.yml."""
    if named := manifest or settings.manifest:
        return _manifest_in(named)
    layout = read_layout(settings.project_dir)
    if not layout.name and not layout.manifest.is_file():
        raise CourtError(
            f"This is not a dbt project: it has no {PROJECT_FILE}",
            file=settings.project_dir,
            remedy="Run inside one, or pass --project-dir, or --manifest and --source.",
        )
    return layout.manifest


def _manifest_in(path: Path) -> Path:
    if not path.is_dir():
        return path
    nested = path / "target" / "manifest.json"
    return nested if nested.is_file() and not (path / "manifest.json").exists() else path / "manifest.json"


def _layout(settings: Settings, manifest: Path | None) -> Layout:
    """Outside a project, a manifest in a project's target folder brings that project with it."""
    file = _manifest_in(manifest) if manifest else None
    layout = read_layout(settings.project_dir, file)
    if layout.name or file is None:
        return layout
    around = read_layout(file.absolute().parent.parent, file)
    return around if around.name else layout


def _project(
    manifest: Manifest, layout: Layout, profile: Profile, settings: Settings, state: Path | None = None
) -> Project:
    """`state` is the folder of a deployed manifest, which may hold the deployed reader files too."""
    places = Counter((node.relation.database, node.relation.schema) for node in manifest.models)
    database = places.most_common(1)[0][0][0]
    schema = profile.schema or min((schema for _, schema in places), key=len)
    tables = [node for node in manifest.nodes.values() if node.kind in ("source", "seed")]
    known = [*tables, *manifest.models]
    references = References(
        (node.relation for node in known), database, schema, manifest.dialect, profile.search_path
    )
    target = {"database": database, "schema": profile.schema, "name": profile.target}
    stated = {key: value for key, value in target.items() if value}
    builder = Models(manifest, references, ProjectVars(layout, manifest), stated)
    reports = Reports(manifest, settings)
    home = Relation(database, schema, "")
    hooks = builder.hooks.readers(home) if builder.hooks else []
    files, unmatched = _reader_files(settings, state, known, references, home)
    readers = [
        *exposure_readers(manifest, reports, home),
        *function_readers(manifest, reports, references, home),
        *(replace(hook, team=settings.default_team) for hook in hooks),
        *files,
    ]
    is_same_warehouse = settings.source is None or settings.source == profile.source
    models = with_placeholders_marked(
        builder.models(reports, readers), manifest, is_same_warehouse, settings.with_dbt
    )
    tests, unrun_tests = builder.tests()
    project = Project(
        name=manifest.project or layout.name,
        root=layout.root,
        manifest=manifest.path,
        dialect=manifest.dialect,
        database=database,
        schema=schema,
        models=models,
        sources=_sources(tables),
        tests=tests,
        uncompiled_tests=len(unrun_tests),
        unrun_tests=unrun_tests,
        exposures=reports.exposures(models.values()),
        source=profile.source,
        source_problem=profile.problem,
        target=profile.target,
        table_ids={node.id: node.relation for node in tables},
        settings=profile.settings,
        attachments=profile.attachments,
        external={node.relation: ExternalTable(node.written, layout.root) for node in tables if node.is_file},
        seeds={node.relation: _seed(node, manifest, layout) for node in tables if node.kind == "seed"},
        preamble=tuple(builder.hook_functions.values()),
        functions=tuple(filter(None, (definition(n, manifest.dialect) for n in manifest.nodes.values()))),
        notes=() if state else tuple(_pattern_notes(settings, unmatched, reports, readers)),
        search_path=profile.search_path,
        # It holds on to the whole manifest.
        recompiler=builder.recompiler if any(m.introspects != "none" for m in models.values()) else None,
    )
    return project.with_unrecorded_inputs([node.relation for node in tables])


def _reader_files(
    settings: Settings, state: Path | None, tables: Sequence[Node], references: References, home: Relation
) -> tuple[list[Model], list[str]]:
    """The queries in the files that `readers` names, and those of its patterns that match no file."""
    if not settings.readers:
        return [], []
    from contract_court.project.reader_files import ReaderFiles, reader_paths

    paths = {pattern: reader_paths(settings.project_dir, pattern) for pattern in settings.readers}
    files = ReaderFiles(tables, references, home, settings.default_team)
    readers = [
        reader
        for path in sorted({path for found in paths.values() for path in found})
        for reader in files.readers(path, _first_file(path, [state, settings.project_dir]))
    ]
    return readers, [pattern for pattern, found in paths.items() if not found]


def _pattern_notes(
    settings: Settings, without_files: list[str], reports: Reports, readers: Sequence[Model]
) -> Iterator[str]:
    """Raises CourtError for a pattern that was meant to guard a report, and guards none."""
    unmatched = {
        "readers": without_files,
        "reports.include": reports.unmatched(settings.reports.include, readers),
        "reports.exclude": reports.unmatched(settings.reports.exclude, readers),
    }
    for setting, patterns in unmatched.items():
        what = "file" if setting == "readers" else "model"
        for pattern in patterns:
            fault = f"The pattern {pattern} under {setting} in court.yml matches no {what}"
            if setting != "reports.exclude" and not isinstance(pattern, BasePattern):
                raise CourtError(fault, remedy="Correct it, or remove it if those reports are gone.")
            yield f"{fault}."


def _first_file(path: str, folders: Sequence[Path | None]) -> Path:
    files = [folder / path for folder in folders if folder]
    return next((file for file in files if file.is_file()), files[-1])


def _sources(nodes: list[Node]) -> tuple[SourceTable, ...]:
    """A seed is often declared as a source too. That is one table, and the source's word comes first."""
    tables: dict[Relation, SourceTable] = {}
    for node in sorted(nodes, key=lambda node: (node.kind != "source", node.id)):
        first = tables.get(node.relation, SourceTable(node.id, node.relation))
        meta = {**node.meta, **first.meta}
        tables[node.relation] = replace(first, owner=owner_name(meta.get("owner")), meta=meta)
    return tuple(tables.values())


def _seed(node: Node, manifest: Manifest, layout: Layout) -> ExternalTable:
    is_own = node.package == manifest.project or not manifest.project
    base = layout.root if is_own else layout.root / layout.packages_folder / node.package
    expression = literal(node.path)
    if (delimiter := str(node.config.get("delimiter") or ",")) != ",":
        expression = f"read_csv({expression}, delim = {literal(delimiter)})"
    types = node.config.get("column_types")
    named = types.items() if isinstance(types, dict) else ()
    return ExternalTable(expression, base, {column: str(type_) for column, type_ in named})
