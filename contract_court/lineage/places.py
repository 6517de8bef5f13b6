"""Finds a position of the compiled SQL in the model's own file, to show a line or to make an edit."""

from collections.abc import Collection, Iterator

from sqlglot import exp

from contract_court.lineage.alignment import Alignment, Stretch, align
from contract_court.lineage.queries import resolve
from contract_court.lineage.resolved import ResolvedQuery, Schemas
from contract_court.lineage.template import TemplatePart
from contract_court.lineage.text import Splice, spliced, whole_word
from contract_court.project.graph import Model
from contract_court.sql.relations import Relation


def lines_reading(model: Model, dialect: str, schemas: Schemas, relation: Relation, column: str) -> list[int]:
    """The lines of `model.raw_sql` that read a column, counted from 1.

    A reference that a macro makes is placed at the call. A column that only a star reads is placed at
    its table. Where the SQL cannot be resolved, these are the lines that hold the column's name.
    """
    raw = model.raw_sql
    resolved, alignment = resolve(model.sql, dialect, schemas), align(raw, model.sql)
    if resolved is None or alignment is None:
        places = [found.start() for found in whole_word(column).finditer(raw)]
    else:
        places = [
            place
            for node in _mentions(resolved, relation, column.lower())
            if "start" in node.meta
            for place in _in_file(node.meta["start"], alignment, raw, column)
        ]
    return sorted({raw.count("\n", 0, place) + 1 for place in places})


def edit_file(model: Model, splices: Collection[Splice]) -> str | None:
    """The model's file, changed so that it compiles to the spliced SQL. None if no edit of its text does."""
    alignment = align(model.raw_sql, model.sql)
    if alignment is None:
        return None
    left = set(splices)
    edits: dict[TemplatePart, set[Splice]] = {}
    for stretch in alignment.stretches:
        here: dict[TemplatePart, set[Splice]] = {part: set() for part in stretch.parts}
        for splice in sorted(left):
            if moved := _moved(splice, stretch):
                here[moved[0]].add(moved[1])
                left.remove(splice)
        # A loop prints a part many times, and an edit of that part shows in every one of them.
        if any(edits.setdefault(part, wanted) != wanted for part, wanted in here.items()):
            return None
    if left or not all(
        _is_known_to_have_printed(part, alignment, model.raw_sql) for part in edits if edits[part]
    ):
        return None
    return spliced(model.raw_sql, (edit for wanted in edits.values() for edit in wanted))


def named_in_idle_branch(model: Model, column: str) -> bool:
    """Whether SQL that this compilation left out, such as an incremental filter, holds the name."""
    alignment = align(model.raw_sql, model.sql)
    idle = alignment.idle if alignment else ()
    return any(whole_word(column).search(model.raw_sql, part.start, part.end) for part in idle)


def _is_known_to_have_printed(part: TemplatePart, alignment: Alignment, raw: str) -> bool:
    """Whether this Jinja tag printed the text, and not an equal tag in a branch that was skipped."""
    if part.kind == "text":
        return True
    taken = {stretch.parts[0].under for stretch in alignment.stretches if stretch.recognised}
    idle = {raw[other.start : other.end] for other in alignment.idle}
    return part.under in {None, *taken} and raw[part.start : part.end] not in idle


def _mentions(resolved: ResolvedQuery, relation: Relation, column: str) -> list[exp.Expr]:
    named = [(reference.identifier, reference.match.fields) for reference in resolved.references]
    named += [(key.identifier, (key.left, key.right)) for join in resolved.using_joins for key in join.keys]
    found: list[exp.Expr] = [
        identifier
        for identifier, fields in named
        if any(
            f.origin and (f.origin.scan.relation, f.origin.name.lower()) == (relation, column) for f in fields
        )
    ]
    starred = {o.scan for o in resolved.used if (o.scan.relation, o.name.lower()) == (relation, column)}
    return found or [scan.table.this for scan in starred]


def _in_file(offset: int, alignment: Alignment, raw: str, column: str) -> Iterator[int]:
    for stretch in alignment.stretches:
        if not stretch.start <= offset < stretch.end:
            continue
        if stretch.is_text:
            yield stretch.parts[0].start + offset - stretch.start
            continue
        # A part of no length stands for an ephemeral parent's SQL, which is in another file.
        tags = [part for part in stretch.parts if part.start < part.end]
        naming_it = [found for tag in tags if (found := whole_word(column).search(raw, tag.start, tag.end))]
        yield from [found.start() for found in naming_it] or [tag.start for tag in tags[:1]]


def _moved(splice: Splice, stretch: Stretch) -> tuple[TemplatePart, Splice] | None:
    """The same edit in the file, with the part that it belongs to, if it falls to this stretch."""
    if not stretch.start <= splice.start <= splice.end <= stretch.end:
        return None
    first, last = stretch.parts[0], stretch.parts[-1]
    if stretch.is_text:
        shift = first.start - stretch.start
        return first, Splice(splice.start + shift, splice.end + shift, splice.text)
    if splice.start < splice.end:
        return None

    # What a tag prints cannot be edited, but text can go before it and after it.
    if splice.start == stretch.start and first.start < first.end:
        return first, Splice(first.start, first.start, splice.text)
    if splice.start == stretch.end and last.start < last.end:
        return last, Splice(last.end, last.end, splice.text)
    return None
