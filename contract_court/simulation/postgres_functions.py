"""dbt's functions on Postgres, where a model calls them as it does under dbt."""

from dataclasses import replace

from contract_court.project.graph import Model, Project


def calling_functions(project: Project, deployed: Project | None) -> tuple[Project, Project | None]:
    """The projects with their models' own calls, which fail on an argument whose type no longer fits.

    A database holds one version of a function. So where a function was edited, all stay inlined, and
    the models of both projects are compared with the bodies that each had.
    """
    is_edited = deployed is not None and set(deployed.functions) != set(project.functions)
    theirs = deployed.models if deployed else {}

    def called(model: Model) -> Model:
        current = project.models.get(model.id)
        if not (current and current.sql_with_calls):
            return model
        if is_edited and current.sql == current.sql_with_calls:
            obstacle = "It calls a function of dbt's, and functions were edited. Check it by hand."
            return replace(model, obstacle=model.obstacle or obstacle)
        if is_edited or theirs.get(model.id, current).sql != current.sql:
            return model
        return replace(model, sql=current.sql_with_calls, reads_indirectly=True)

    def with_calls(each: Project) -> Project:
        return replace(each, models={id_: called(model) for id_, model in each.models.items()})

    return (
        (with_calls(project), deployed and with_calls(deployed)) if project.functions else (project, deployed)
    )
