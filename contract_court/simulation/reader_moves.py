"""The patch that a plan gives the readers, and what the reports show with it at each step of the plan."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from contract_court.lineage.places import lines_reading
from contract_court.lineage.remedy import Restoration
from contract_court.lineage.text import whole_word
from contract_court.project.graph import Model
from contract_court.simulation.findings import file_of, lines_before
from contract_court.simulation.model_edits import EditSearch
from contract_court.simulation.patch_text import model_diff, properties_diff
from contract_court.simulation.results import Effect, EffectKind, Outcome, Status
from contract_court.sql.relations import Relation

_DROPS = (EffectKind.DROPPED, EffectKind.TABLE_DROPPED)
_RENAMES = (EffectKind.RENAMED, EffectKind.TABLE_RENAMED)


@dataclass(frozen=True)
class ReaderMove:
    """How the readers get off what a plan takes away.

    Attributes:
        diff: A patch of the models and of the YAML that names the columns.
        by_hand: The lines, as `path:line`, for which no edit could be written.
        broken: The models that fail with the patch, at any step.
        changed: The reports whose numbers are not today's, at any step.
        unmeasured: The reports that lie behind a blind spot.
    """

    diff: str = ""
    by_hand: tuple[str, ...] = ()
    broken: tuple[str, ...] = ()
    changed: tuple[str, ...] = ()
    unmeasured: tuple[str, ...] = ()


@dataclass(frozen=True)
class FoundMove:
    """A move, with the edits behind it, which can be tried at another step of the plan."""

    move: ReaderMove
    edits: Mapping[str, Model]
    restorations: Sequence[Restoration]

    def tried_on(self, search: EditSearch) -> ReaderMove:
        """The move, with what the same edits give on that search's source added."""
        outcomes = search.outcomes(self.edits, self.restorations)
        return _with_outcomes(self.move, search.applied.selection.reached, outcomes)


def find_move(search: EditSearch, effects: Sequence[Effect], successors: Mapping[str, str]) -> FoundMove:
    """`search` stands at the plan's end. `effects` are the migration's own, and `successors` go by subject.

    A reader gets an edit that keeps its numbers if there is one, and otherwise one that follows the column.
    """
    applied = search.applied
    project, reached = applied.selection.project, applied.selection.reached
    restorations = search.restorations(effects, successors)
    edits = search.edits(restorations, or_follow=True)
    changed = [m for m in reached if m.id in edits and edits[m.id].raw_sql != m.raw_sql]
    diffs = {model.id: model_diff(project.root, model, edits[model.id].raw_sql) for model in changed}
    edits = {id_: model for id_, model in edits.items() if diffs.get(id_, True)}
    in_yaml, yaml_lines = properties_diff(project, restorations, effects)
    # A source's `identifier` moves only the models that ask dbt for the table's name.
    renamed = [
        effect
        for effect in effects
        if effect.kind is EffectKind.TABLE_RENAMED
        and "identifier:" in in_yaml
        and all("source" in m.raw_sql for m in reached if any(_is_table(r, effect) for r in m.inputs))
    ]
    outcomes = search.outcomes(edits, restorations, renamed)
    failing = [
        model
        for model in reached
        for passed in outcomes
        if passed[model.name].status is Status.BROKEN and not passed[model.name].upstream
    ]
    going = [e for e in effects if e.kind in (*_DROPS, *_RENAMES) or e.subject in successors]
    lines = [place for model in failing for place in _places(search, model, going)]
    # An outside reader has no file, and what only dbt can build may have been left unmeasured.
    lines += [
        place
        for model in reached
        if model.obstacle and model.id not in edits
        for place in _places(search, model, going)
    ]
    lines += _tests_naming(search, going)
    move = ReaderMove("".join((*diffs.values(), in_yaml)), tuple(dict.fromkeys((*lines, *yaml_lines))))
    return FoundMove(_with_outcomes(move, reached, outcomes), edits, restorations)


def _with_outcomes(
    move: ReaderMove, models: Sequence[Model], passes: Sequence[Mapping[str, Outcome]]
) -> ReaderMove:
    def having(status: Status, known: tuple[str, ...]) -> tuple[str, ...]:
        counted = (model for model in models if model.is_report or status is Status.BROKEN)
        names = (m.name for m in counted if any(each[m.name].status is status for each in passes))
        return tuple(dict.fromkeys((*known, *names)))

    return replace(
        move,
        broken=having(Status.BROKEN, move.broken),
        changed=having(Status.CHANGED, move.changed),
        unmeasured=having(Status.UNMEASURED, move.unmeasured),
    )


def _places(search: EditSearch, model: Model, going: Sequence[Effect]) -> Iterator[str]:
    """The lines of a model that read what goes, then those of later models that name a dropped column."""
    project = search.applied.selection.project
    for effect in going:
        for relation in (each for each in model.inputs if _is_table(each, effect)):
            schemas = search.baseline.schemas(model.inputs)
            name = effect.column or relation.name
            lines = effect.column and lines_reading(model, project.dialect, schemas, relation, name)
            lines = _lines_naming(model, name) if lines is None else lines
            if lines and not model.path:
                yield f"{model.name}, outside the project"
                continue
            found = [(model, lines or [])]
            if lines and effect.kind is EffectKind.DROPPED:
                found += _passed_on(search, model, name)
            for each, numbers in found:
                skipped = lines_before(project.root / file_of(each, project), each.raw_sql)
                yield from (f"{file_of(each, project)}:{line + skipped}" for line in numbers)


def _passed_on(search: EditSearch, model: Model, column: str) -> Iterator[tuple[Model, list[int]]]:
    """The later models that read the column under its own name, with their lines."""
    project, carriers = search.applied.selection.project, [model.relation]
    for later in project.downstream(carriers):
        schemas = search.baseline.schemas(later.inputs)
        inputs = [r for r in carriers if any(c.name.lower() == column.lower() for c in schemas.get(r, ()))]
        lines = {n for r in inputs for n in lines_reading(later, project.dialect, schemas, r, column)}
        if lines and later.path:
            carriers.append(later.relation)
            yield later, sorted(lines)


def _tests_naming(search: EditSearch, going: Sequence[Effect]) -> Iterator[str]:
    """dbt's singular tests on the source. A generic test's id has a fourth part; its YAML is mended."""
    for test in (test for test in search.applied.selection.tests if test.id.count(".") == 2):
        for effect in (effect for effect in going if any(_is_table(r, effect) for r in test.inputs)):
            if effect.column and whole_word(effect.column).search(test.sql):
                yield f"the dbt test {test.name}"


def _is_table(relation: Relation, effect: Effect) -> bool:
    return str(relation).lower() == effect.table.lower()


def _lines_naming(model: Model, name: str) -> list[int]:
    lines = (model.raw_sql or model.sql).split("\n")
    return [number for number, line in enumerate(lines, 1) if whole_word(name).search(line)] or [1]
