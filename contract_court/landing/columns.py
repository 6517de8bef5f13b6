"""The columns of a landed table after a sync, and where each gets its values."""

from collections.abc import Sequence
from dataclasses import dataclass

from contract_court.landing.loaders import Loader, letters
from contract_court.landing.written_rows import ColumnPair
from contract_court.sql.relations import Column


@dataclass(frozen=True)
class LandedColumn:
    """A column of the warehouse's table after the sync.

    Attributes:
        stored: The column that it was before, if any. Rows that are not synced again keep its values.
        pair: The application's column that fills it from now on. With none, it is the loader's own, or one
            that the application lacks.
        is_emptied: Whether the migration takes its column away, so that it gets NULL from now on.
    """

    name: str
    type: str
    stored: Column | None
    pair: ColumnPair | None = None
    is_emptied: bool = False


def find_column(name: str, columns: Sequence[Column], loader: Loader) -> Column | None:
    """The landed column for one of the application's, however the loader was set to spell it."""
    alike = [c for c in columns if letters(c.name) == letters(name) and not loader.owns(c.name)]
    exact = (name.lower(), loader.spelt(name).lower())
    return min(alike, key=lambda column: column.name.lower() not in exact, default=None)


def stored_columns(
    pairs: Sequence[ColumnPair], landed: Sequence[Column], loader: Loader
) -> dict[int, Column]:
    """Each pair's column in the warehouse today, by the pair's number. The loader may leave some out."""
    found = {pair.number: find_column(pair.old.name, landed, loader) for pair in pairs if pair.old}
    return {number: column for number, column in found.items() if column}


def landed_columns(
    pairs: Sequence[ColumnPair], landed: Sequence[Column], loader: Loader
) -> list[LandedColumn]:
    """A mirror follows a column through a rename. The other loaders go by names alone."""
    stored = stored_columns(pairs, landed, loader)
    filled: dict[str, LandedColumn] = {}
    for pair in pairs:
        own = stored.get(pair.number)
        if pair.new is None or (pair.old and own is None):
            continue
        if not loader.keeps_columns:
            name = pair.new.name if own is None or pair.is_renamed else own.name
            filled[(own.name if own else name).lower()] = _filled(name, own, pair, loader)
            continue
        was = own if own and not pair.is_renamed else find_column(pair.new.name, landed, loader)
        name = was.name if was else loader.spelt(pair.new.name)
        filled[name.lower()] = _filled(name, was, pair, loader)

    new_names = {column.name.lower() for column in filled.values()}
    columns = []
    for column in landed:
        is_lost = column in stored.values()
        if column.name.lower() in filled:
            columns.append(filled.pop(column.name.lower()))
        elif loader.keeps_columns or not (is_lost or column.name.lower() in new_names):
            columns.append(LandedColumn(column.name, column.type, column, is_emptied=is_lost))
    return [*columns, *filled.values()]


def open_type(type_: str) -> str:
    """An enum of the warehouse's as text, since the application's labels may have changed."""
    return "VARCHAR" if type_.startswith("ENUM(") else type_


def _filled(name: str, stored: Column | None, pair: ColumnPair, loader: Loader) -> LandedColumn:
    assert pair.new is not None
    new = open_type(pair.new.type)
    if stored is None:
        return LandedColumn(name, loader.landed_type(new), None, pair)
    is_as_before = (
        pair.old and open_type(pair.old.type) == new and not (pair.is_renamed and loader.keeps_columns)
    )
    return LandedColumn(
        name, stored.type if is_as_before else loader.after_retype(stored.type, new), stored, pair
    )
